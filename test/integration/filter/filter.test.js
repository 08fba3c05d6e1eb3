import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { withPreload, withShell } from "../../support/launch.js";
import { collectDeliveredMails, makeAlert, makeMail, toSortedTexts } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { startMemcached, startPostgres } from "../../support/servers.js";

const SETUPS = {
  SQLite: async () => ({}),
  "SQLite and memcached": async (t) => ({ memcached: (await startMemcached(t)).address }),
  PostgreSQL: async (t) => ({ database: (await startPostgres(t)).database() }),
};

for (const [name, setUp] of Object.entries(SETUPS)) {
  test(`20 parallel filters on a new problem deliver one first mail, on ${name}`, async (t) => {
    const sandbox = createSandbox(t, await setUp(t));
    const mails = Array.from({ length: 20 }, (_, n) => makeAlert(n));
    for (const { status, stdout, stderr } of await Promise.all(mails.map((raw) => sandbox.filter(raw)))) {
      assert.deepEqual({ status, stdout, stderr }, { status: 0, stdout: "", stderr: "" });
    }
    assert.equal(sandbox.sent().length, 1);
    await sandbox.ok("flush", "--all");
    assert.equal(sandbox.sent().length, 2);
    assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
  });
}

test("a first mail goes out byte for byte, with its envelope as arguments", async (t) => {
  const [sandbox, raw] = [createSandbox(t), makeMail({ body: ".\nFrom here\n>From there\r\nend" })];
  assert.equal((await sandbox.filter(raw)).status, 0);
  const args = ["-i", "-oep", "-bnq", "-oMr", "bulkdozer", "-f", "app@example.com", "--", "ops@example.com"];
  assert.deepEqual(sandbox.sent(), [{ args, sender: "app@example.com", recipient: "ops@example.com", raw }]);
});

const withSpawnHook = (sandbox, code) =>
  withPreload(sandbox.write("hook.cjs", `require("node:child_process").spawn = () => ${code};`));
const SILENT_CHILD = "new (require('node:events'))()";
const DEFERRALS = {
  "an invalid relay": [() => ({ env: { BULKDOZER_RELAY: "soon" } }), /no way to send.*relay.*"soon"/],
  "a mistyped flag": [() => withShell('exec "$@" --sendr x'), /--sendr/],
  "a flag without its value": [() => withShell('exec "$@" --id'), /--id/],
  "a flag of the whole program": [() => withShell('exec "$@" --version'), /--version/],
  "two recipients": [() => withShell('exec "$@" a@example.com b@example.com'), /too many/],
  "no recipient": [() => ({ recipient: "" }), /no recipient/],
  "a batch of recipients": [() => ({ recipient: "@example.com" }), /batch_max/],
  "a line break in an address": [() => ({ sender: "a@example.com\nBcc: b@example.com" }), /line break/],
  "an uncaught error": [
    (sandbox) => withSpawnHook(sandbox, `(setImmediate(() => { throw new Error("one\\ntwo"); }), ${SILENT_CHILD})`),
    /one two/,
  ],
  "a callback that never comes": [
    (sandbox) => ({
      ...withSpawnHook(sandbox, `(setTimeout = () => {}, ${SILENT_CHILD})`),
      env: { BULKDOZER_DATABASE: "/dev/null/x" },
    }),
    /stopped before/,
  ],
};

for (const [name, [createOptions, cause]] of Object.entries(DEFERRALS)) {
  test(`${name} gives exit 75 and one line`, async (t) => {
    const sandbox = createSandbox(t);
    const { status, stdout, stderr } = await sandbox.filter(makeAlert(1), createOptions(sandbox));
    assert.deepEqual({ status, stdout, sent: sandbox.sent() }, { status: 75, stdout: "", sent: [] });
    assert.match(stderr, /^bulkdozer: .*\n$/);
    assert.match(stderr, cause);
  });
}

test("unparsable, empty, 8-bit and NUL mail arrives intact, each time it is sent", async (t) => {
  const sandbox = createSandbox(t);
  const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  const kinds = [
    Buffer.alloc(0),
    everyByte,
    Buffer.from("no headers at all"),
    Buffer.concat([makeMail({ subject: "a\0b", id: "c\0d@example.com" }), everyByte]),
    Buffer.from("Subject: caf\xe9\r\nContent-Type: multipart/mixed; boundary=x\r\n\r\n--x\r\n\xff\xfe", "latin1"),
  ];
  const mails = kinds.flatMap((raw) => [raw, raw, raw]);
  for (const raw of mails) assert.equal((await sandbox.filter(raw)).status, 0);
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
});

test("odd envelopes reach sendmail as they are, for a first mail and its digest", async (t) => {
  const sandbox = createSandbox(t, { from: "bulk@example.com" });
  const envelopes = [
    { sender: "", recipient: "-x@example.com" },
    { sender: '"a b"@example.com', recipient: "a b@example.com", quoted: '"a b"@example.com' },
    { sender: "-oQ@example.com", recipient: "a,b@example.com", quoted: '"a,b"@example.com' },
    { sender: "$(id)`id`@example.com", recipient: "Zoë+Tag@example.com" },
  ];
  for (const { sender, recipient } of envelopes) {
    for (const n of [1, 2, 3]) assert.equal((await sandbox.filter(makeAlert(n), { sender, recipient })).status, 0);
  }
  await sandbox.ok("flush", "--all");
  const expected = envelopes.map(({ sender, recipient, quoted }) => ["-f", sender || "<>", "--", quoted ?? recipient]);
  const actual = sandbox.sent().map(({ args }) => args.slice(-4));
  assert.deepEqual(actual.slice(0, 4), expected);
  assert.deepEqual(actual.slice(4).sort(), expected.map((args) => args.with(1, "bulk@example.com")).sort());
});

test("an address that looks like a flag is still an address", async (t) => {
  const sandbox = createSandbox(t);
  const addresses = ["-V@example.com", "-h@example.com", "--version", "--help"];
  for (const address of addresses) {
    const { status, stdout } = await sandbox.run(["filter", "-f", address, "--", address], { input: makeAlert(1) });
    assert.deepEqual({ status, stdout }, { status: 0, stdout: "" });
  }
  assert.deepEqual(
    sandbox.sent().map(({ sender, recipient }) => [sender, recipient]),
    addresses.map((address) => [address, address]),
  );
});

test("our own output is deferred for the same recipient, and passed on for another", async (t) => {
  const sandbox = createSandbox(t);
  for (const n of [1, 2, 3]) await sandbox.filter(makeAlert(n));
  await sandbox.ok("flush", "--all");
  const returned = sandbox.sent().map(({ raw }) => Buffer.concat([Buffer.from("Received: by example.com\n"), raw]));
  const results = [await sandbox.filter(makeAlert(4), { env: { RECEIVED_PROTOCOL: "bulkdozer" } })];
  for (const raw of returned) results.push(await sandbox.filter(raw));
  assert.deepEqual(
    results.map(({ status, stderr }) => [status, /mail loop/.test(stderr)]),
    Array(3).fill([75, true]),
  );
  for (const raw of returned) await sandbox.filter(raw, { recipient: "boss@example.com" });
  assert.deepEqual(
    toSortedTexts(
      sandbox
        .sent()
        .map(({ raw }) => raw)
        .slice(2),
    ),
    toSortedTexts(returned),
  );
});

test("with no settings the store is in the user's state directory, and private", async (t) => {
  const sandbox = createSandbox(t);
  delete sandbox.env.BULKDOZER_DATABASE;
  await sandbox.filter(makeAlert(1), withShell('umask 0; exec "$@"'));
  await sandbox.filter(makeAlert(1), withShell('umask 0; exec "$@"', { XDG_STATE_HOME: sandbox.path("state") }));
  for (const directory of [sandbox.path(".local/state/bulkdozer"), sandbox.path("state/bulkdozer")]) {
    const names = readdirSync(directory, { recursive: true });
    assert.ok(names.includes("store.db"));
    for (const name of ["", ...names]) assert.equal(statSync(join(directory, name)).mode & 0o077, 0, name);
  }
});

test("one recipient never gets another's mail, even under one queue id", async (t) => {
  const sandbox = createSandbox(t);
  const shared = makeAlert(0);
  const own = (recipient) => [1, 2].map((n) => makeAlert(n, "export", { to: recipient }));
  const given = Object.fromEntries(["a@example.com", "b@example.com"].map((to) => [to, [shared, ...own(to)]]));
  for (const n of [0, 1, 2]) {
    for (const [recipient, mails] of Object.entries(given)) await sandbox.filter(mails[n], { recipient, id: `Q${n}` });
  }
  await sandbox.ok("flush", "--all");
  for (const [recipient, mails] of Object.entries(given)) {
    const sent = sandbox.sent().filter((one) => one.recipient === recipient);
    assert.deepEqual([sent.length, await collectDeliveredMails(sent)], [2, toSortedTexts(mails)]);
  }
});
