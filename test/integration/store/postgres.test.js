// What only a database server has: logins, TLS and outages.
import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { describeThreads, makeConversations } from "../../support/conversations.js";
import { collectDeliveredMails, makeAlert, toSortedTexts } from "../../support/mail.js";
import { createSandbox, waitUntil } from "../../support/sandbox.js";
import { createCertificate, findFreePort, startMemcached, startPostgres } from "../../support/servers.js";
import { startServe, stopServe } from "../../support/smtp.js";

const server = await startPostgres({ after });
const authority = server.secure();
const PASSWORD = "Kq7 p@ss/w?o#r%d:ü&Zx9";
server.psql(server.database(), `CREATE ROLE guarded IN ROLE bulkdozer LOGIN PASSWORD '${PASSWORD}'`);

const addLogin = (url, password = encodeURIComponent(PASSWORD)) =>
  url.replace("bulkdozer@", () => `guarded:${password}@`);
const flush = (sandbox, database, env) => sandbox.run(["flush"], { env: { BULKDOZER_DATABASE: database, ...env } });
const SILENT = { status: 0, signal: null, stdout: "", stderr: "" };

test("require, verify-ca and verify-full check what they check in psql", async (t) => {
  const sandbox = createSandbox(t);
  const url = addLogin(server.database());
  const otherCertificate = createCertificate(sandbox.directory, "otherCertificate").cert;
  assert.deepEqual(await flush(sandbox, `${url}?sslmode=verify-full&sslrootcert=${authority}`), SILENT);
  assert.deepEqual(await flush(sandbox, `${url}?sslmode=require`), SILENT);
  assert.match((await flush(sandbox, `${url}?sslmode=verify-full`)).stderr, /self-signed certificate/);
  assert.match(
    (await flush(sandbox, `${url}?sslmode=require&sslrootcert=${otherCertificate}`)).stderr,
    /self-signed certificate/,
  );
  const misnamed = `${url.replace("127.0.0.1", "localhost")}?sslrootcert=${authority}`;
  assert.match((await flush(sandbox, `${misnamed}&sslmode=verify-full`)).stderr, /does not match/);
  assert.deepEqual(await flush(sandbox, `${misnamed}&sslmode=verify-ca`), SILENT);
  assert.match((await flush(sandbox, url)).stderr, /no encryption/);
});

test("PG* variables and a password file fill in what the URL leaves out", async (t) => {
  const sandbox = createSandbox(t);
  const url = server.database();
  const env = {
    PGHOST: "127.0.0.1",
    PGPORT: server.port,
    PGUSER: "guarded",
    PGDATABASE: url.split("/").at(-1),
    PGSSLMODE: "verify-full",
    PGSSLROOTCERT: authority,
  };
  assert.deepEqual(await flush(sandbox, "postgres://", { ...env, PGPASSWORD: PASSWORD }), SILENT);
  assert.equal(server.psql(url, "SELECT count(flushed_at) FROM tally"), "1");
  writeFileSync(sandbox.path("pgpass"), `*:*:*:guarded:${PASSWORD.replace(":", "\\:")}\n`, { mode: 0o600 });
  assert.deepEqual(await flush(sandbox, "postgres://", { ...env, PGPASSFILE: sandbox.path("pgpass") }), SILENT);
  assert.match((await flush(sandbox, `${addLogin(url)}?sslmode=disable`, env)).stderr, /no encryption/);
});

test("no part of a password shows in an error or the log, however it is written", async (t) => {
  const sandbox = createSandbox(t, { log: "stderr" });
  const url = server.database();
  const passwords = [
    "Kq7Zx9",
    "Kq7 Zx9",
    "Kq7@Zx9",
    "Kq7%Zx9",
    "Kq7%ffZx9",
    "Kq7/Zx9",
    "Kq7?Zx9",
    "Kq7#Zx9",
    "Kq7\nZx9",
  ];
  const urls = [
    ...passwords.map((password) => addLogin(url, password)),
    addLogin(url, "Kq7@127.0.0.1:1/Zx9"),
    `${url.replace("bulkdozer", "guarded")}?password=Kq7 Zx9`,
    `${url.replace("bulkdozer", "guarded")}?password=Kq7@Zx9`,
    addLogin(url, "Kq7/Zx9").replace("postgres", "mysql"),
  ];
  for (const database of urls) {
    const env = { BULKDOZER_DATABASE: database, PGSSLMODE: "require" };
    const runs = await Promise.all([sandbox.run(["flush"], { env }), sandbox.filter(makeAlert(1), { env })]);
    for (const { stdout, stderr } of runs) {
      assert.match(stderr, /cannot open the store|BULKDOZER_DATABASE/);
      assert.doesNotMatch(stdout + stderr, /Kq7|Zx9/i);
    }
  }
  const { stdout } = await sandbox.run(["doctor"], {
    env: { BULKDOZER_DATABASE: addLogin(url), PGSSLMODE: "require" },
  });
  assert.match(stdout, /guarded:\*\*\*@.* takes writes/);
  assert.doesNotMatch(stdout, /Kq7|Zx9/);
});

test("serve passes news on and defers repeats while the database is down, and then holds again", async (t) => {
  const sandbox = createSandbox(t, { database: server.database(), memcached: (await startMemcached(t)).address });
  const { submit, stop } = await startServe(sandbox);
  const mails = [makeAlert(1), makeAlert(2), makeAlert(3), makeAlert(1, "backup"), makeAlert(4)];
  assert.deepEqual([await submit(mails[0]), await submit(mails[1])], [[250], [250]]);
  server.stop();
  try {
    assert.deepEqual([await submit(mails[2]), await submit(mails[3])], [[451], [250]]);
  } finally {
    server.start();
  }
  assert.deepEqual([await submit(mails[2]), await submit(mails[4])], [[250], [250]]);
  assert.equal(sandbox.sent().length, 2);
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
  assert.equal((await stop()).status, 0);
});

test("watchers wait out a restart, and fail no file", async (t) => {
  const metrics = `127.0.0.1:${await findFreePort()}`;
  const sandbox = createSandbox(t, { database: server.database() });
  const { files, threads } = makeConversations();
  const dropFiles = (some) => some.map(([name, text]) => sandbox.write(`drop/${name}`, text));
  dropFiles(files.slice(0, 20));
  const watchers = [{ BULKDOZER_METRICS: metrics }, {}].map((env) =>
    sandbox.start(["ingest", "--watch", "drop"], { env }),
  );
  const logs = [];
  for (const { stderr } of watchers) stderr.on("data", (chunk) => logs.push(chunk));
  const scrape = () => fetch(`http://${metrics}/metrics`).then((response) => response.text());
  await waitUntil(() => logs.join("").match(/result=processed/g)?.length === 20, "the first files");
  server.stop();
  try {
    dropFiles(files.slice(20));
    await waitUntil(() => logs.join("").includes("event=trouble"), "a failed attempt");
    assert.match(await scrape(), /^bulkdozer_store_up 0$/m);
  } finally {
    server.start();
  }
  await waitUntil(() => readdirSync(sandbox.path("drop/processed")).length === files.length, "all files");
  assert.match(await scrape(), /^bulkdozer_store_up 1$/m);
  assert.deepEqual(readdirSync(sandbox.path("drop/failed")), []);
  assert.deepEqual(describeThreads(await sandbox.json("threads")), threads);
  for (const watcher of watchers) assert.equal((await stopServe(watcher)).status, 0);
});

test("a frozen database keeps no watcher from stopping", async (t) => {
  const sandbox = createSandbox(t, { database: server.database() });
  sandbox.write("drop/a.eml", makeAlert(1));
  const watcher = sandbox.start(["ingest", "--watch", "drop"]);
  const idle = "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle' AND query LIKE 'SELECT pg_advisory_unlock%'";
  await waitUntil(() => server.psql(sandbox.env.BULKDOZER_DATABASE, idle) === "1", "the file");
  const resume = server.freeze();
  try {
    watcher.kill("SIGTERM");
    await waitUntil(() => watcher.exitCode !== null, "the watcher's end");
    assert.equal(watcher.exitCode, 0);
  } finally {
    resume();
  }
});
