import assert from "node:assert/strict";
import { hostname } from "node:os";
import { test } from "node:test";
import { getMailName } from "../../../src/config/load.ts";
import { collectDeliveredMails, makeAlert, toSortedTexts } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { createCertificate, findFreePort } from "../../support/servers.js";
import { startMailServer, startServe } from "../../support/smtp.js";

const LOGIN = ["relay@example.com", "Kq7 p@ss/%:üZx9"];
const formatUrl = ({ port }, login = LOGIN, scheme = "smtp") =>
  `${scheme}://${login.map(encodeURIComponent).join(":")}@127.0.0.1:${port}`;

test("a relay gets each envelope and mail as they came", async (t) => {
  const server = await startMailServer(t);
  const sandbox = createSandbox(t, { relay: `smtp://127.0.0.1:${server.port}` });
  const raw = Buffer.concat([makeAlert(1), Buffer.from(`.\n..\n\xff\xfe\n${"x".repeat(5000)}\n\n`, "latin1")]);
  const envelopes = [
    { sender: "", recipient: "Ops+Tag@example.com" },
    { sender: "App=x@example.com", recipient: '"a,b"@example.com' },
    { sender: "äpp@example.com", recipient: "-öps@example.com" },
  ];
  for (const envelope of envelopes) assert.equal((await sandbox.filter(raw, envelope)).status, 0);
  assert.deepEqual(
    server.mails.map((taken) => [taken.sender, taken.recipients, taken.raw]),
    envelopes.map(({ sender, recipient }) => [sender, [recipient], raw]),
  );
});

for (const scheme of ["smtp", "smtps"]) {
  test(`${scheme}: first mails and digests go with a login, under verified TLS`, async (t) => {
    const sandbox = createSandbox(t);
    const tls = createCertificate(sandbox.directory, "relay");
    const server = await startMailServer(t, { tls, login: LOGIN, secure: scheme === "smtps" });
    Object.assign(sandbox.env, { BULKDOZER_RELAY: formatUrl(server, LOGIN, scheme), NODE_EXTRA_CA_CERTS: tls.cert });
    const mails = [makeAlert(1), makeAlert(2), makeAlert(3)];
    for (const raw of mails) await sandbox.filter(raw);
    await sandbox.ok("flush", "--all");
    assert.deepEqual(
      server.mails.map(({ secure, user }) => [secure, user]),
      Array(2).fill([true, LOGIN[0]]),
    );
    assert.deepEqual(await collectDeliveredMails(server.mails), toSortedTexts(mails));
  });
}

test("a relay that cannot be trusted sees no login, no error shows the password, and the mail is kept", async (t) => {
  const sandbox = createSandbox(t, { log: "stderr" });
  const [tls, untrusted] = [
    createCertificate(sandbox.directory, "relay"),
    createCertificate(sandbox.directory, "untrusted"),
  ];
  const misnamed = createCertificate(sandbox.directory, "misnamed", "127.0.0.2");
  const good = await startMailServer(t, { tls, login: LOGIN });
  const bad = await Promise.all(
    [untrusted, misnamed, undefined].map((own) => startMailServer(t, { tls: own, login: LOGIN })),
  );
  const withRelay = (relay, authority = tls) => ({
    env: { BULKDOZER_RELAY: relay, NODE_EXTRA_CA_CERTS: authority.cert },
  });
  const raw = makeAlert(1);
  assert.equal((await sandbox.filter(raw, withRelay(formatUrl(bad[0])))).status, 0);
  for (const [options, cause] of [
    [withRelay(formatUrl(bad[0])), /self-signed/],
    [withRelay(formatUrl(bad[1]), misnamed), /does not match/],
    [withRelay(`${formatUrl(bad[2])}?tls=off`), /STARTTLS/],
    [withRelay(formatUrl(good, [LOGIN[0], "Kq7Zx9"])), /Invalid login/],
    [withRelay(`smtp://127.0.0.1:${good.port}/Kq7@127.0.0.1:${good.port}`), /percent-encode/],
  ]) {
    const { status, stdout, stderr } = await sandbox.run(["flush", "--all"], options);
    assert.equal(status, 1);
    assert.match(stderr, cause);
    assert.doesNotMatch(stdout + stderr, /Kq7|Zx9/);
  }
  assert.deepEqual(
    bad.flatMap(({ logins, mails }) => [...logins, ...mails]),
    [],
  );
  assert.equal((await sandbox.run(["flush", "--all"], withRelay(formatUrl(good)))).status, 0);
  assert.deepEqual(await collectDeliveredMails(good.mails), toSortedTexts([raw]));
});

test("serve keeps its connection, opens another when the relay hangs up, and keeps a mail that is refused", async (t) => {
  let [connections, refusing] = [0, false];
  const server = await startMailServer(t, {
    onConnect: (_, done) => done(void connections++),
    onRcptTo: (_, __, done) => done(refusing ? new Error("no such user") : null),
  });
  const sandbox = createSandbox(t, { relay: `smtp://127.0.0.1:${server.port}` });
  const { submit } = await startServe(sandbox);
  const mails = ["export", "backup", "billing", "search"].map((problem) => makeAlert(1, problem));
  for (const raw of mails.slice(0, 2)) await submit(raw);
  assert.equal(connections, 1);
  await server.hangUp();
  await submit(mails[2]);
  assert.equal(server.mails.length, 3);
  refusing = true;
  assert.deepEqual(await submit(mails[3]), [250]);
  assert.match((await sandbox.run(["status"])).stdout, /refused permanently.*550 no such user/);
  refusing = false;
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(server.mails), toSortedTexts(mails));
});

test("a relay that leads back to serve is a loop, which sends nothing round and loses nothing", async (t) => {
  const address = await findFreePort();
  const sandbox = createSandbox(t);
  const { submit, stop } = await startServe(sandbox, {
    address,
    env: { BULKDOZER_RELAY: `smtp://127.0.0.1:${address}` },
  });
  const raw = makeAlert(1);
  assert.deepEqual(await submit(raw), [250]);
  assert.match((await stop()).stderr, /event=send-failed .*451 mail loop/);
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts([raw]));
});

test("a connection carries ten mails at most, and greets with the machine's name", async (t) => {
  const sessions = [];
  const server = await startMailServer(t, { onMailFrom: (_, session, done) => done(void sessions.push(session)) });
  const { submit } = await startServe(createSandbox(t, { relay: `smtp://127.0.0.1:${server.port}` }));
  for (let n = 0; n < 12; n++) await submit(makeAlert(1), { recipients: [`user${n}@example.com`] });
  assert.deepEqual(
    Array.from(Map.groupBy(sessions, ({ id }) => id).values(), ({ length }) => length),
    [10, 2],
  );
  assert.ok([hostname(), getMailName()].some((name) => name.toLowerCase() === sessions[0].hostNameAppearsAs));
  assert.match(
    String(server.mails[0].raw),
    /^Received: from client\.test \(\[127\.0\.0\.1\]\)\n\tby \S+ \(Bulkdozer\) with ESMTP id /,
  );
});

test("a sender on a host without a name leaves under the machine's name", async (t) => {
  const server = await startMailServer(t);
  await createSandbox(t, { relay: `smtp://127.0.0.1:${server.port}` }).filter(makeAlert(1), { sender: "root@(none)" });
  assert.equal(server.mails[0].sender, `root@${getMailName()}`);
});
