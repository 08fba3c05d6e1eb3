import { formatPlural } from "../util/text.ts";
import { type CommandDefinition, defineCommand, withServices } from "./define.ts";
import { printLines } from "./terminal.ts";

export const defineUnmute: CommandDefinition = (program) => {
  defineCommand(program, "unmute <id>", "end a mute, by its number or its group", "bulkdozer unmute 4712").action(
    (id: string) =>
      withServices(async (services) => {
        const mutes = await (await import("../app/admin/mute.ts")).endMutes(services, id);
        printLines(
          ...mutes.map(
            (mute) =>
              `Ended mute ${mute.id}. It held ${formatPlural(mute.heldCount, "mail")}${mute.heldCount > 0 ? ", for the next flush" : ""}.`,
          ),
        );
      }),
  );
};
