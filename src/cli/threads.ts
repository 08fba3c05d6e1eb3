import type { ThreadView } from "../app/index/conversations.ts";
import { formatPlural, toSingleLine } from "../util/text.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION, withServices } from "./define.ts";
import { formatThreadTitle, linkNewMail, serializeThread } from "./doc-output.ts";
import { formatJson, printLines, waitForDrain } from "./terminal.ts";

const MAX_INDENT_DEPTH = 12;

function formatThread(view: ThreadView): string {
  const { thread, docs, depth } = view;
  const others = docs.length > 1 ? ` and ${formatPlural(docs.length - 1, "other")}` : "";
  const ids = docs[0] ? `  [${toSingleLine(docs[0].id)}${others}]` : "";
  return `${thread.slice(0, 12)}  ${"  ".repeat(Math.min(depth, MAX_INDENT_DEPTH))}${formatThreadTitle(view)}${ids}`;
}

export const defineThreads: CommandDefinition = (program) => {
  defineCommand(program, "threads", "list the threads by conversation and date", "bulkdozer threads --json")
    .option(...JSON_OPTION)
    .action((options: { json?: boolean }) =>
      withServices(async ({ store }) => {
        await linkNewMail(store);
        for await (const page of (await import("../app/index/conversations.ts")).iterateConversations(store)) {
          printLines(
            page
              .flat()
              .map((view) => (options.json ? formatJson(serializeThread(view)) : formatThread(view)))
              .join("\n"),
          );
          await waitForDrain();
        }
      }),
    );
};
