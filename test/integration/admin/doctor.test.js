import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, globSync, rmSync } from "node:fs";
import { test } from "node:test";
import { startExim } from "../../support/exim.js";
import { withClock } from "../../support/launch.js";
import { createSandbox } from "../../support/sandbox.js";
import { findFreePort, startMemcached, startPostgres } from "../../support/servers.js";
import { startMailServer, startServe } from "../../support/smtp.js";

const from = "postmaster@example.com";

/** The findings by check, once the exit code is seen to agree with them. */
function parseFindings({ status, stdout, stderr }) {
  const findings = stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
  assert.equal(status, findings.some(({ state }) => state === "failed") ? 1 : 0, stderr);
  return Object.fromEntries(findings.map((finding) => [finding.check, finding]));
}

const listChecksInState = (findings, state) => Object.keys(findings).filter((check) => findings[check].state === state);

function assertFails(finding, detail, fix) {
  assert.equal(finding.state, "failed");
  assert.match(finding.detail, detail);
  assert.match(finding.fix, fix);
}

/** An Exim in which doctor finds no fault. */
async function createInstallation(t, settings = {}) {
  const server = await startExim(t, { settings: { from, ...settings } });
  assert.equal((await server.run("flush")).status, 0);
  return {
    ...server,
    set: (changes) => server.configure({ from, ...changes }),
    doctor: async (...args) => parseFindings(await server.run("doctor", "--json", ...args)),
  };
}

test("a correct installation passes, and gets mail only when that is asked for", async (t) => {
  const site = await createInstallation(t, { memcached: (await startMemcached(t)).address });
  const findings = await site.doctor();
  const passed = "settings store memcached sendmail trust filter route probe from timer launch".split(" ");
  assert.deepEqual(
    [listChecksInState(findings, "ok"), listChecksInState(findings, "skipped")],
    [passed, ["queue", "relay", "test mail"]],
  );
  assert.deepEqual([site.readInbox(), site.countQueued()], [[], 0]);

  assert.equal((await site.doctor("--send", "ops@example.com"))["test mail"].state, "ok");
  await site.waitForEmptyQueue();
  const [{ recipient, raw }, ...more] = site.readInbox();
  assert.deepEqual([recipient, more], ["ops@example.com", []]);
  assert.match(String(raw), /^Subject: Bulkdozer test$/m);
});

/** Each breaks one thing, and may give arguments for doctor. The first check named is the one that explains it. */
const FAULTS = {
  "a bad setting": [(site) => site.set({ quiet: "soon" }), ["settings"], /quiet.*"soon"/, /correct it/],
  "a store that cannot be made": [
    (site) => site.set({ database: site.path("recipients/store.db") }),
    ["store", "timer"],
    /cannot open the store/,
    /needs to write there/,
  ],
  "a damaged store": [
    (site) => site.write("store.db", "no database".repeat(100), 0o600),
    ["store", "timer"],
    /not a database/,
    /\.recover/,
  ],
  "a store that others can read": [
    (site) => chmodSync(site.path("store.db"), 0o644),
    ["store"],
    /other users/,
    /^chmod 600 /,
  ],
  "a filter that runs as another user": [
    (site) => site.edit("exim.conf", /^BULKDOZER_USER = .*/m, "BULKDOZER_USER = daemon"),
    ["store"],
    /does not belong to daemon/,
    /chown -R daemon/,
  ],
  "a memcached that is down": [
    async (site) => site.set({ memcached: `127.0.0.1:${await findFreePort()}` }),
    ["memcached"],
    /does not answer/,
    /start memcached/,
  ],
  "a missing sendmail": [(site) => rmSync(site.path("sendmail")), ["sendmail"], /ENOENT/, /install or repair Exim/],
  "another server's sendmail": [(site) => site.set({ sendmail: "/bin/true" }), ["sendmail"], /not Exim/, /set relay/],
  "a user that Exim does not trust": [
    (site) => {
      site.edit("exim.conf", /^BULKDOZER_USER = .*/m, "BULKDOZER_USER = daemon");
      site.edit("exim.conf", /^trusted_users = .*/m, "");
    },
    ["trust", "store"],
    /does not trust daemon/,
    /add daemon to MAIN_TRUSTED_USERS/,
  ],
  "a missing router": [(site) => site.write("exim/router.conf", ""), ["filter"], /lacks/, /bulkdozer-exim enable/],
  "a program that is off Exim's path": [
    (site) => site.edit("exim.conf", /^BULKDOZER_PATH = .*/m, `BULKDOZER_PATH = ${site.path("spool")}`),
    ["filter"],
    /cannot start bulkdozer.*ENOENT/,
    /BULKDOZER_PATH/,
  ],
  "a Node that is off Exim's path": [
    (site) => rmSync(site.path("dist/node")),
    ["filter"],
    /not on the PATH/,
    /Node\.js 26/,
  ],
  "a missing opt-in list": [(site) => rmSync(site.path("recipients")), ["route"], /ENOENT/, /create \S+recipients/],
  "an opt-in list that Exim's user cannot read": [
    (site) => {
      site.edit("exim.conf", /^exim_user = .*/m, "exim_user = daemon");
      chmodSync(site.path("recipients"), 0o600);
    },
    ["route"],
    /cannot read \S+recipients/,
    /^chmod 644 /,
  ],
  "an alias of root to an opted-in mailbox under another domain": [
    (site) => {
      site.write("aliases", "root: ops\n");
      site.write("recipients", "ops@example.com\n");
    },
    ["route"],
    /mail to root goes to ops@mx\.example\.com/,
    /add ops@mx\.example\.com/,
  ],
  "a transport that gives the filter no recipient": [
    (site) =>
      site.edit("exim/transport.conf", "bulkdozer filter", "env -u RECIPIENT -u RECIPIENT_QUOTED bulkdozer filter"),
    ["probe"],
    /did not reach this store/,
    /log for bulkdozer\.invalid/,
  ],
  "a relay with no route to the filter": [
    async (site, t) => {
      site.write("exim/router.conf", "");
      site.set({ relay: `smtp://127.0.0.1:${(await startMailServer(t)).port}` });
    },
    ["filter"],
    /lacks/,
    /bulkdozer-exim enable/,
  ],
  "an empty opt-in list": [(site) => site.write("recipients", "# none\n"), ["route"], /no recipient/, /add an address/],
  "an address that is not opted in": [() => ["ops@example.org"], ["route"], /not opted in/, /add it to/],
  "an address that leads nowhere": [() => ["unknown@example.com"], ["route"], /Unrouteable/, /deliverable/],
  "a router ahead of ours": [
    (site) => site.edit("exim.conf", "begin routers", "$&\nearly:\n  driver = accept\n  transport = maildir"),
    ["route"],
    /router early takes/,
    /first router/,
  ],
  "a From that is no real address": [(site) => site.set({ from: "root@localhost" }), ["from"], /refuse/, /set from/],
  "a relay that is down": [
    async (site) => site.set({ relay: `smtp://127.0.0.1:${await findFreePort()}` }),
    ["relay"],
    /ECONNREFUSED/,
    /host, port/,
  ],
  "a relay that is the filtering Exim": [
    (site) => site.set({ relay: `smtp://127.0.0.1:${site.port}` }),
    ["relay"],
    /the Exim that calls the filter/,
    /skips the filter/,
  ],
  "a test mail that is refused": [() => ["--send", "no address"], ["test mail"], /exited 1/, /checks above/],
};

for (const [name, [damage, checks, detail, fix]] of Object.entries(FAULTS)) {
  test(`${name} fails the check ${checks[0]}, with a fix`, async (t) => {
    const site = await createInstallation(t);
    const findings = await site.doctor(...((await damage(site, t)) ?? []));
    assert.deepEqual(listChecksInState(findings, "failed").sort(), checks.toSorted());
    assertFails(findings[checks[0]], detail, fix);
    assert.deepEqual(site.readInbox(), []);
  });
}

test("a missing snapshot is no failure, and names the command that makes one", async (t) => {
  const site = await createInstallation(t);
  rmSync(globSync(site.path("dist/*.snapshot"))[0]);
  const findings = await site.doctor();
  assert.deepEqual([listChecksInState(findings, "failed"), findings.launch.state], [[], "skipped"]);
  assert.match(findings.launch.detail, /bulkdozer snapshot/);
});

test("the timer fails until a flush has run, and again when none has for a while", async (t) => {
  const sandbox = createSandbox(t);
  const checkTimerAt = async (minute) =>
    parseFindings(await sandbox.run(["doctor", "--json"], withClock(minute))).timer;
  assertFails(await checkTimerAt(0), /never run/, /bulkdozer-flush\.timer/);
  await sandbox.run(["flush"], withClock(0));
  assert.equal((await checkTimerAt(1)).state, "ok");
  assertFails(await checkTimerAt(10), /last ran 10 ?m/, /bulkdozer-flush\.timer/);
});

test("a relay and PostgreSQL pass without an Exim, and fail when they are Bulkdozer itself or down", async (t) => {
  const [relay, database] = [await startMailServer(t), await startPostgres(t)];
  const sandbox = createSandbox(t, { from, database: database.database(), relay: `smtp://127.0.0.1:${relay.port}` });
  const doctor = async (env) => parseFindings(await sandbox.run(["doctor", "--json"], { env }));
  await sandbox.ok("flush");
  const findings = await doctor();
  assert.deepEqual(
    [listChecksInState(findings, "failed"), findings.store.state, findings.relay.state],
    [[], "ok", "ok"],
  );
  assert.deepEqual(relay.mails, []);

  const { address } = await startServe(createSandbox(t));
  database.stop();
  const broken = await doctor({ BULKDOZER_RELAY: `smtp://127.0.0.1:${address}` });
  assertFails(broken.relay, /Bulkdozer itself/, /skips the filter/);
  assertFails(broken.store, /ECONNREFUSED/, /start PostgreSQL/);
});

test("as text, a failure has its fix on the next line", async (t) => {
  const { status, stdout } = await createSandbox(t).run(["doctor"]);
  assert.equal(status, 1);
  assert.match(stdout, /^failed {2}timer: .*\n {8}fix: systemctl enable --now bulkdozer-flush\.timer$/m);
});

test("a probe that the filter deferred ends in no inbox", async (t) => {
  const site = await createInstallation(t);
  site.edit("exim/transport.conf", "bulkdozer filter", "false");
  assert.equal((await site.doctor()).probe.state, "failed");
  await site.retry();
  assert.deepEqual(site.readInbox(), []);
});

test("a slow queue run fails doctor, and status warns of it", async (t) => {
  const site = await startExim(t, { settings: { from }, daemonFlags: ["-q30m"] });
  assertFails(parseFindings(await site.run("doctor", "--json")).queue, /every 30 min/, /-q1m/);
  const { status, stdout } = await site.run("status");
  assert.deepEqual([status, /^WARNING: Exim runs its queue every 30 min/.test(stdout)], [1, true]);
});

test("root leaves the claims directory to the store's owner", { skip: process.getuid() !== 0 }, async (t) => {
  const site = await createInstallation(t);
  chownSync(site.path("store.db-claims"), 0, 0);
  assertFails((await site.doctor()).store, /store\.db-claims does not belong/, /chown/);
  assert.notEqual((await site.run("status")).status, 0);
  execFileSync(site.path("bin/bulkdozer"), ["flush"]);
  assert.equal((await site.doctor()).store.state, "ok");
});
