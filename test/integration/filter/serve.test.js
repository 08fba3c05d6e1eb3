import assert from "node:assert/strict";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { test } from "node:test";
import { startListener } from "../../../src/transport/listener.ts";
import {
  collectDeliveredMails,
  isDigest,
  makeAlert,
  makeMail,
  stripTraceHeader,
  toSortedTexts,
} from "../../support/mail.js";
import { createSandbox, waitUntil } from "../../support/sandbox.js";
import { findFreePort } from "../../support/servers.js";
import { applyDotStuffing, connectClient, startServe } from "../../support/smtp.js";

const WAYS = {
  LMTP: (sandbox) => startServe(sandbox, { address: sandbox.path("lmtp.sock") }),
  SMTP: (sandbox) => startServe(sandbox),
};
const addQueueId = (raw, id) => Buffer.from(String(raw).replace("\n\n", `\nX-Bulkdozer-Id: ${id}\n\n`));

for (const [way, start] of Object.entries(WAYS)) {
  test(`${way}: a first mail is passed on byte for byte, and the server sends its repeats when they are due`, async (t) => {
    const sandbox = createSandbox(t, { max_wait: "1s" });
    const { submit } = await start(sandbox);
    const odd = Buffer.from(`.\n..\n.dot\nFrom here\nbare\rreturn \xff\0\n${"x".repeat(5000)}\n\n`, "latin1");
    const mails = [1, 2, 3].map((n) => Buffer.concat([makeAlert(n), odd]));
    const envelope = { sender: "", recipients: ["Ops+x@xn--bcher-kva.test"] };
    assert.deepEqual(await submit(mails[0], envelope), [250]);
    const [{ sender, recipient, raw: sentRaw }] = sandbox.sent();
    const raw = stripTraceHeader(sentRaw);
    assert.deepEqual([sender, recipient, raw], ["<>", envelope.recipients[0], mails[0]]);
    await Promise.all(mails.slice(1).map((repeat) => submit(repeat, envelope)));
    await waitUntil(async () => (await collectDeliveredMails(sandbox.sent())).length === 3, "the repeats");
    assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
  });

  test(`${way}: SIGTERM finishes the mail in hand, and defers one that is still arriving`, async (t) => {
    const sandbox = createSandbox(t);
    const gated = `#!/bin/sh\ntouch entered\nuntil [ -e gate ] || [ ! -e entered ]; do sleep 0.05; done\nexec ${sandbox.path("sendmail")} "$@"\n`;
    sandbox.env.BULKDOZER_SENDMAIL = sandbox.path("gated");
    writeFileSync(sandbox.path("gated"), gated.replace("\n", `\ncd ${sandbox.directory}\n`), { mode: 0o755 });
    const { address, submit, stop } = await start(sandbox);
    const [idle, late] = [await connectClient(address), await connectClient(address)];
    await late.begin();
    const inHand = submit(makeAlert(1));
    await waitUntil(() => existsSync(sandbox.path("entered")), "the send");
    const stopped = stop();
    await waitUntil(() => connectClient(address).then(({ socket }) => !socket.destroy(), Boolean), "the door to close");
    late.socket.write(applyDotStuffing(makeAlert(1, "backup")));
    assert.match(await late.reply(), /^451 shutting down/);
    sandbox.write("gate", "");
    assert.deepEqual(await inHand, [250]);
    assert.match(await idle.reply(), /^421/);
    assert.equal((await stopped).status, 0);
    await sandbox.ok("flush", "--all");
    assert.equal(sandbox.sent().length, 1);
  });

  test(`${way}: a mail that is cut off or too large is not taken, and the next is`, async (t) => {
    const sandbox = createSandbox(t);
    const { address, submit } = await start(sandbox);
    const cut = await connectClient(address);
    await cut.begin();
    cut.socket.end(applyDotStuffing(makeAlert(1)).subarray(0, -3));
    await cut.reply();
    const client = await connectClient(address);
    await client.begin();
    client.socket.write(Buffer.alloc(64.1e6, `${"x".repeat(98)}\r\n`));
    assert.match(await client.say("."), way === "LMTP" ? /^451 .*64 MB/ : /^552 .*64 MB/);
    const next = makeAlert(2);
    assert.deepEqual(await submit(next), [250]);
    await sandbox.ok("flush", "--all");
    assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts([next]));
  });
}

test("LMTP answers each RCPT, one that is repeated or differs only in case too", async (t) => {
  const sandbox = createSandbox(t);
  const client = await connectClient((await WAYS.LMTP(sandbox)).address);
  await client.begin({ recipients: ["ops@example.com", "Ops@example.com", "dev@example.com", "ops@example.com"] });
  client.socket.write(`${applyDotStuffing(makeAlert(1))}QUIT\r\n`);
  const codes = [];
  for (let reply = await client.reply(); reply; reply = await client.reply()) codes.push(reply.slice(0, 3));
  assert.deepEqual(codes, ["250", "250", "250", "250", "221"]);
  await sandbox.ok("flush", "--all");
  assert.deepEqual(
    sandbox
      .sent()
      .map(({ recipient }) => recipient)
      .sort(),
    ["Ops@example.com", "dev@example.com", "ops@example.com"],
  );
});

test("our own output is deferred as a loop for its recipient, and passes for another", async (t) => {
  const sandbox = createSandbox(t);
  const [lmtp, smtp] = [await WAYS.LMTP(sandbox), await WAYS.SMTP(sandbox)];
  for (const n of [1, 2, 3]) await lmtp.submit(makeAlert(n));
  await sandbox.ok("flush", "--all");
  const output = sandbox.sent().map(({ raw }) => Buffer.concat([Buffer.from("Received: by mx.example.com\n"), raw]));
  assert.deepEqual(output.map(isDigest), [false, true]);
  const envelope = { recipients: ["dev@example.com", "ops@example.com"] };
  for (const raw of output) assert.deepEqual(await lmtp.submit(raw, envelope), [250, 451]);
  assert.deepEqual(
    sandbox
      .sent()
      .slice(2)
      .map(({ recipient }) => recipient),
    ["dev@example.com", "dev@example.com"],
  );
  assert.deepEqual(await smtp.submit(output[0], { recipients: ["qa@example.com", "ops@example.com"] }), [451]);
  assert.match((await smtp.stop()).stderr, /action=defer reason=loop/);
});

test("only LMTP's last header is a queue id, by which a retry counts once", async (t) => {
  const sandbox = createSandbox(t);
  const [lmtp, smtp] = [await WAYS.LMTP(sandbox), await WAYS.SMTP(sandbox)];
  const first = makeAlert(1);
  for (const _ of ["attempt", "retry"])
    assert.deepEqual(await lmtp.submit(addQueueId(first, "1vAAAA-000001-AA")), [250]);
  const written = [
    makeMail({ subject: "One", headers: ["X-Bulkdozer-Id: mine", "X-Other: 1"] }),
    addQueueId(makeAlert(1, "backup"), "mine"),
  ];
  await lmtp.submit(written[0]);
  await smtp.submit(written[1]);
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts([first, ...written]));
  assert.equal((await sandbox.json("lookup", "1vAAAA-000001-AA"))[0].outcomes.length, 1);
  assert.equal((await sandbox.run(["lookup", "mine"])).status, 1);
});

test("the socket is private, is taken over after a crash but not while in use, and goes at the end", async (t) => {
  const sandbox = createSandbox(t);
  const first = await WAYS.LMTP(sandbox);
  assert.equal(statSync(first.address).mode & 0o777, 0o660);
  for (const [path, cause] of [
    [first.address, /in use/],
    [sandbox.write("file", "kept"), /is not a socket/],
  ]) {
    const { status, stderr } = await sandbox.run(["serve", "--lmtp", path]);
    assert.equal(status, 1);
    assert.match(stderr, cause);
  }
  assert.equal(readFileSync(sandbox.path("file"), "utf8"), "kept");
  first.child.kill("SIGKILL");
  await first.child.done;
  const second = await WAYS.LMTP(sandbox);
  assert.deepEqual(await second.submit(makeAlert(1)), [250]);
  await second.stop();
  assert.equal(existsSync(first.address), false);
});

test("SMTP takes mail from loopback and the listed networks only", async (t) => {
  // No test may leave loopback, so each connection from 127.0.0.N is shown to the server as one from `peers[N]`.
  const peers = { 2: "192.0.2.7", 3: "::ffff:192.0.2.7", 4: "2001:db8::7", 5: "192.0.3.7", 6: "2001:db9::7", 7: "" };
  const preload = `const { prototype } = require("node:net").Socket, own = prototype._getpeername;
    prototype._getpeername = function () {
      const peer = own.call(this);
      return { ...peer, address: ${JSON.stringify(peers)}[peer.address?.slice(8)] ?? peer.address };
    };`;
  const sandbox = createSandbox(t);
  sandbox.env.NODE_OPTIONS = `--require ${sandbox.write("peers.cjs", preload)}`;
  async function collectGreetings(env) {
    const { address } = await startServe(sandbox, { env });
    const clients = await Promise.all(
      [1, 2, 3, 4, 5, 6, 7].map((n) => connectClient(address, { localAddress: `127.0.0.${n}` })),
    );
    assert.equal(await clients[4].reply(), undefined);
    return clients.map(({ greeting }) => Number.parseInt(greeting, 10));
  }
  assert.deepEqual(await collectGreetings({}), [220, 554, 554, 554, 554, 554, 554]);
  assert.deepEqual(
    await collectGreetings({ BULKDOZER_NETWORKS: "192.0.2.0/24, 2001:db8::/32" }),
    [220, 220, 220, 220, 554, 554, 554],
  );
});

test("connections and recipients are limited, and clients that vanish do no harm", async (t) => {
  const { address, submit } = await startServe(createSandbox(t));
  const clients = [];
  await waitUntil(async () => {
    while (clients.length < 500) {
      const client = await connectClient(address);
      if (!client.greeting.startsWith("220")) return false;
      clients.push(client);
    }
    return true;
  });
  assert.match((await connectClient(address)).greeting, /^421 .*Too many/);
  const recipients = Array.from({ length: 1001 }, (_, n) => `r${n}@example.com`);
  await assert.rejects(clients[0].begin({ recipients }), /r1000@example\.com>: 452/);
  await clients[1].begin();
  for (const { socket } of clients) socket.resetAndDestroy();
  for (let count = 0; count < 20; count++) {
    const socket = connect(address, "127.0.0.1", () => socket.resetAndDestroy());
  }
  assert.deepEqual(await waitUntil(() => submit(makeAlert(1)).catch(() => false), "a free connection"), [250]);
});

test("an idle client is sent away", async (t) => {
  const port = await findFreePort();
  const listener = await startListener({ host: "127.0.0.1", port }, [], () => async () => {}, 200);
  t.after(listener.close);
  assert.match(await (await connectClient(port)).reply(), /^421 Timeout/);
});
