import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import Database from "better-sqlite3";
import { MINUTE, START, withClock, withPreload, withShell } from "../../support/launch.js";
import { collectDeliveredMails, makeAlert, makeMail, toSortedTexts } from "../../support/mail.js";
import { createSandbox, waitUntil } from "../../support/sandbox.js";
import { startMemcached } from "../../support/servers.js";

const LOG = { log: "stderr" };
const makeAlerts = (count, problem) => Array.from({ length: count }, (_, n) => makeAlert(n, problem));

/** Filters a mail that must be accepted, and returns the logged reason. */
async function filterForReason(sandbox, raw, options) {
  const { status, stderr } = await sandbox.filter(raw, options);
  assert.equal(status, 0, stderr);
  return / reason=(\S+)/.exec(stderr)[1];
}

async function getStatus(sandbox, options) {
  const { status, stdout } = await sandbox.run(["status", "--json"], options);
  return { code: status, ...JSON.parse(stdout) };
}

/** Each breaks the store, and returns the options for a run that meets the fault. None depends on who runs the test. */
const BROKEN_STORES = {
  "a full disk": () => withShell('ulimit -f 4; exec "$@"'),
  // SQLite does not write to a file whose header has a later write version.
  "a read-only store": (sandbox) =>
    void sandbox.write("store.db", readFileSync(sandbox.path("store.db")).fill(3, 18, 19)),
  "a corrupt store": (sandbox) =>
    void sandbox.write("store.db", readFileSync(sandbox.path("store.db")).fill(0x55, 4096)),
  "a store that is no database": (sandbox) => void sandbox.write("store.db", "x".repeat(5000)),
};

for (const [name, breakStore] of Object.entries(BROKEN_STORES)) {
  test(`with ${name}, a known repeat is deferred and other mail passed on`, async (t) => {
    const sandbox = createSandbox(t, { ...LOG, memcached: (await startMemcached(t)).address });
    const mails = [...makeAlerts(4), makeAlert(1, "backup")];
    assert.deepEqual(
      [await filterForReason(sandbox, mails[0]), await filterForReason(sandbox, mails[1])],
      ["first", "repeat"],
    );
    const intact = readFileSync(sandbox.path("store.db"));
    const broken = breakStore(sandbox);

    const deferred = await sandbox.filter(mails[2], { ...broken, env: { BULKDOZER_LOG: "off" } });
    assert.equal(deferred.status, 75);
    assert.match(deferred.stderr, /^bulkdozer: the store failed.*\n$/);
    assert.equal(await filterForReason(sandbox, mails[4], broken), "store-failed");
    assert.equal(
      await filterForReason(sandbox, mails[3], { ...broken, env: { BULKDOZER_MEMCACHED: "" } }),
      "store-failed",
    );
    const flush = await sandbox.run(["flush", "--all"], broken);
    assert.equal(flush.status, 1);
    assert.match(flush.stderr, /^bulkdozer: .*\n$/);
    assert.equal(sandbox.sent().length, 3);

    sandbox.write("store.db", intact);
    assert.equal(await filterForReason(sandbox, mails[2], { id: deferred.id }), "repeat");
    await sandbox.ok("flush", "--all");
    assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
  });
}

test("while the store fails, a fault at another line is not deferred as a repeat", async (t) => {
  const sandbox = createSandbox(t, { database: "/dev/null/store.db", memcached: (await startMemcached(t)).address });
  const statuses = [];
  for (const line of [10, 20, 20]) {
    statuses.push(
      (await sandbox.filter(makeMail({ body: `Error: no such order\n    at pay (/srv/pay.js:${line}:5)` }))).status,
    );
  }
  assert.deepEqual([statuses, sandbox.sent().length], [[0, 0, 75], 2]);
});

test("a mail is deferred when both the store and sendmail fail", async (t) => {
  const sandbox = createSandbox(t, { database: "/dev/null/store.db" });
  sandbox.write("refuse", "");
  const { status, stderr } = await sandbox.filter(makeAlert(1));
  assert.equal(status, 75);
  assert.match(stderr, /^bulkdozer: cannot open the store .*refused\n$/);
});

test("a mail is sent although the temporary directory is unusable", async (t) => {
  const [sandbox, raw] = [createSandbox(t), makeAlert(1)];
  assert.equal((await sandbox.filter(raw, { env: { TMPDIR: sandbox.path("missing") } })).status, 0);
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts([raw]));
});

test("one damaged bulk does not keep the others from going", async (t) => {
  const sandbox = createSandbox(t, { max_size: "20KB", digest_interval: "0" });
  const padded = (n) => Buffer.concat([makeAlert(n), Buffer.from("same line\n".repeat(800))]);
  const others = makeAlerts(3, "backup");
  for (const raw of [padded(1), padded(2), padded(3), ...others]) await sandbox.filter(raw, withClock(0));
  const db = new Database(sandbox.path("store.db"));
  db.exec("DELETE FROM mail_body WHERE length(bytes) > 5000").close();
  const { status, stderr } = await sandbox.run(["flush"], withClock(6));
  assert.equal(status, 1);
  assert.match(stderr, /1 send failed.*missing from the store/);
  assert.deepEqual(await collectDeliveredMails(sandbox.sent().slice(1)), toSortedTexts(others));
});

test("a refused send is tried again after 1 min, doubling to 1 h, and never dropped", async (t) => {
  const [sandbox, raw] = [createSandbox(t), makeAlert(1)];
  sandbox.write("refuse", "");
  assert.equal((await sandbox.filter(raw, withClock(0))).status, 0);
  let now = 0;
  for (const wait of [1, 2, 4, 8, 16, 32, 60, 60]) {
    assert.equal((await sandbox.run(["flush"], withClock(now + wait - 0.5))).status, 0, "not tried yet");
    now += wait;
    assert.equal((await sandbox.run(["flush"], withClock(now))).status, 1, "tried and refused");
  }
  const { code, failed, bulks } = await getStatus(sandbox, withClock(now));
  assert.deepEqual([code, failed, bulks[0].attempts], [2, 1, 9]);
  const nextYear = withClock(365 * 24 * 60);
  assert.equal((await sandbox.run(["flush"], nextYear)).status, 1);
  rmSync(sandbox.path("refuse"));
  assert.equal((await sandbox.run(["flush", "--all"], nextYear)).status, 0);
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts([raw]));
});

test("a problem that sendmail refused follows its recovery as a digest that says so", async (t) => {
  const sandbox = createSandbox(t);
  const mails = ["CRITICAL", "OK"].map((state) => makeMail({ subject: `Service web is ${state}`, body: state }));
  sandbox.write("refuse", "");
  await sandbox.filter(mails[0]);
  rmSync(sandbox.path("refuse"));
  await sandbox.filter(mails[1]);
  await sandbox.ok("flush", "--all");
  assert.match(String(sandbox.sent()[1].raw), /^Subject: Recovered /m);
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
});

test("a sendmail that hangs is killed, and its mail stays stored", async (t) => {
  const [sandbox, raw] = [createSandbox(t), makeAlert(1)];
  const sendmail = readFileSync(sandbox.path("sendmail"));
  sandbox.write("sendmail", "#!/bin/sh\nexec sleep 600\n");
  const shortTimeout = sandbox.write(
    "shortTimeout.cjs",
    "const real = setTimeout; setTimeout = (job, wait, ...rest) => real(job, wait === 20000 ? 100 : wait, ...rest);",
  );
  assert.equal((await sandbox.filter(raw, withPreload(shortTimeout))).status, 0);
  assert.match((await getStatus(sandbox)).bulks[0].error, /did not finish in 20 s/);
  sandbox.write("sendmail", sendmail);
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts([raw]));
});

test("a bulk that one flush is sending is left alone by flush and release", async (t) => {
  const [sandbox, mails] = [createSandbox(t), makeAlerts(3)];
  for (const raw of mails) await sandbox.filter(raw);
  const [{ bulk }] = (await getStatus(sandbox)).bulks;
  const pause = ": > begun; while [ ! -e go ] && [ -e begun ]; do sleep 0.05; done\n";
  sandbox.write("sendmail", readFileSync(sandbox.path("sendmail"), "utf8").replace("[ -e refuse", `${pause}$&`));
  const first = sandbox.start(["flush", "--all"]);
  await waitUntil(() => existsSync(sandbox.path("begun")), "the first flush to send");
  await Promise.all([sandbox.ok("flush", "--all"), sandbox.ok("flush")]);
  assert.match(await sandbox.ok("release", String(bulk)), /Another process is sending it/);
  sandbox.write("go", "");
  assert.equal((await first.done).status, 0);
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
});

test("with a dead timer nothing more is held, until a flush runs", async (t) => {
  const [sandbox, mails] = [
    createSandbox(t, { ...LOG, quiet: "2h", max_wait: "5m", digest_interval: "0" }),
    makeAlerts(5),
  ];
  const reasons = [];
  for (const [n, minute] of [0, 1, 20, 21].entries())
    reasons.push(await filterForReason(sandbox, mails[n], withClock(minute)));
  assert.deepEqual(reasons, ["first", "repeat", "repeat", "flush-stalled"]);
  assert.deepEqual(
    [(await getStatus(sandbox, withClock(19))).code, (await getStatus(sandbox, withClock(21))).code],
    [1, 2],
  );
  await sandbox.run(["flush"], withClock(22));
  assert.equal(await filterForReason(sandbox, mails[4], withClock(23)), "repeat");
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
});

test("past max_held nothing more is held, whatever the ceiling", async (t) => {
  const mails = makeAlerts(7);
  const sandbox = createSandbox(t, { ...LOG, ceiling: "2", max_held: String(Math.floor(mails[0].length * 1.5)) });
  const reasons = [];
  for (const raw of mails.slice(0, 6)) reasons.push(await filterForReason(sandbox, raw));
  assert.deepEqual(reasons, ["first", "repeat", "repeat", "held-limit", "held-limit", "held-limit"]);
  assert.equal((await getStatus(sandbox)).code, 2);
  await sandbox.ok("flush", "--all");
  assert.equal(await filterForReason(sandbox, mails[6]), "repeat");
});

for (const [direction, jump] of Object.entries({ forward: 5e5, back: -5e5, "a little back": -30 })) {
  test(`when the clock jumps ${direction}, held and refused mail goes at the next flush`, async (t) => {
    const [sandbox, mails] = [createSandbox(t, LOG), [...makeAlerts(3), makeAlert(1, "backup")]];
    for (const raw of mails.slice(0, 3)) await sandbox.filter(raw, withClock(0));
    sandbox.write("refuse", "");
    await sandbox.filter(mails[3], withClock(0));
    rmSync(sandbox.path("refuse"));
    assert.equal((await sandbox.run(["flush"], withClock(jump))).status, 0);
    assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
    assert.equal((await getStatus(sandbox, withClock(jump))).lastFlush, new Date(START + jump * MINUTE).toISOString());
  });
}
