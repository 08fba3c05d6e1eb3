// Relays with stores of their own, which share only memcached.
import assert from "node:assert/strict";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:net";
import { test } from "node:test";
import { collectDeliveredMails, makeAlert, makeMail, toSortedTexts } from "../../support/mail.js";
import { createSandbox, PROGRAM, waitUntil } from "../../support/sandbox.js";
import { findFreePort, startMemcached } from "../../support/servers.js";
import { startServe } from "../../support/smtp.js";

const createRelays = (t, count, settings) => Array.from({ length: count }, () => createSandbox(t, settings));
const listSent = (sandboxes) => sandboxes.flatMap((sandbox) => sandbox.sent());
const flushAll = (sandboxes) => Promise.all(sandboxes.map((sandbox) => sandbox.ok("flush", "--all")));

function shiftClock(sandbox, shift) {
  const preload = `const { now } = Date; Date.now = () => now() + ${shift};`;
  sandbox.env.NODE_OPTIONS = `--require ${sandbox.write("clock.cjs", preload)}`;
}

test("relays that race send one first mail between them, and each its own digest", async (t) => {
  const sandboxes = createRelays(t, 3, { memcached: (await startMemcached(t)).address });
  const servers = await Promise.all(sandboxes.map((sandbox) => startServe(sandbox)));
  const mails = Array.from({ length: 12 }, (_, n) => makeAlert(n));
  await Promise.all(mails.map((raw, n) => servers[n % 3].submit(raw)));
  assert.equal(listSent(sandboxes).length, 1);
  await flushAll(sandboxes);
  assert.equal(listSent(sandboxes).length, 4);
  assert.deepEqual(await collectDeliveredMails(listSent(sandboxes)), toSortedTexts(mails));
});

for (const shift of [-61_000, 61_000]) {
  test(`a clock that is ${shift / 1000} s off changes no decision`, async (t) => {
    const sandboxes = createRelays(t, 2, { memcached: (await startMemcached(t)).address, quiet: "50s" });
    shiftClock(sandboxes[1], shift);
    const state = (word) => makeMail({ subject: `${word}: disk on db1`, body: `State: ${word}` });
    const steps = [
      [0, "PROBLEM"],
      [1, "PROBLEM"],
      [1, "RECOVERY"],
      [0, "PROBLEM"],
    ];
    const actions = [];
    for (const [relay, word] of steps) {
      const { stderr } = await sandboxes[relay].filter(state(word), { env: { BULKDOZER_LOG: "stderr" } });
      actions.push(/action=\w+ reason=\S+/.exec(stderr)[0].replace(/\w+=/g, ""));
    }
    assert.deepEqual(actions, ["deliver first", "hold other-relay", "deliver first", "deliver state-change"]);
  });
}

test("a first mail that its relay could not send does not silence the others", async (t) => {
  const cache = await startMemcached(t);
  const [broken, working] = createRelays(t, 2, { memcached: cache.address });
  broken.write("refuse", "");
  await broken.filter(makeAlert(1));
  const hasClaim = async () => (await cache.items()).some(({ value }) => value.startsWith("claimed"));
  await waitUntil(async () => !(await hasClaim()), "the claim to expire");
  await working.filter(makeAlert(2));
  assert.equal(working.sent().length, 1);
});

test("losing one of two servers costs only the groups that it held, whatever the order of the list", async (t) => {
  const caches = [await startMemcached(t), await startMemcached(t, "::1")];
  const addresses = caches.map(({ address }) => address);
  const sandboxes = [addresses, addresses.toReversed()].map((list) => createSandbox(t, { memcached: `${list}` }));
  const servers = await Promise.all(sandboxes.map((sandbox) => startServe(sandbox)));
  const recipients = Array.from({ length: 24 }, (_, n) => `team${n}@example.com`);
  for (const recipient of recipients) await servers[0].submit(makeAlert(1), { recipients: [recipient] });
  const countEntries = async (cache) => (await cache.items()).filter(({ key }) => key.includes(":resource:")).length;
  const [lost, kept] = [await countEntries(caches[0]), await countEntries(caches[1])];
  assert.ok(lost > 0 && kept > 0 && lost + kept === recipients.length);
  await caches[0].stop();
  for (const recipient of recipients) await servers[1].submit(makeAlert(2), { recipients: [recipient] });
  assert.equal(sandboxes[1].sent().length, lost);
});

test("memcached holds hashes and numbers that expire, and counts exact copies among all relays", async (t) => {
  const cache = await startMemcached(t);
  const sandboxes = createRelays(t, 2, { memcached: cache.address, remember: "90d", log: "stderr" });
  await sandboxes[0].filter(makeAlert(1));
  assert.match((await sandboxes[1].filter(makeAlert(1))).stderr, /copies=2/);
  await sandboxes[0].filter(makeMail({ subject: "RECOVERY: disk on db1", body: "State: OK" }));
  const items = await cache.items();
  assert.deepEqual(
    new Set(items.map(({ key }) => key.split(":")[1])),
    new Set(["resource", "group", "check", "copies"]),
  );
  for (const { key, value, expires } of items) {
    assert.match(key, /^bulkdozer:\w+:[\da-f]+$/);
    assert.match(value, /^(?:sent |claimed )?[\da-f ,.-]+$/);
    assert.ok(expires > Date.now() / 1000);
  }
});

async function startFakeServer(t, onSocket) {
  const server = createServer((socket) => onSocket(socket.on("error", () => {}).resume()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

const FAULTS = {
  "is down": async () => `127.0.0.1:${await findFreePort()}`,
  async hangs(t) {
    const cache = await startMemcached(t);
    cache.process.kill("SIGSTOP");
    return cache.address;
  },
  "resets the connection": (t) => startFakeServer(t, (socket) => socket.on("data", () => socket.resetAndDestroy())),
  "is a mail server": (t) => startFakeServer(t, (socket) => socket.write("220 mx.example.com ESMTP\r\n")),
  "answers what the client cannot parse": (t) =>
    startFakeServer(t, (socket) => socket.on("data", () => socket.write("VALUE k 2 1\r\n{\r\nEND\r\n"))),
};

for (const [fault, setUp] of Object.entries(FAULTS)) {
  test(`when memcached ${fault}, the store decides alone`, async (t) => {
    const sandbox = createSandbox(t, { memcached: await setUp(t) });
    const mails = [makeAlert(1), makeAlert(2), makeAlert(3)];
    const { status, stdout, stderr } = await sandbox.filter(mails[0]);
    assert.deepEqual([status, stdout, stderr], [0, "", ""]);
    const { submit, stop } = await startServe(sandbox);
    for (const raw of mails.slice(1)) assert.deepEqual(await submit(raw), [250]);
    assert.equal((await stop()).status, 0);
    await sandbox.ok("flush", "--all");
    assert.equal(sandbox.sent().length, 2);
    assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
  });
}

test("the deadline for a hung memcached holds in a filter that gets its mail late, as on a busy machine", async (t) => {
  const sandbox = createSandbox(t, { memcached: await FAULTS.hangs(t) });
  const command = ["sh", "-c", '(sleep 2; cat) | timeout 60 "$0" "$@"', PROGRAM];
  assert.equal((await sandbox.filter(makeAlert(1), { command })).status, 0);
  assert.equal(sandbox.sent().length, 1);
});

test("serve outlives a memcached that hangs and is restarted, and uses it again", async (t) => {
  const cache = await startMemcached(t);
  const sandbox = createSandbox(t, { memcached: cache.address });
  const { submit } = await startServe(sandbox);
  await submit(makeAlert(1));
  cache.process.kill("SIGSTOP");
  assert.deepEqual(await submit(makeAlert(2)), [250]);
  await cache.stop();
  await cache.start();
  await waitUntil(async () => (await submit(makeAlert(3))) && (await cache.items()).length > 0, "a new entry");
  assert.equal(sandbox.sent().length, 1);
});

test("a relapse whose first send failed is not reported as recovered", async (t) => {
  const [first, second] = createRelays(t, 2, { memcached: (await startMemcached(t)).address });
  const mails = ["DOWN", "UP", "DOWN"].map((state) =>
    makeMail({ subject: `Host db1 is ${state}`, body: `State: ${state}` }),
  );
  for (const raw of mails.slice(0, 2)) await first.filter(raw);
  second.write("refuse", "");
  await second.filter(mails[2]);
  rmSync(second.path("refuse"));
  await second.ok("flush", "--all");
  assert.deepEqual(second.sent()[0].raw, mails[2]);
});
