// Sources, evidence, search, export and retention, on both databases.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";
import Database from "better-sqlite3";
import { describeThreads } from "../../support/conversations.js";
import { makeAlert, makeMail, makeMbox, splitMbox, toSortedTexts } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { startPostgres } from "../../support/servers.js";

const createMail = (id, day, subject, body, { headers = [], ...options } = {}) =>
  makeMail({
    id,
    from: `${id}@example.com`,
    subject,
    body,
    headers: [`Date: ${day} Mar 2024 10:00:00 +0000`, ...headers],
    ...options,
  });
const quote = (text) => text.replace(/^/gm, "> ");
const OFFER =
  "The landlord offers the Zürich office for 4,200 a month.\nHe needs our answer before the end of the quarter.";
const MULTIPART = { headers: ['Content-Type: multipart/mixed; boundary="b"'] };
const REPLY = `Accept it.\n\n${quote(OFFER)}`;
const MAILS = {
  offer: createMail("offer", 1, "Lease", OFFER),
  reply: createMail("reply", 2, "Re: Lease", REPLY),
  last: createMail("last", 3, "Re: Lease", `Done.\n\n${quote(REPLY)}`, { to: "board@example.com" }),
  plan: createMail(
    "plan",
    4,
    "=План",
    `--b\n\n${"The floor plan is attached to this mail."}\n--b\nContent-Type: application/pdf\n\n%PDF\n--b--`,
    MULTIPART,
  ),
  thanks: createMail("thanks", 5, "Re: =План", "Thanks.\n\n> The floor plan is attached to this mail."),
  notes: createMail(
    "notes",
    6,
    "Notes",
    "The first point of these notes is the budget.\nThe second point is the hiring plan.",
  ),
  trimmed: createMail("trimmed", 7, "Re: Notes", "> The first point of these notes is the budget.\n\nAgreed."),
};

async function assertArchiveCommands(sandbox, querySql) {
  const mbox = sandbox.write("all.mbox", makeMbox(Object.values(MAILS).map((raw) => ({ raw }))));
  const copy = sandbox.write("copy.eml", MAILS.offer);
  const maildirCopy = sandbox.write("Maildir/cur/1", MAILS.offer);
  sandbox.write("Maildir/new/.keep", "");
  await sandbox.ok("ingest", mbox, copy, maildirCopy);

  const [offer] = await sandbox.json("lookup", "all.mbox#1");
  assert.deepEqual(
    [offer.doc, offer.sources, offer.date],
    ["offer", [maildirCopy, `${mbox}#1`], "2024-03-01T10:00:00.000Z"],
  );
  assert.deepEqual(offer.evidence, { parent: null, copies: [{ doc: "copy.eml", reason: "same-text" }] });
  const [last] = await sandbox.json("lookup", (await sandbox.json("lookup", "last"))[0].thread.slice(0, 12));
  assert.deepEqual([last.doc, last.conversation, last.evidence.parent], ["last", offer.thread, "whole-quotation"]);
  assert.deepEqual(
    (await sandbox.json("threads")).map(({ docs }) => docs.at(-1)),
    Object.keys(MAILS),
  );
  assert.equal(
    querySql("SELECT conversation || ' ' || sources FROM doc_summary WHERE doc_id = 'last'"),
    `${offer.thread} ${mbox}#3`,
  );

  const search = async (...args) => (await sandbox.json("search", ...args)).map(({ doc }) => doc);
  assert.deepEqual(await search("ZURICH", "accept"), ["reply", "last"]);
  assert.deepEqual(await search("--subject", "=пЛан"), ["plan", "thanks"]);
  assert.deepEqual(await search("--subject", "%"), []);
  assert.deepEqual(await search("--from", "T*@example.com", "--since", "2024-03-03", "--until", "5 March 2024"), [
    "last",
    "thanks",
  ]);
  assert.deepEqual(await search("--to", "board", "landlord"), ["last"]);
  assert.match((await sandbox.run(["search", "--since", "3/4/2024"])).stderr, /--since: found "3\/4\/2024"/);

  const exportMails = async (...flags) =>
    toSortedTexts(splitMbox(Buffer.from(await sandbox.ok("export", "--format", "mbox", ...flags))));
  assert.deepEqual(await exportMails("--unique"), toSortedTexts(Object.values(MAILS)));
  assert.deepEqual(
    await exportMails("--inclusive"),
    toSortedTexts([MAILS.last, MAILS.plan, MAILS.thanks, MAILS.notes, MAILS.trimmed]),
  );
  const csv = await sandbox.ok("export", "--format", "csv");
  assert.equal(csv.trimEnd().split("\r\n").length, 1 + Object.keys(MAILS).length + 2);
  assert.ok(csv.includes(`"'=План"`));

  sandbox.write("copy.eml", MAILS.notes);
  rmSync(maildirCopy);
  const { status, stderr, stdout } = await sandbox.run(["export", "--format", "mbox", "--unique"]);
  assert.deepEqual([status, splitMbox(Buffer.from(stdout)).length], [1, Object.keys(MAILS).length]);
  assert.match(stderr, /copy\.eml: the source of copy\.eml has changed/);
  assert.match(stderr, /cur\/1: the source of offer is gone/);

  await sandbox.ok("prune", "reply");
  assert.deepEqual(await search("accept"), ["last"]);
  await sandbox.ok("prune", "--older-than", "0s");
  for (const table of "doc doc_source variant wording clue search_text thread_alias canonical_thread".split(" "))
    assert.equal(querySql(`SELECT count(*) FROM ${table}`), "0", table);
}

const ALERT = makeAlert(1, "export", { id: "alert" });
const RELATED_MAILS = [
  ALERT,
  makeMail({ id: "by-id", subject: "Fixed", body: "It runs again.", headers: ["In-Reply-To: <alert>"] }),
  makeAlert(2, "import", { id: "other" }),
  makeMail({
    id: "by-quote",
    subject: "Re: Job import failed",
    body: `Mine.\n\n${quote(String(makeAlert(2, "import")).split("\n\n")[1])}`,
  }),
];

/** Each mail is filtered and flushed by itself, so that an alert is deferred before its reply arrives. */
async function assertDeferredLinks(createStore) {
  const results = [];
  for (const mails of [RELATED_MAILS, RELATED_MAILS.toReversed()]) {
    const sandbox = createStore();
    for (const raw of mails) {
      await sandbox.filter(raw);
      await sandbox.ok("flush", "--all");
    }
    results.push(await sandbox.json("threads"));
  }
  assert.deepEqual(describeThreads(results[0]), ["alert < ", "by-id < alert", "by-quote < other", "other < "]);
  assert.deepEqual(results[1], results[0]);
}

function querySqlite(sandbox, query) {
  const database = new Database(sandbox.path("store.db"));
  const value = database.prepare(query).pluck().get();
  database.close();
  return String(value);
}

test("SQLite: lookup, search, export and prune", async (t) => {
  const sandbox = createSandbox(t);
  await assertArchiveCommands(sandbox, (query) => querySqlite(sandbox, query));
});

test("SQLite: a deferred alert and its reply are linked in either order", (t) =>
  assertDeferredLinks(() => createSandbox(t)));

test("PostgreSQL: the same commands and links", async (t) => {
  const server = await startPostgres(t);
  const database = server.database();
  await assertArchiveCommands(createSandbox(t, { database }), (query) => server.psql(database, query));
  await assertDeferredLinks(() => createSandbox(t, { database: server.database() }));
});

test("a deferred mail is found by its words until `keep`, and by its Message-ID afterwards", async (t) => {
  const sandbox = createSandbox(t);
  await sandbox.filter(ALERT);
  assert.equal((await sandbox.json("search", "process", "order"))[0].doc, "alert");
  assert.equal(querySqlite(sandbox, "SELECT count(*) FROM variant"), "0");
  assert.equal((await sandbox.run(["flush", "--all"], { env: { BULKDOZER_KEEP: "0s" } })).status, 0);
  assert.deepEqual(await sandbox.json("search", "process"), []);
  assert.equal(
    querySqlite(sandbox, "SELECT count(*) FROM search_text_data WHERE instr(block, CAST('rocess' AS BLOB))"),
    "0",
  );
  await sandbox.filter(RELATED_MAILS[1]);
  assert.deepEqual((await sandbox.json("lookup", "by-id"))[0].parentDocs, ["alert"]);
});
