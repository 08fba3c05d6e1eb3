import { Option } from "commander";
import type { ExportedDoc } from "../app/index/export.ts";
import { formatSource } from "../store/sources.ts";
import type { Store } from "../store/sql.ts";
import { stripControls, toSingleLine } from "../util/text.ts";
import { type CommandDefinition, defineCommand, withServices } from "./define.ts";
import { linkNewMail, serializeDate } from "./doc-output.ts";
import { printLines, printWarning, waitForDrain } from "./terminal.ts";

interface ExportFlags {
  format: "csv" | "mbox";
  unique?: boolean;
  inclusive?: boolean;
}

const CSV_COLUMNS = ["doc", "source", "date", "from", "to", "subject", "thread", "parent", "conversation"];
/** Excel needs the BOM to read UTF-8. A cell that starts with a formula character gets a leading apostrophe. */
const CSV_OPTIONS = { escape_formulas: true, quoted: true, record_delimiter: "windows" } as const;
const OUTPUT_CHUNK_BYTES = 64e3;

/** A row for each source, or one for a doc without any. */
function serializeRows({ doc, view, sources }: ExportedDoc): string[][] {
  const columns = [
    serializeDate(doc.date) ?? "",
    doc.author,
    doc.recipients,
    doc.subject,
    view.thread,
    view.parent?.thread ?? "",
    view.conversation,
  ];
  const paths = sources.length > 0 ? sources.map(formatSource) : [""];
  return paths.map((path) => [toSingleLine(doc.id), stripControls(path), ...columns]);
}

async function* generateOutput(store: Store, { format, unique, inclusive }: ExportFlags): AsyncGenerator<Buffer> {
  const { exportDocs, formatOriginal } = await import("../app/index/export.ts");
  const selection = inclusive ? "inclusive" : unique ? "unique" : "all";
  const onProblem = (message: string) => {
    printWarning(message);
    process.exitCode = 1;
  };
  const docs = exportDocs(store, { selection, needsOriginals: format === "mbox", onProblem });
  if (format === "mbox") {
    for await (const { doc, original } of docs) if (original) yield* await formatOriginal(doc, original);
    return;
  }
  const { stringify } = await import("csv-stringify/sync");
  yield Buffer.from(stringify([CSV_COLUMNS], { ...CSV_OPTIONS, bom: true }));
  for await (const exported of docs)
    yield Buffer.from(stringify(serializeRows(exported).slice(0, selection === "all" ? undefined : 1), CSV_OPTIONS));
}

async function writeOutput(chunks: AsyncIterable<Buffer>): Promise<void> {
  // This prints nothing, and makes a closed pipe end the command.
  printLines();
  let [buffered, size]: [Buffer[], number] = [[], 0];
  for await (const chunk of chunks) {
    buffered.push(chunk);
    size += chunk.length;
    if (size < OUTPUT_CHUNK_BYTES) continue;
    process.stdout.write(Buffer.concat(buffered));
    [buffered, size] = [[], 0];
    await waitForDrain();
  }
  process.stdout.write(Buffer.concat(buffered));
}

export const defineExport: CommandDefinition = (program) => {
  defineCommand(
    program,
    "export",
    "write the docs to standard output, as a table or as mail",
    "bulkdozer export --format csv",
    "bulkdozer export --format mbox --inclusive",
  )
    .addOption(
      new Option("--format <format>", "a row for each source, or the original mails")
        .choices(["csv", "mbox"])
        .makeOptionMandatory(),
    )
    .option("--unique", "keep one copy of each sending")
    .option("--inclusive", "keep the fewest mails that hold all text and attachments")
    .action((flags: ExportFlags) =>
      withServices(async ({ store }) => {
        await linkNewMail(store);
        await writeOutput(generateOutput(store, flags));
      }),
    );
};
