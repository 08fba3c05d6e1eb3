import { formatPlural } from "../util/text.ts";
import { type CommandDefinition, defineCommand, withServices } from "./define.ts";
import { throwIfFailed } from "./flush.ts";
import { printLines } from "./terminal.ts";

export const defineRelease: CommandDefinition = (program) => {
  defineCommand(
    program,
    "release <id>",
    "send a bulk now, or a sent one again, by its number, group, doc or recipient",
    "bulkdozer release 4711",
    "bulkdozer release former-colleague@example.com --to ops@example.com",
  )
    .option("--to <address>", "send it to this address in place of its recipient")
    .action((id: string, { to }: { to?: string }) =>
      withServices(async (services) => {
        const { parseValue } = await import("../config/values.ts");
        const { ADDRESS } = await import("../config/policy-settings.ts");
        const { releaseBulks } = await import("../app/delivery/release.ts");
        const result = await releaseBulks(services, id, to === undefined ? to : parseValue(ADDRESS, to, "--to"));
        throwIfFailed([result]);
        printLines(
          result.sentCount > 0
            ? `Sent ${formatPlural(result.sentCount, "mail")}.`
            : "Another process is sending it now.",
        );
      }),
    );
};
