// Pipes a storm through the built `filter` and `flush` into a Maildir, all inside a new temporary directory.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { inferEnvelope } from "../src/archive/envelope.ts";
import { parseArchiveEntry, readArchives } from "../src/archive/reader.ts";
import { formatColumns, printLines, printProgress, printWarning, styleOutput } from "../src/cli/terminal.ts";
import { createOpaqueMail, parseMail } from "../src/mime/parse.ts";
import { describeError } from "../src/util/errors.ts";
import { formatPlural, toSingleLine } from "../src/util/text.ts";

const root = join(import.meta.dirname, "..");
const PROGRAM = join(root, "dist/bulkdozer");
const DEFAULT_ARCHIVE = join(root, "test/corpus/storms/monolog.mbox.zst");
const MAX_ROW_COUNT = 40;

/** A stub for sendmail. Its file names sort by the time of delivery. */
const SENDMAIL = `#!/bin/sh
cd "\${0%/*}/Maildir" && name=$(date +%s.%N).$$ && cat >"tmp/$name" && mv "tmp/$name" new/
`;

const directory = mkdtempSync(join(tmpdir(), "bulkdozer-demo-"));
const maildir = join(directory, "Maildir");
const storeEnv = { BULKDOZER_CONFIG: "/dev/null", BULKDOZER_DATABASE: join(directory, "store.db") };

const quoteForShell = (word: string): string =>
  /^[\w@./=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
const listDelivered = (): string[] => readdirSync(join(maildir, "new")).sort();

function runProgram(args: string[], input?: Buffer): void {
  const env = {
    PATH: process.env.PATH,
    ...storeEnv,
    BULKDOZER_SENDMAIL: join(directory, "sendmail"),
    BULKDOZER_LOG: "off",
    // Hours of mail are filtered in seconds here, which would exceed the default ceiling.
    BULKDOZER_CEILING: "1000000",
  };
  const { status, stderr, error } = spawnSync(PROGRAM, args, { env, ...(input && { input }) });
  if (status !== 0) throw error ?? new Error(`${args[0]} failed: ${stderr}`);
}

/** `heldQueueId` is the queue id of the last mail that was held. */
async function filterArchive(archive: string): Promise<{ count: number; heldQueueId: string }> {
  let [count, heldQueueId] = [0, "demo-1"];
  for await (const entry of readArchives([archive])) {
    if ("error" in entry) {
      printWarning(`${entry.location}: ${entry.error}`);
      continue;
    }
    const mail = await parseArchiveEntry(entry).catch(() => createOpaqueMail(entry.raw));
    const { sender, recipient } = inferEnvelope(mail, entry.fromLine);
    const [id, previousCount] = [`demo-${++count}`, listDelivered().length];
    runProgram(["filter", `--id=${id}`, `--sender=${sender}`, `--recipient=${recipient}`], entry.raw);
    if (listDelivered().length === previousCount) heldQueueId = id;
    printProgress(`Filtered ${formatPlural(count, "mail")}`);
  }
  if (count === 0) throw new Error(`found no mail in ${archive}`);
  return { count, heldQueueId };
}

async function printMailList(title: string, names: string[]): Promise<void> {
  const rows: string[][] = [];
  for (const name of names.slice(0, MAX_ROW_COUNT)) {
    const raw = readFileSync(join(maildir, "new", name));
    const { subject, headers } = await parseMail(raw).catch(() => createOpaqueMail(raw));
    const digestCount = Number(headers.get("x-bulkdozer-count"));
    rows.push([`  ${digestCount ? `digest of ${digestCount}` : "mail"}`, toSingleLine(subject, 90)]);
  }
  const rest = names.length > MAX_ROW_COUNT ? [`  and ${names.length - MAX_ROW_COUNT} more`] : [];
  printLines(
    "",
    styleOutput("bold", `${title}: ${formatPlural(names.length, "mail")}`),
    ...formatColumns(rows),
    ...rest,
  );
}

async function runDemo(archive: string): Promise<void> {
  for (const part of ["tmp", "new", "cur"]) mkdirSync(join(maildir, part), { recursive: true });
  writeFileSync(join(directory, "sendmail"), SENDMAIL, { mode: 0o755 });
  printLines(`Piping each mail of ${archive} through bulkdozer filter.`);
  const { count, heldQueueId } = await filterArchive(archive);
  const immediateMails = listDelivered();
  await printMailList("In the inbox at once", immediateMails);
  runProgram(["flush", "--all"]);
  await printMailList("After bulkdozer flush --all", listDelivered().slice(immediateMails.length));
  const variables = Object.entries(storeEnv).map(([name, value]) => `${name}=${quoteForShell(value)}`);
  printLines(
    "",
    styleOutput("bold", `${formatPlural(count, "mail")} in, ${listDelivered().length} out.`),
    `The inbox is ${maildir}`,
    "See what became of one mail:",
    `  ${variables.join(" ")} ${quoteForShell(PROGRAM)} lookup ${heldQueueId}`,
  );
}

// npm runs scripts in the project's directory, and keeps the user's working directory in INIT_CWD.
await runDemo(resolve(process.env.INIT_CWD ?? ".", process.argv[2] ?? DEFAULT_ARCHIVE)).catch((error) => {
  printWarning(describeError(error));
  rmSync(directory, { recursive: true });
  process.exitCode = 1;
});
