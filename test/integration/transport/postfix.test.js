import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { extractOriginals, isDigest, makeAlert } from "../../support/mail.js";
import { startPostfix } from "../../support/postfix.js";
import { waitUntil } from "../../support/sandbox.js";
import { waitForListener } from "../../support/servers.js";

const listOrders = async (inbox) =>
  (await Promise.all(inbox.map(({ raw }) => extractOriginals(raw))))
    .flat()
    .map((raw) => Number(/process order (\d+)/.exec(raw)[1]))
    .sort((a, b) => a - b);

async function startServe(server) {
  const child = server.start("serve", "--lmtp", server.path("filter/lmtp.sock"));
  await waitForListener(server.path("filter/lmtp.sock"));
  return child;
}

async function flushAll(server) {
  const { status, stderr } = await server.start("flush", "--all").done;
  assert.equal(status, 0, stderr);
  await server.waitForEmptyQueue();
}

describe("Postfix", { skip: process.getuid() !== 0 && "Postfix runs only as root" }, () => {
  for (const mode of ["pipe", "lmtp"]) {
    test(`by ${mode}, SMTP and local mail to an opted-in recipient is filtered once, and other mail is not`, async (t) => {
      const server = await startPostfix(t, mode);
      if (mode === "lmtp") await startServe(server);
      for (const n of [1, 2]) await server.send(makeAlert(n));
      for (const n of [3, 4]) server.submitLocally(makeAlert(n), "ops");
      for (const n of [5, 6]) await server.send(makeAlert(n), "dev@example.com");
      await server.waitForEmptyQueue();
      assert.deepEqual(
        server
          .readInbox()
          .map(({ recipient }) => recipient)
          .sort(),
        ["dev@example.com", "dev@example.com", "ops@example.com"],
      );
      await flushAll(server);
      assert.equal(server.readInbox().filter(({ raw }) => isDigest(raw)).length, 1);
      assert.deepEqual(await listOrders(server.readInbox()), [1, 2, 3, 4, 5, 6]);
      assert.ok(server.readInbox().every(({ raw }) => !/^(?:To|X-Original-To): .*\.invalid/m.test(raw)));

      await server.start("flush").done;
      const { status, stdout } = await server.runAsRoot("doctor");
      assert.equal(status, 0, stdout);
      assert.match(stdout, /is Postfix \d.*^ok +route: .*^ok +probe: .*^ok +relay: /ms);
      assert.equal(server.readInbox().length, 4);
    });
  }

  test("a killed filter defers the mail", async (t) => {
    const server = await startPostfix(t, "pipe");
    const program = readFileSync(server.path("bin/bulkdozer"));
    server.write("bin/bulkdozer", "#!/bin/sh\nkill -KILL $$\n", 0o755);
    await server.send(makeAlert(1));
    await waitUntil(() => /status=deferred/.test(server.readLog()), "a deferral");
    server.write("bin/bulkdozer", program, 0o755);
    await server.waitForEmptyQueue({ retry: true });
    assert.deepEqual(await listOrders(server.readInbox()), [1]);
  });

  test("every mail arrives when serve is killed in a storm", async (t) => {
    const server = await startPostfix(t, "lmtp");
    const resident = await startServe(server);
    const orders = Array.from({ length: 40 }, (_, n) => n);
    for (const n of orders) {
      await server.send(makeAlert(n));
      if (n === 5) resident.kill("SIGKILL");
    }
    await waitUntil(() => /status=deferred/.test(server.readLog()), "a deferral");
    await startServe(server);
    await server.waitForEmptyQueue({ retry: true });
    await flushAll(server);
    assert.deepEqual([...new Set(await listOrders(server.readInbox()))], orders);
    assert.doesNotMatch(server.readLog(), /status=bounced| postfix\/\w+\[\d+\]: fatal:/);
  });

  test("enable can run twice, and remove restores the configuration", async (t) => {
    const server = await startPostfix(t, "lmtp");
    const enabled = server.readConfig();
    server.configure("enable");
    assert.deepEqual(
      [server.readConfig(), /lmtp:unix/.test(readFileSync(server.path("postfix-config/bulkdozer-transport")))],
      [enabled, true],
    );
    server.configure("remove");
    assert.equal(server.readConfig().replace(/^transport_maps =\n/m, ""), server.originalConfig);
  });
});
