import { formatPlural } from "../util/text.ts";
import { type CommandDefinition, defineCommand, withServices } from "./define.ts";
import { printLines } from "./terminal.ts";

export const definePrune: CommandDefinition = (program) => {
  defineCommand(
    program,
    "prune [doc]",
    "forget one doc, or old ones, with their stored mail",
    "bulkdozer prune --older-than 365d",
    "bulkdozer prune offer.txt",
  )
    .option("--older-than <duration>", "forget the docs that were filtered or ingested longer ago than this")
    .action((doc: string | undefined, { olderThan }: { olderThan?: string }) =>
      withServices(async ({ store, now }) => {
        if ((doc === undefined) === (olderThan === undefined)) throw new Error("give either a doc or --older-than");
        const { pruneBefore, pruneDoc } = await import("../app/admin/prune.ts");
        if (doc !== undefined) return printLines(`Forgot ${formatPlural(await pruneDoc(store, doc), "doc")}.`);
        const { DURATION, parseValue } = await import("../config/values.ts");
        const { deletedCount, unsentCount } = await pruneBefore(
          store,
          now() - parseValue(DURATION, olderThan, "--older-than"),
        );
        printLines(
          `Forgot ${formatPlural(deletedCount, "doc")}.${unsentCount > 0 ? ` Kept ${formatPlural(unsentCount, "doc")} whose mail is not sent yet.` : ""}`,
        );
      }),
    );
};
