// One recipient, one mail or one lost database connection must not affect other mail.
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { after, describe, test } from "node:test";
import { openStore } from "../../../src/store/open.ts";
import { makeLargeAlert, makeRandomText } from "../../support/bulky.js";
import { withClock } from "../../support/launch.js";
import { collectDeliveredMails, isDigest, makeAlert, makeMail, toSortedTexts } from "../../support/mail.js";
import { createSandbox, waitUntil } from "../../support/sandbox.js";
import { startPostgres } from "../../support/servers.js";
import { startMailServer, startServe } from "../../support/smtp.js";
import { generateArray, makeWord } from "../../support/timeline.js";

const postgres = await startPostgres({ after });
const DATABASES = { SQLite: () => ({}), PostgreSQL: () => ({ database: postgres.database() }) };
const DAY_MINUTES = 24 * 60;

async function query(sandbox, sql) {
  const store = await openStore(sandbox.env.BULKDOZER_DATABASE);
  return store.all(sql).finally(() => store.close());
}

/** A relay that calls `onRecipient` for each, which may block, and may return a refusal. */
async function startRelay(t, onRecipient) {
  const server = await startMailServer(t, {
    onRcptTo: async ({ address }, _, done) => done(await onRecipient(address)),
  });
  return {
    ...server,
    url: `smtp://127.0.0.1:${server.port}`,
    listMailsTo: (address) => server.mails.filter(({ recipients }) => recipients[0] === address),
  };
}

test("a recipient whose sends hang delays neither another's first mail nor its digest", async (t) => {
  const { promise: released, resolve: release } = Promise.withResolvers();
  const relay = await startRelay(t, (address) => address.startsWith("slow") && released);
  const { submit } = await startServe(createSandbox(t, { relay: relay.url, quiet: "1s" }));
  const hanging = generateArray(12, (n) => submit(makeAlert(1, makeWord(n)), { recipients: ["slow@example.com"] }));
  for (const n of [1, 2, 3]) await submit(makeAlert(n));
  await waitUntil(() => relay.listMailsTo("ops@example.com").length >= 2, "the first mail and the digest");
  assert.deepEqual(relay.listMailsTo("slow@example.com"), []);
  release();
  await Promise.all(hanging);
  await waitUntil(() => relay.listMailsTo("slow@example.com").length === 12, "the slow recipient's mail");
});

for (const [name, getDatabase] of Object.entries(DATABASES)) {
  describe(name, () => {
    test("a refused address fails open alone, and its mail can be redirected or discarded", async (t) => {
      const relay = await startRelay(t, (address) => address.startsWith("gone") && new Error("no such user"));
      const sandbox = createSandbox(t, { ...getDatabase(), relay: relay.url, max_held: "20KB" });
      const refused = generateArray(3, (n) => makeLargeAlert(n, makeRandomText(n, 10e3)));
      for (const raw of refused) await sandbox.filter(raw, { recipient: "gone@example.com" });
      await sandbox.filter(makeAlert(9), { recipient: "gone2@example.com" });
      for (const n of [1, 2, 3]) await sandbox.filter(makeAlert(n));
      assert.equal(relay.mails.length, 1);
      assert.match((await sandbox.run(["status"])).stdout, /^CRITICAL: .*for gone@example\.com.*refused permanently/);

      assert.match((await sandbox.run(["discard", "ops@example.com"])).stderr, /no mail whose send failed/);
      assert.equal(await sandbox.ok("discard", "gone2@example.com"), "Discarded 1 mail.\n");
      await sandbox.ok("release", "gone@example.com", "--to", "heir@example.com");
      assert.deepEqual(await collectDeliveredMails(relay.listMailsTo("heir@example.com")), toSortedTexts(refused));
      const [{ health, held }] = await sandbox.json("status");
      assert.deepEqual([health, held], ["ok", 2]);
    });

    test("a mail to several recipients is stored once, until the last has been sent for longer than keep", async (t) => {
      const sandbox = createSandbox(t, getDatabase());
      const raw = makeAlert(1);
      for (const n of [1, 2])
        await sandbox.filter(raw, { recipient: `user${n}@example.com`, id: "Q1", ...withClock(0) });
      sandbox.write("refuse", "");
      await sandbox.filter(raw, { recipient: "late@example.com", id: "Q1", ...withClock(0) });
      await sandbox.run(["flush"], withClock(8 * DAY_MINUTES));
      assert.equal((await query(sandbox, "SELECT id FROM mail_body")).length, 1);
      assert.equal(await sandbox.ok("show", "--raw", "Q1"), String(raw));
      sandbox.write("sendmail", readFileSync(sandbox.path("sendmail"), "utf8").replace("-e refuse", "-e never"));
      await sandbox.run(["flush", "--all"], withClock(8 * DAY_MINUTES));
      assert.deepEqual(
        sandbox.sent().map((sent) => sent.raw),
        [raw, raw, raw],
      );
      await sandbox.run(["flush"], withClock(16 * DAY_MINUTES));
      assert.deepEqual(await query(sandbox, "SELECT id FROM mail_body"), []);
    });

    test("neither a pruned subject nor a login code stays in the store", async (t) => {
      const sandbox = createSandbox(t, getDatabase());
      const makeOrder = (n) =>
        makeMail({ subject: `Error in order ${n}`, body: "Error: disk full", id: `m${n % 7}@example.com` });
      await sandbox.filter(
        makeMail({ subject: "Your login code is 918273", body: "Enter it to sign in." }),
        withClock(0),
      );
      for (const n of [777001, 777002, 777003]) await sandbox.filter(makeOrder(n), withClock(0));
      await sandbox.run(["prune", `m${777001 % 7}@example.com`], withClock(0));
      await sandbox.run(["flush", "--all"], withClock(1));
      assert.ok(isDigest(sandbox.sent().at(-1).raw) && !sandbox.sent().at(-1).raw.includes("777001"));
      await sandbox.run(["flush"], withClock(8 * DAY_MINUTES));
      for (const table of ["memory", "bulk", "mail", "doc", "problem", "problem_resource", "wording"])
        assert.doesNotMatch(
          JSON.stringify(await query(sandbox, `SELECT * FROM ${table}`)),
          /\b(?:918273|777001)\b/,
          table,
        );
    });
  });
}

test("SQLite's file shrinks once its mail is deleted", async (t) => {
  const sandbox = createSandbox(t);
  await sandbox.filter(makeLargeAlert(1, makeRandomText(1, 3e6)), withClock(0));
  assert.ok(statSync(sandbox.path("store.db")).size > 3e6);
  await sandbox.run(["flush"], withClock(8 * DAY_MINUTES));
  assert.ok(statSync(sandbox.path("store.db")).size < 1e6);
});

test("a flush that has lost its claim in a PostgreSQL restart writes nothing", async (t) => {
  const { promise: resumed, resolve: resume } = Promise.withResolvers();
  let state = "filtering";
  const relay = await startRelay(t, async () => {
    if (state !== "armed") return;
    state = "blocked";
    await resumed;
  });
  const sandbox = createSandbox(t, { database: postgres.database(), relay: relay.url, digest_interval: "0" });
  const mails = generateArray(12, (n) => makeAlert(n, makeWord(n % 4)));
  for (const raw of mails) await sandbox.filter(raw, withClock(0));
  state = "armed";
  const first = sandbox.start(["flush"], withClock(10));
  await waitUntil(() => state === "blocked", "the first send");
  postgres.stop();
  postgres.start();
  await sandbox.run(["flush"], withClock(12, { BULKDOZER_CEILING: "2" }));
  resume();
  await first.done;
  await sandbox.ok("flush", "--all");
  assert.deepEqual([...new Set(await collectDeliveredMails(relay.mails))], toSortedTexts(mails));
  const [{ health, held, heldBytes }] = await sandbox.json("status");
  assert.deepEqual([health, held, heldBytes], ["ok", 0, 0]);
  assert.deepEqual(
    await query(sandbox, "SELECT id FROM bulk WHERE count <> (SELECT count(*) FROM mail WHERE bulk = bulk.id)"),
    [],
  );
});

test("large error logs do not take serve past 400 MB", async (t) => {
  const { child, submit } = await startServe(createSandbox(t));
  const body = generateArray(130e3, (n) => `error: cannot open ${makeWord(n % 5000)} for ${makeWord(n % 977)}`).join(
    "\n",
  );
  const raw = makeMail({ subject: "Job output", body });
  const codes = await Promise.all(generateArray(8, (n) => submit(raw, { recipients: [`user${n}@example.com`] })));
  const peakKilobytes = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1]);
  assert.deepEqual([codes.flat(), peakKilobytes < 400e3], [Array(8).fill(250), true], `${peakKilobytes} KB`);
});
