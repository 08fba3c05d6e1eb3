// Builds stores with history: a month through the built program, and a larger one by copying that month's rows.
import assert from "node:assert/strict";
import { copyFileSync, globSync, renameSync } from "node:fs";
import { basename, join } from "node:path";
import Database from "better-sqlite3";
import { loadCorpus } from "../test/support/mail.js";
import { ROOT } from "../test/support/sandbox.js";
import { createMailSource, generateConversations, loadAlerts, writeMbox } from "./inputs.js";
import { createBenchSandbox, sendConcurrently } from "./measure.js";
import { CLIENT_COUNT, startServer } from "./server.js";

const DAY_MS = 86_400_000;
const DAY_COUNT = 30;
const MAILS_PER_DAY = 300;
const INGESTED_MAIL_COUNT = 2000;
/** A prime stride, so that each day has mail from every program. */
const STRIDE = 7919;
/** This many copies of the month share one copy of its problems. */
const COPIES_PER_PROBLEM_SET = 10;

function loadProgramMails() {
  const sets = globSync(join(ROOT, "test/corpus/programs/*.labels")).map((path) => basename(path, ".labels"));
  return sets.sort().flatMap((set) => loadCorpus(`programs/${set}`).map(({ raw }) => raw));
}

/** Runs `serve` and a daily `flush` through the past month, on a shifted clock. Returns the store's path. */
export async function createHistoryStore(scope, { scale }) {
  const sandbox = createBenchSandbox(scope);
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(join(import.meta.dirname, "clock-offset.cjs"))}` };
  const setDaysAgo = (days) => renameSync(sandbox.write("next", `${-days * DAY_MS}`), sandbox.path("clock-offset"));
  const getMail = createMailSource([...loadProgramMails(), ...loadAlerts("nagios"), ...loadAlerts("django")]);
  const mailsPerDay = scale(MAILS_PER_DAY);
  setDaysAgo(DAY_COUNT);
  const { pid, send, stop } = await startServer(sandbox, "lmtp.sock", env);
  for (let daysAgo = DAY_COUNT; daysAgo > 0; daysAgo--) {
    await sendConcurrently(mailsPerDay, CLIENT_COUNT, (index) =>
      send(getMail((daysAgo * mailsPerDay + index) * STRIDE)),
    );
    setDaysAgo(daysAgo - 1);
    process.kill(pid, "SIGUSR2");
    const { status, stderr } = await sandbox.run(["flush"], { env });
    assert.equal(status, 0, stderr);
  }
  await stop();
  const conversations = generateConversations(scale(INGESTED_MAIL_COUNT), 12, 2);
  await sandbox.ok("ingest", writeMbox(sandbox.path("archive.mbox"), conversations));
  await sandbox.ok("flush", "--all");
  return sandbox.path("store.db");
}

/** One sandbox with an empty store, and one with a copy of the month's. */
export async function createStorePair(scope, { getHistoryStore }, getSettings = () => ({})) {
  const sandboxes = [createBenchSandbox(scope, await getSettings()), createBenchSandbox(scope, await getSettings())];
  copyFileSync(await getHistoryStore(), sandboxes[1].path("store.db"));
  return sandboxes;
}

/** Returns a statement that copies the present rows of `table`, with the SQL expressions of `overrides` by column. */
function prepareCopy(db, table, overrides) {
  db.exec(`CREATE TEMP TABLE original_${table} AS SELECT * FROM ${table}`);
  const expressions = db.pragma(`table_info(${table})`).map(({ name }) => overrides[name] ?? `"${name}"`);
  return db.prepare(`INSERT OR IGNORE INTO ${table} SELECT ${expressions} FROM original_${table}`);
}

/** Copies the rows of mail, bulk, problem and doc until there are `mailCount` mails. The copies have no bodies. */
export function multiplyHistory(path, mailCount) {
  const db = new Database(path);
  const selectValue = (query) => db.prepare(query).pluck().get();
  const countRows = (table) => selectValue(`SELECT count(*) FROM ${table}`);
  const [idRange, originalCount] = [selectValue("SELECT next_id FROM tally"), countRows("mail")];
  const copyCount = Math.ceil(mailCount / originalCount);
  const shiftId = (column) => `${column} + :copy * ${idRange}`;
  const suffixId = (column) => `${column} || '.' || :copy`;
  const problemSet = `(:copy / ${COPIES_PER_PROBLEM_SET})`;
  const mapGroupId = (column) =>
    `iif(${problemSet} = 0, ${column}, printf('%04x', ${problemSet}) || substr(${column}, 5))`;
  const groupId = mapGroupId("group_id");
  const statements = Object.entries({
    mail: {
      id: shiftId("id"),
      bulk: shiftId("bulk"),
      doc: suffixId("doc"),
      queue_id: suffixId("queue_id"),
      group_id: groupId,
      details: "'{}'",
      body_id: "0",
      body_hash: "NULL",
    },
    bulk: { id: shiftId("id"), merged_into: shiftId("merged_into"), group_id: groupId, counted_at: "NULL", kept: "0" },
    problem: { id: mapGroupId("id"), key: mapGroupId("key") },
    problem_resource: { group_id: groupId },
    doc: { id: suffixId("id") },
  }).map(([table, overrides]) => prepareCopy(db, table, overrides));
  db.exec("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; BEGIN");
  for (let copy = 1; copy < copyCount; copy++)
    for (const statement of statements) statement.run({ copy: BigInt(copy) });
  db.exec(`UPDATE problem SET count = (SELECT count(*) FROM mail WHERE group_id = problem.id);
    UPDATE tally SET next_id = ${copyCount * idRange}; COMMIT; PRAGMA journal_mode = WAL`);
  const counts = { mailCount: countRows("mail"), problemCount: countRows("problem"), docCount: countRows("doc") };
  db.close();
  assert.equal(counts.mailCount, copyCount * originalCount);
  assert.ok(counts.docCount >= counts.mailCount, `only ${counts.docCount} docs for ${counts.mailCount} mails`);
  return counts;
}
