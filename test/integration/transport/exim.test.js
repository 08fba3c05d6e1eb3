import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import { startExim } from "../../support/exim.js";
import { extractOriginals, isDigest, makeAlert } from "../../support/mail.js";
import { findProgram, NEWEST_EXIM } from "../../support/programs.js";
import { createSandbox, PROGRAM, ROOT, waitUntil } from "../../support/sandbox.js";
import { startMemcached, waitForListener } from "../../support/servers.js";
import { startMailServer } from "../../support/smtp.js";

const PROBLEMS = ["export", "billing", "search"];
const makeStorm = (length) => Array.from({ length }, (_, n) => makeAlert(n, PROBLEMS[n % PROBLEMS.length]));

/** Exim adds headers above those of the sender, and at most a Date below them. */
const stripAddedHeaders = (raw) =>
  raw
    .toString("latin1")
    .replace(/^.*?^(?=From: )/ms, "")
    .replace(/^Date: .*\n/m, "");
const sortAsSent = (raws) => raws.map(stripAddedHeaders).sort();
const collectOriginals = async (inbox) =>
  sortAsSent((await Promise.all(inbox.map(({ raw }) => extractOriginals(raw)))).flat());
const countDeliveries = (server, transport) =>
  server.readLog().match(new RegExp(`[=-]> .* T=${transport}`, "g"))?.length ?? 0;

async function flush(server) {
  const { status, stderr } = await server.run("flush", "--all");
  assert.equal(status, 0, stderr);
  await server.waitForEmptyQueue();
}

async function serve(server) {
  const child = server.start("serve", "--lmtp", server.path("lmtp.sock"));
  await waitForListener(server.path("lmtp.sock"));
  return child;
}

const RELEASES = { "the machine's": findProgram("exim4"), "the newest": NEWEST_EXIM };
const TRANSPORTS = { bulkdozer_pipe: async () => {}, bulkdozer_lmtp: serve };

for (const [transport, prepare] of Object.entries(TRANSPORTS)) {
  test(`a storm through ${transport} gives first mails at once, and every mail once after a flush`, async (t) => {
    const server = await startExim(t, { settings: { memcached: (await startMemcached(t)).address } });
    await prepare(server);
    const mails = makeStorm(24);
    for (const raw of mails) await server.send(raw);
    await server.waitForEmptyQueue();
    const subjects = server.readInbox().map(({ raw }) => /^Subject: (.*)/m.exec(raw)[1]);
    assert.deepEqual(subjects.sort(), PROBLEMS.map((problem) => `Job ${problem} failed`).sort());

    await flush(server);
    assert.equal(server.readInbox().filter(({ raw }) => isDigest(raw)).length, 1);
    assert.deepEqual(await collectOriginals(server.readInbox()), sortAsSent(mails));
    // Nothing that came back was filtered again.
    assert.equal(countDeliveries(server, "bulkdozer_"), mails.length);
    assert.equal(countDeliveries(server, transport), mails.length);

    const [, id] = / (\S+) => .* T=bulkdozer_/.exec(server.readLog());
    assert.match((await server.run("lookup", id)).stdout, /For ops@example\.com: (delivered|digested)/);
  });

  for (const [release, program] of Object.entries(RELEASES))
    testRelease(`${release} Exim, ${transport}`, program, prepare);
}

function testRelease(name, program, prepare) {
  test(`${name}: a storm from several hosts passes a smarthost that refuses the null sender`, async (t) => {
    const onMailFrom = ({ address }, _, done) => done(address ? null : new Error("no null sender"));
    const smarthost = await startMailServer(t, { onMailFrom });
    const server = await startExim(t, {
      program,
      smarthostPort: smarthost.port,
      settings: { from: "bulk@example.com" },
    });
    await prepare(server);
    const mails = Array.from({ length: 6 }, (_, n) => makeAlert(n, "export", { from: `app@web${n}.example.com` }));
    for (const [n, raw] of mails.entries()) await server.send(raw, { sender: `app@web${n}.example.com` });
    await server.waitForEmptyQueue();
    await flush(server);
    assert.deepEqual(
      smarthost.mails.map(({ raw }) => isDigest(raw)),
      [false, true],
    );
    assert.equal(smarthost.mails[1].sender, "bulk@example.com");
    assert.deepEqual(await collectOriginals(smarthost.mails), sortAsSent(mails));
    assert.match((await server.run("doctor")).stdout, /^ok +probe: /m);
    assert.equal(smarthost.mails.length, 2);
  });

  test(`${name}: odd envelopes arrive intact`, async (t) => {
    const server = await startExim(t, { program });
    await prepare(server);
    const envelopes = [
      { sender: "", recipient: "ops@example.com" },
      { sender: "app@example.com", recipient: '"a b"@example.com' },
      { sender: "app@example.com", recipient: '"a,b"@example.com' },
      { sender: "-f@example.com", recipient: "-x@example.com" },
      { sender: '"c d"@example.com', recipient: "Mixed+Case@example.com" },
      { sender: "a\\@b@example.com", recipient: '"a:b"@example.com' },
      { sender: "$HOME`id`@example.com", recipient: "it's$HOME@example.com" },
    ];
    for (const n of [1, 2]) {
      for (const { sender, recipient } of envelopes)
        await server.send(makeAlert(n), { sender, recipients: [recipient] });
      await server.waitForEmptyQueue();
    }
    const lines = (list) => list.map(({ sender, recipient }) => `${sender} to ${recipient}`).sort();
    assert.deepEqual(lines(server.readInbox()), lines(envelopes));
    await flush(server);
    assert.deepEqual(lines(server.readInbox()), lines([...envelopes, ...envelopes]));
  });
}

test("only opted-in recipients are filtered, and an unknown one is still refused", async (t) => {
  const server = await startExim(t);
  for (const n of [1, 2, 3]) await server.send(makeAlert(n), { recipients: ["ops@example.com", "ops@example.org"] });
  await server.waitForEmptyQueue();
  const recipients = server.readInbox().map(({ recipient }) => recipient);
  assert.deepEqual(recipients.sort(), ["ops@example.com", ...Array(3).fill("ops@example.org")]);
  await assert.rejects(server.send(makeAlert(4), { recipients: ["unknown@example.com"] }), /550/);
});

test("our output does not loop even when it comes back unmarked", async (t) => {
  const server = await startExim(t);
  // Exim ignores -oMr from a user that it does not trust. Here, where there is one user, the flag is dropped instead.
  server.write("unmarked", `#!/bin/sh\nshift 5\nexec ${server.path("sendmail")} -i "$@"\n`, 0o755);
  server.configure({ sendmail: server.path("unmarked") });
  await server.send(makeAlert(1));
  await server.waitForEmptyQueue();
  assert.match(server.readLog(), / <= app@example\.com U=\S+ P=local /);
  assert.equal(server.readInbox().length, 1);
  assert.equal(countDeliveries(server, "bulkdozer_"), 1);
});

test("a mistyped setting holds up no mail, and only an unknown way to send defers it", async (t) => {
  const server = await startExim(t, { settings: { quiet: "soon" } });
  const mails = [makeAlert(1), makeAlert(1, "backup")];
  await server.send(mails[0]);
  await server.waitForEmptyQueue();
  assert.equal(server.readInbox().length, 1);
  server.configure({ relay: "mail.example.com" });
  await server.send(mails[1]);
  await server.waitForLog(/T=bulkdozer_pipe defer/);
  assert.match(server.readLog(), /output: bulkdozer: no way to send is known: relay in /);
  server.configure({});
  await server.retry();
  assert.deepEqual(await collectOriginals(server.readInbox()), sortAsSent(mails));
});

test("mail that an alias forwards to an opted-in address is filtered, and each target gets it once", async (t) => {
  const server = await startExim(t);
  server.write("aliases", "root: ops@example.com, audit@example.org\n");
  for (const n of [1, 2, 3]) await server.send(makeAlert(n), { recipients: ["root@mx.example.org"] });
  await server.waitForEmptyQueue();
  const recipients = server.readLog().match(/(?<=[=-]> )\w+(?= .* T=maildir)/g);
  assert.deepEqual(recipients.sort(), ["audit", "audit", "audit", "ops"]);
});

test("re-injection adds no Resent- header", async (t) => {
  const server = await startExim(t);
  await server.send(makeAlert(1, "export", { headers: ["Resent-To: ops@example.com"] }));
  await server.waitForEmptyQueue();
  assert.deepEqual(String(server.readInbox()[0].raw).match(/^Resent-\w+/gm), ["Resent-To"]);
});

test("a filter that is killed defers, and past the time limit the mail goes round it", async (t) => {
  const server = await startExim(t, { macros: "BULKDOZER_FAIL_OPEN = 0" });
  server.write("bin/bulkdozer", "#!/bin/sh\nkill -KILL $$\n", 0o755);
  const mails = [makeAlert(1)];
  await server.send(mails[0]);
  await server.waitForLog(/T=bulkdozer_pipe defer/);
  await server.retry();
  assert.deepEqual(await collectOriginals(server.readInbox()), sortAsSent(mails));
});

test("mail goes round the filter when it is too large to come back, or the program is gone", async (t) => {
  const server = await startExim(t, { macros: "BULKDOZER_LARGEST = 2K" });
  await server.send(makeAlert(1, "export", { body: "a long report\n".repeat(200) }));
  await server.waitForEmptyQueue();
  rmSync(server.path("bin/bulkdozer"));
  await server.send(makeAlert(2));
  await server.waitForEmptyQueue();
  assert.deepEqual([server.readInbox().length, countDeliveries(server, "bulkdozer_")], [2, 0]);
});

test("every mail arrives when the server is killed in mid-storm", async (t) => {
  const server = await startExim(t);
  const resident = await serve(server);
  const mails = makeStorm(30);
  for (const raw of mails.slice(0, 10)) await server.send(raw);
  await waitUntil(() => countDeliveries(server, "bulkdozer_lmtp") >= 3, "deliveries by LMTP");
  const during = Promise.all(mails.slice(10, 20).map((raw) => server.send(raw)));
  await server.send(mails[20]);
  resident.kill("SIGKILL");
  await Promise.all([during, resident.done]);
  assert.ok(existsSync(server.path("lmtp.sock")), "the crash leaves a stale socket");
  for (const raw of mails.slice(21)) await server.send(raw);
  await server.waitForLog(/T=bulkdozer_lmtp defer/);
  await server.retry();
  await flush(server);

  assert.ok(countDeliveries(server, "bulkdozer_pipe") >= 9);
  // A first mail that was on its way out at the kill may arrive twice.
  const arrived = await collectOriginals(server.readInbox());
  assert.deepEqual([...new Set(arrived)], sortAsSent(mails));
  assert.ok(arrived.length <= mails.length + PROBLEMS.length);
});

test("systemd has nothing to say against the units", (t) => {
  const sandbox = createSandbox(t);
  const names = readdirSync(`${ROOT}/systemd`).filter((name) => /\.(service|timer)$/.test(name));
  assert.equal(names.length, 3);
  // The units stand alone, with the built program in place of an installed one.
  const installed = (name) =>
    readFileSync(`${ROOT}/systemd/${name}`, "utf8").replace(
      "ExecStart=bulkdozer ",
      `ExecStart=${sandbox.path("program")} `,
    );
  const units = names.map((name) => sandbox.write(`units/${name}`, installed(name)));
  for (const name of ["sysinit", "basic"]) sandbox.write(`units/${name}.target`, "[Unit]\n");
  symlinkSync(PROGRAM, sandbox.path("program"));
  // The system's manager insists on this directory, which a user cannot make on a machine without systemd.
  const args = ["verify", "--man=no", existsSync("/run/systemd") ? "--system" : "--user", ...units];
  const env = { ...sandbox.env, SYSTEMD_UNIT_PATH: sandbox.path("units"), XDG_RUNTIME_DIR: sandbox.directory };
  const verify = () => {
    const { status, stdout, stderr } = spawnSync(findProgram("systemd-analyze"), args, { env, encoding: "utf8" });
    return { status, output: stdout + stderr };
  };
  assert.deepEqual(verify(), { status: 0, output: "" });
  rmSync(sandbox.path("program"));
  assert.match(verify().output, /program is not executable/);
});
