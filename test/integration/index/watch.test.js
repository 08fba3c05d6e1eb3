import assert from "node:assert/strict";
import {
  chownSync,
  closeSync,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { after, test } from "node:test";
import { openStore } from "../../../src/store/open.ts";
import { describeThreads, makeConversations } from "../../support/conversations.js";
import { copyProgram } from "../../support/exim.js";
import { makeMail, makeMbox } from "../../support/mail.js";
import { createSandbox, waitUntil } from "../../support/sandbox.js";
import { startPostgres } from "../../support/servers.js";
import { stopServe } from "../../support/smtp.js";

const server = await startPostgres({ after });

const NOBODY = 65534;

const startWatcher = (sandbox) => sandbox.start(["ingest", "--watch", "drop"]);
const listNames = (sandbox, directory) =>
  existsSync(sandbox.path("drop", directory)) ? readdirSync(sandbox.path("drop", directory)).sort() : [];
const listDocs = async (sandbox) => (await sandbox.json("threads")).flatMap((thread) => thread.docs).sort();
const waitUntilEmpty = (sandbox) =>
  waitUntil(
    () =>
      `${listNames(sandbox, "")}` === "failed,processed,processing" && listNames(sandbox, "processing").length === 0,
    "all files",
  );

function hasOpenFile({ pid }, name) {
  try {
    return readdirSync(`/proc/${pid}/fd`).some((number) => readlinkSync(`/proc/${pid}/fd/${number}`).endsWith(name));
  } catch {
    // It closed a file meanwhile.
    return false;
  }
}

/** Drops a file and waits for it. By then a watcher has had its chance at every older file. */
async function processMarkerFile(sandbox, name) {
  sandbox.write(`drop/${name}`, makeMail({ subject: name }));
  await waitUntil(() => listNames(sandbox, "processed").includes(name), name);
}

test("a file is left alone while it is open for writing, or has a name that says it is unfinished", async (t) => {
  const sandbox = createSandbox(t);
  const whole = makeMail({ body: "The first half, and the second half." });
  const unfinished = [".hidden.eml", "a.eml.part", "a.eml.tmp", "a.eml~"];
  for (const name of unfinished) sandbox.write(`drop/${name}`, whole.subarray(0, -20));
  const file = openSync(sandbox.path("drop/slow.eml"), "w");
  writeSync(file, whole.subarray(0, -20));
  startWatcher(sandbox);
  await processMarkerFile(sandbox, "one.eml");
  await processMarkerFile(sandbox, "two.eml");
  assert.deepEqual(await listDocs(sandbox), ["one.eml", "two.eml"]);

  writeSync(file, whole.subarray(-20));
  closeSync(file);
  renameSync(sandbox.write("drop/a.eml.part", whole), sandbox.path("drop/a.eml"));
  await waitUntil(() => listNames(sandbox, "processed").length === 4, "the finished files");
  await processMarkerFile(sandbox, "three.eml");
  assert.deepEqual((await sandbox.json("lookup", "slow.eml"))[0].docs, ["a.eml", "slow.eml"]);
  assert.ok(unfinished.filter((name) => name !== "a.eml.part").every((name) => listNames(sandbox, "").includes(name)));
});

test("a file of another user, whose writer the watcher cannot see, waits longer than its own", {
  skip: process.getuid() !== 0 && "only root can change users",
}, async (t) => {
  const sandbox = createSandbox(t, { database: "drop/.state/store.db" });
  copyProgram(sandbox);
  sandbox.write("drop/foreign.eml", makeMail());
  chownSync(sandbox.path("drop"), NOBODY, NOBODY);
  const command = [
    "setpriv",
    `--reuid=${NOBODY}`,
    `--regid=${NOBODY}`,
    "--clear-groups",
    sandbox.path("dist/bulkdozer"),
  ];
  sandbox.start(["ingest", "--watch", "drop"], { command });
  for (const name of ["one.eml", "two.eml"]) {
    chownSync(sandbox.write(`drop/${name}`, makeMail({ subject: name })), NOBODY, NOBODY);
    await waitUntil(() => listNames(sandbox, "processed").includes(name), name);
  }
  assert.deepEqual(listNames(sandbox, "processed"), ["one.eml", "two.eml"]);
});

test("no move overwrites a file, however long its name", async (t) => {
  const sandbox = createSandbox(t);
  const long = `${"ü".repeat(125)}.eml`;
  for (const name of ["processed/a.eml", "processed/a~2.eml", `processed/${long}`, "failed/b.bin"])
    sandbox.write(`drop/${name}`, "older");
  const mails = ["waiting", "left by one", "left by another"].map((body) => makeMail({ body }));
  for (const [index, directory] of ["", "processing/dead", "processing/gone"].entries())
    sandbox.write(`drop/${directory}/a.eml`, mails[index]);
  sandbox.write(`drop/${long}`, mails[0]);
  sandbox.write("drop/b.bin", "newer");
  startWatcher(sandbox);
  await waitUntilEmpty(sandbox);
  const contents = (directory) =>
    listNames(sandbox, directory)
      .map((name) => readFileSync(sandbox.path("drop", directory, name), "utf8"))
      .sort();
  assert.deepEqual(contents("processed"), [...mails, mails[0], "older", "older", "older"].map(String).sort());
  assert.deepEqual(contents("failed"), ["newer", "older"]);
  assert.equal((await listDocs(sandbox)).length, 4);
});

test("what cannot be read goes to failed with its cause, and any name will do", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("drop/photo.jpg", Buffer.from([0xff, 0xd8, 0xff]));
  symlinkSync(sandbox.write("private.txt", makeMail()), sandbox.path("drop/link.txt"));
  writeFileSync(Buffer.from(sandbox.path("drop/café.eml"), "latin1"), makeMail());
  sandbox.write("drop/новое письмо.eml", makeMail());
  const child = startWatcher(sandbox);
  await waitUntilEmpty(sandbox);
  assert.deepEqual(listNames(sandbox, "failed"), ["link.txt", "photo.jpg"]);
  assert.deepEqual(await listDocs(sandbox), ["café.eml", "новое письмо.eml"]);

  for (const directory of listNames(sandbox, "")) rmSync(sandbox.path("drop", directory), { recursive: true });
  await processMarkerFile(sandbox, "later.eml");
  const { status, stderr } = await stopServe(child);
  assert.equal(status, 0);
  assert.match(stderr, /result=failed name=photo\.jpg error="not a mail/);
  assert.match(stderr, /result=failed name=link\.txt error="not a regular file/);
});

test("a file that the store refuses holds up no other, and is tried until it is taken", async (t) => {
  const sandbox = createSandbox(t, { database: server.database() });
  await sandbox.ok("flush");
  const alter = (change) => server.psql(sandbox.env.BULKDOZER_DATABASE, `ALTER TABLE doc ${change}`);
  alter("ADD CONSTRAINT picky CHECK (id <> 'c.eml')");
  for (const name of "abcde") sandbox.write(`drop/${name}.eml`, makeMail({ subject: name }));
  const child = startWatcher(sandbox);
  await waitUntil(() => listNames(sandbox, "processed").length === 4, "the other files");
  await processMarkerFile(sandbox, "later.eml");
  alter("DROP CONSTRAINT picky");
  await waitUntilEmpty(sandbox);
  assert.deepEqual(listNames(sandbox, "failed"), []);
  assert.equal((await listDocs(sandbox)).length, 6);
  assert.match((await stopServe(child)).stderr, /event=trouble error="c\.eml: .*picky/);
});

for (const [name, settings] of Object.entries({
  SQLite: () => ({}),
  PostgreSQL: () => ({ database: server.database() }),
})) {
  test(`one of three watchers is killed mid-file, and every file is indexed once, on ${name}`, async (t) => {
    const sandbox = createSandbox(t, settings());
    const store = await openStore(sandbox.env.BULKDOZER_DATABASE);
    t.after(() => store.close());
    const count = async (sql) => (await sql.all("SELECT count(*) AS docs FROM raw_mapping"))[0].docs;
    const archive = Array.from({ length: 4000 }, (_, n) => ({
      raw: makeMail({ id: `m${n}@example.com`, body: `Note ${n}` }),
    }));
    sandbox.write("drop/large.mbox", makeMbox(archive));
    const watchers = [startWatcher(sandbox), startWatcher(sandbox), startWatcher(sandbox)];
    // It is our turn to write, so the count stands still between this look and the kill.
    const killReader = async (sql) => {
      const reader = watchers.find((child) => hasOpenFile(child, "large.mbox"));
      const indexed = await count(sql);
      return indexed > 0 && reader?.kill("SIGKILL") && { victim: reader, indexed };
    };
    const { victim, indexed } = await waitUntil(() => store.write(killReader), "a part of the file");
    assert.ok(indexed < archive.length);

    const { files, threads } = makeConversations();
    for (const [file, text] of files) sandbox.write(`drop/${file}`, text);
    const others = watchers.filter((child) => child !== victim);
    await waitUntilEmpty(sandbox);

    const expected = [...files.map(([file]) => file), "large.mbox"].sort();
    assert.deepEqual(listNames(sandbox, "processed"), expected);
    const logs = (await Promise.all(others.map(stopServe))).map(({ stderr }) => stderr).join("");
    assert.deepEqual(logs.match(/(?<=result=processed name=)\S+/g).sort(), expected);
    assert.equal(await count(store), files.length + archive.length);
    assert.deepEqual(
      describeThreads(await sandbox.json("threads")).filter((line) => line.includes(".txt")),
      threads,
    );
  });
}
