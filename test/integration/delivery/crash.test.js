// Kills each command at every point that test/support/crash.cjs counts, and then lets it try again.
import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { test } from "node:test";
import Database from "better-sqlite3";
import { makeLargeAlert, makeRandomText } from "../../support/bulky.js";
import { withCrashPoint } from "../../support/launch.js";
import { collectDeliveredMails, isDigest, makeAlert, makeMail, toSortedTexts } from "../../support/mail.js";
import { createSandbox, waitUntil } from "../../support/sandbox.js";
import { generateArray } from "../../support/timeline.js";

function assertStoreIntegrity(sandbox, mailsIn) {
  const db = new Database(sandbox.path("store.db"));
  const queryValue = (query) => db.prepare(query).pluck().get();
  assert.equal(queryValue("PRAGMA integrity_check"), "ok");
  assert.deepEqual(db.pragma("foreign_key_check"), []);
  assert.equal(queryValue("SELECT count(*) FROM bulk WHERE due_at IS NOT NULL"), 0);
  assert.equal(
    queryValue("SELECT count(*) FROM bulk WHERE count != (SELECT count(*) FROM mail WHERE bulk = bulk.id)"),
    0,
  );
  assert.deepEqual(
    [queryValue("SELECT held_bytes FROM tally"), queryValue("SELECT mails_in FROM tally")],
    [0, mailsIn],
  );
  db.close();
}

async function assertArrived(sandbox, mails) {
  const all = await collectDeliveredMails(sandbox.sent());
  assert.deepEqual([...new Set(all)], toSortedTexts(mails));
  for (const copies of Map.groupBy(all, String).values()) assert.ok(copies.length <= 2, `${copies.length} copies`);
  assertStoreIntegrity(sandbox, mails.length);
}

/**
 * Runs `attempt` on a copy of what `prepare` left, for each crash point, until the program survives. `attempt` gives
 * the result of the run that it crashes. `recover` then tries again and checks. Returns the kinds of moment met.
 */
async function crashAtEveryPoint(t, { settings, prepare, attempt, recover }) {
  const template = createSandbox(t, settings);
  await prepare?.(template);
  const moments = new Set();
  for (let point = 1; ; point++) {
    const sandbox = createSandbox(t, settings);
    cpSync(template.directory, sandbox.directory, { recursive: true });
    const { signal, status, stderr } = await attempt(sandbox, withCrashPoint(point));
    const moment = /^crash (.*)/m.exec(stderr)?.[1];
    assert.deepEqual({ signal, status }, moment ? { signal: "SIGKILL", status: null } : { signal: null, status: 0 });
    // The sendmail of a killed program goes on alone.
    if (moment === "during send") await waitUntil(() => !isRunning(sandbox.path("sendmail")), "sendmail to end");
    await recover(sandbox).catch((error) => {
      throw new Error(`killed at point ${point}, ${moment}`, { cause: error });
    });
    if (!moment) {
      t.diagnostic(`${point - 1} crash points`);
      return [...moments].sort();
    }
    moments.add(moment);
  }
}

function isRunning(script) {
  return readdirSync("/proc").some((id) => {
    try {
      return /^\d+$/.test(id) && readFileSync(`/proc/${id}/cmdline`, "utf8").includes(script);
    } catch {
      return false;
    }
  });
}

const COMMITS = ["after commit", "before commit"];
const SENDS = [...COMMITS, "after send", "before send", "during send"].sort();
const filterAll = async (sandbox, mails) => {
  for (const raw of mails) assert.equal((await sandbox.filter(raw)).status, 0);
};

test("a filter killed on a first mail sends it on Exim's retry, with no flush", async (t) => {
  const raw = makeAlert(1);
  const moments = await crashAtEveryPoint(t, {
    attempt: (sandbox, crashOptions) => sandbox.filter(raw, { id: "Q1", ...crashOptions }),
    async recover(sandbox) {
      assert.equal((await sandbox.filter(raw, { id: "Q1" })).status, 0);
      await assertArrived(sandbox, [raw]);
    },
  });
  assert.deepEqual(moments, SENDS);
});

test("a filter killed on a repeat holds it once after Exim's retry", async (t) => {
  const mails = [makeAlert(1), makeAlert(2), makeAlert(3)];
  const moments = await crashAtEveryPoint(t, {
    prepare: (sandbox) => filterAll(sandbox, mails.slice(0, 2)),
    attempt: (sandbox, crashOptions) => sandbox.filter(mails[2], { id: "Q1", ...crashOptions }),
    async recover(sandbox) {
      assert.equal((await sandbox.filter(mails[2], { id: "Q1" })).status, 0);
      assert.equal(sandbox.sent().length, 1);
      await sandbox.ok("flush", "--all");
      assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
      assertStoreIntegrity(sandbox, 3);
    },
  });
  assert.deepEqual(moments, COMMITS);
});

test("a filter killed on a recovery loses neither it nor the problem's bulk", async (t) => {
  const state = (word) => makeMail({ subject: `Service web is ${word}`, body: `State: ${word}` });
  const mails = [state("CRITICAL"), state("CRITICAL"), state("CRITICAL"), state("OK")];
  const moments = await crashAtEveryPoint(t, {
    prepare: (sandbox) => filterAll(sandbox, mails.slice(0, 3)),
    attempt: (sandbox, crashOptions) => sandbox.filter(mails[3], { id: "Q1", ...crashOptions }),
    async recover(sandbox) {
      assert.equal((await sandbox.filter(mails[3], { id: "Q1" })).status, 0);
      await sandbox.ok("flush", "--all");
      await assertArrived(sandbox, mails);
    },
  });
  assert.deepEqual(moments, SENDS);
});

test("a killed flush delays nothing, and a digest sent twice keeps its Message-ID", async (t) => {
  const mails = [makeAlert(1), makeAlert(2), makeAlert(3), makeAlert(1, "backup"), makeAlert(2, "backup")];
  const env = { BULKDOZER_QUIET: "0s", BULKDOZER_MAX_WAIT: "0s", BULKDOZER_KEEP: "0s" };
  const moments = await crashAtEveryPoint(t, {
    prepare: (sandbox) => filterAll(sandbox, mails),
    attempt: (sandbox, crashOptions) =>
      sandbox.run(["flush"], { ...crashOptions, env: { ...crashOptions.env, ...env } }),
    async recover(sandbox) {
      assert.equal((await sandbox.run(["flush"], { env })).status, 0);
      await assertArrived(sandbox, mails);
      const digests = sandbox.sent().filter(({ raw }) => isDigest(raw));
      assert.equal(new Set(digests.map(({ raw }) => /^Message-ID:\s+(\S+)/m.exec(raw)[1])).size, 1);
    },
  });
  assert.deepEqual(moments, SENDS);
});

test("a flush killed while it splits a large bulk loses no part", async (t) => {
  const mails = generateArray(5, (n) => makeLargeAlert(n, makeRandomText(n, 10e3)));
  const moments = await crashAtEveryPoint(t, {
    settings: { max_size: "60KB" },
    prepare: (sandbox) => filterAll(sandbox, mails),
    attempt: (sandbox, crashOptions) => sandbox.run(["flush", "--all"], crashOptions),
    async recover(sandbox) {
      await sandbox.ok("flush", "--all");
      await assertArrived(sandbox, mails);
      assert.ok(sandbox.sent().length >= 3);
    },
  });
  assert.deepEqual(moments, SENDS);
});

/** Hands one mail over as Exim does, and tells whether it was accepted. */
async function submitOverLmtp(path, raw, id) {
  const socket = connect(path).on("error", () => {});
  const data = `${raw}`.replace("\n\n", `\nX-Bulkdozer-Id: ${id}\n\n`).replaceAll("\n", "\r\n");
  const steps = ["LHLO test", "MAIL FROM:<app@example.com>", "RCPT TO:<ops@example.com>", "DATA", `${data}.`];
  try {
    for await (const line of createInterface({ input: socket })) {
      if (line[3] === "-") continue;
      if (steps.length === 0) return line.startsWith("250");
      socket.write(`${steps.shift()}\r\n`);
    }
  } catch {
    // The server is not there yet, or has died.
  } finally {
    socket.destroy();
  }
  return false;
}

/** Runs a resident command until `done`, or until it dies. */
async function runUntil(sandbox, args, options, done) {
  const child = sandbox.start(args, options);
  await waitUntil(
    async () => child.signalCode || child.exitCode !== null || (await done()),
    `${args[0]} to do its work`,
  );
  child.kill("SIGTERM");
  return child.done;
}

test("a killed serve loses nothing that it accepted, and takes the rest after a restart", async (t) => {
  const mails = [makeAlert(1), makeAlert(2)];
  let queue;
  const serve = (sandbox, options) =>
    runUntil(sandbox, ["serve", "--lmtp", sandbox.path("lmtp")], options, async () => {
      while (queue.length > 0 && (await submitOverLmtp(sandbox.path("lmtp"), mails[queue[0]], `Q${queue[0]}`)))
        queue.shift();
      return queue.length === 0;
    });
  const moments = await crashAtEveryPoint(t, {
    prepare: (sandbox) => sandbox.ok("status"),
    attempt(sandbox, crashOptions) {
      queue = [0, 1];
      return serve(sandbox, crashOptions);
    },
    async recover(sandbox) {
      if (queue.length > 0) assert.equal((await serve(sandbox)).status, 0);
      await sandbox.ok("flush", "--all");
      await assertArrived(sandbox, mails);
    },
  });
  assert.deepEqual(moments, SENDS);
});

test("a killed watcher's file is indexed once and reaches processed", async (t) => {
  const raw = makeAlert(1);
  const listProcessed = (sandbox) =>
    readdirSync(sandbox.path("drop/processed")).map((name) => sandbox.path("drop/processed", name));
  const watch = (sandbox, options) =>
    runUntil(sandbox, ["ingest", "--watch", "drop"], options, () =>
      listProcessed(sandbox).some((path) => statSync(path).size > 0),
    );
  const moments = await crashAtEveryPoint(t, {
    async prepare(sandbox) {
      sandbox.write("drop/one.eml", raw);
      sandbox.write("drop/processed/.keep", "");
      await sandbox.ok("status");
    },
    attempt: watch,
    async recover(sandbox) {
      if (!listProcessed(sandbox).some((path) => statSync(path).size > 0)) await watch(sandbox);
      const whole = listProcessed(sandbox).filter((path) => statSync(path).size > 0);
      assert.deepEqual(toSortedTexts(whole.map((path) => readFileSync(path))), toSortedTexts([raw]));
      assert.deepEqual(
        (await sandbox.json("threads")).map(({ docs }) => docs),
        [["one.eml"]],
      );
      assertStoreIntegrity(sandbox, 0);
    },
  });
  assert.deepEqual(moments, [...COMMITS, "after rename", "before rename"].sort());
});
