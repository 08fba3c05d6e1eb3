// A store of format 1 opens whole on both databases.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { zstdDecompressSync } from "node:zlib";
import Database from "better-sqlite3";
import { describeThreads } from "../../support/conversations.js";
import { collectDeliveredMails, toSortedTexts } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { startPostgres } from "../../support/servers.js";
import {
  FAILED_MAIL,
  FILES,
  formatSavedText,
  MISSING_PARENT,
  QUESTION,
  STORM,
  WITH_ATTACHMENT,
} from "./format-1/mails.js";

/** The fixtures must not expire. */
const SETTINGS = { keep: "30000d", keep_index: "30000d" };
const readDump = (name) =>
  String(zstdDecompressSync(readFileSync(new URL(`format-1/${name}.sql.zst`, import.meta.url))));

async function assertUpgrade(sandbox) {
  assert.equal((await sandbox.filter(STORM[3], { id: "Q3" })).status, 0);
  await sandbox.ok("flush", "--all");
  assert.deepEqual(
    toSortedTexts(await collectDeliveredMails(sandbox.sent())),
    toSortedTexts([...STORM.slice(1), FAILED_MAIL]),
  );

  const expected = [
    " < ",
    "alert0@example.com,alert1@example.com,alert2@example.com,alert3@example.com < ",
    "failed@example.com < ",
    "list@example.com < ",
    "orphan.eml < ",
    "plan.eml < ",
    "question.txt,typo.txt < ",
    "reply.txt < question.txt,typo.txt",
  ];
  assert.deepEqual(describeThreads(await sandbox.json("threads")), expected);
  assert.deepEqual(
    (await sandbox.json("search", "post")).map(({ doc }) => doc),
    ["reply.txt"],
  );

  sandbox.write("new/noisy.txt", formatSavedText(QUESTION.toUpperCase().replace("'", "⁔'")));
  sandbox.write("new/plan-copy.eml", WITH_ATTACHMENT);
  sandbox.write("new/missing.eml", MISSING_PARENT);
  await sandbox.ok("ingest", "new");
  const threads = describeThreads(await sandbox.json("threads"));
  for (const line of [
    "reply.txt < noisy.txt,question.txt,typo.txt",
    "plan-copy.eml,plan.eml < ",
    "orphan.eml < missing.eml",
  ])
    assert.ok(threads.includes(line), `${line} is not in ${threads.join("; ")}`);

  for (const [name, content] of FILES) sandbox.write(`in/${name}`, content);
  assert.deepEqual(await sandbox.json("ingest", "in"), [{ read: FILES.length, added: 0, failed: 0, skipped: 0 }]);
  assert.deepEqual(describeThreads(await sandbox.json("threads")), threads);
  assert.deepEqual((await sandbox.json("lookup", "reply.txt"))[0].sources, [sandbox.path("in/reply.txt")]);
}

test("SQLite: held mail and a failed send arrive, and old docs join new copies", async (t) => {
  const sandbox = createSandbox(t, SETTINGS);
  new Database(sandbox.path("store.db")).exec(readDump("sqlite")).close();
  await assertUpgrade(sandbox);
});

test("PostgreSQL: held mail and a failed send arrive, and old docs join new copies", async (t) => {
  const server = await startPostgres(t);
  const database = server.database();
  server.psql(database, readDump("postgres"));
  await assertUpgrade(createSandbox(t, { ...SETTINGS, database }));
});
