import { formatPlural } from "../util/text.ts";
import { type CommandDefinition, defineCommand, withServices } from "./define.ts";
import { printLines } from "./terminal.ts";

export const defineDiscard: CommandDefinition = (program) => {
  defineCommand(
    program,
    "discard <id>",
    "delete mail whose send has failed, by its bulk, group, doc or recipient",
    "bulkdozer discard former-colleague@example.com",
  ).action((id: string) =>
    withServices(async (services) => {
      const bulks = await (await import("../app/delivery/release.ts")).discardFailedBulks(services, id);
      printLines(
        `Discarded ${formatPlural(
          bulks.reduce((sum, { count }) => sum + count, 0),
          "mail",
        )}.`,
      );
    }),
  );
};
