import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { test } from "node:test";
import { makeAlert } from "../../support/mail.js";
import { createSandbox, waitUntil } from "../../support/sandbox.js";
import { findFreePort, waitForListener } from "../../support/servers.js";
import { startServe, stopServe } from "../../support/smtp.js";

async function createMonitoredSandbox(t) {
  const port = await findFreePort();
  const fetchPath = (path) => fetch(`http://127.0.0.1:${port}${path}`);
  async function scrapeMetrics() {
    const lines = (await (await fetchPath("/metrics")).text()).trimEnd().split("\n");
    const pairs = lines.filter((line) => line && !line.startsWith("#")).map((line) => line.split(" "));
    for (const [name] of pairs)
      assert.ok(
        lines.some((line) => line.startsWith(`# TYPE ${name.split("{")[0]} `)),
        name,
      );
    return Object.fromEntries(pairs.map(([name, value]) => [name.replace("bulkdozer_", ""), Number(value)]));
  }
  return { sandbox: createSandbox(t, { metrics: `127.0.0.1:${port}` }), port, fetchPath, scrapeMetrics };
}

test("serve counts mails, sends and held mails, under labels with no mail content", async (t) => {
  const { sandbox, fetchPath, scrapeMetrics } = await createMonitoredSandbox(t);
  const { submit } = await startServe(sandbox);
  for (const n of [1, 2, 3]) await submit(makeAlert(n));
  sandbox.write("refuse", "");
  await submit(makeAlert(1, "backup"));
  const { oldest_held_seconds, ...counts } = await scrapeMetrics();
  assert.deepEqual(counts, {
    'mails_total{action="deliver",reason="first"}': 2,
    'mails_total{action="hold",reason="repeat"}': 2,
    sends_total: 1,
    send_failures_total: 1,
    store_up: 1,
    held_mails: 3,
  });
  await waitUntil(
    async () => (await scrapeMetrics()).oldest_held_seconds > oldest_held_seconds,
    "the oldest mail to age",
  );
  assert.deepEqual([(await fetchPath("/healthz")).status, (await fetchPath("/")).status], [200, 404]);
  assert.match((await fetchPath("/metrics")).headers.get("content-type"), /^text\/plain; version=0\.0\.4/);
});

test("a watcher counts files, and a port in use stops only a resident command", async (t) => {
  const { sandbox, port, fetchPath, scrapeMetrics } = await createMonitoredSandbox(t);
  for (const n of [1, 2]) sandbox.write(`drop/${n}.eml`, makeAlert(n));
  sandbox.write("drop/photo.jpg", "not a mail");
  const watcher = sandbox.start(["ingest", "--watch", "drop"]);
  await waitForListener(port);
  await waitUntil(async () => (await scrapeMetrics())['files_total{result="failed"}'] === 1, "the bad file");
  await waitUntil(async () => (await scrapeMetrics())['files_total{result="processed"}'] === 2, "the good files");
  assert.equal((await fetchPath("/healthz")).status, 200);
  const second = await sandbox.run(["ingest", "--watch", "drop"]);
  assert.equal(second.status, 1);
  assert.match(second.stderr, /metrics: .*in use/);
  assert.equal((await sandbox.filter(makeAlert(1))).status, 0);
  assert.equal((await stopServe(watcher)).status, 0);
});

test("without its store serve stays healthy, delivers mail, and reports the store as down", async (t) => {
  const { sandbox, fetchPath, scrapeMetrics } = await createMonitoredSandbox(t);
  mkdirSync(sandbox.env.BULKDOZER_DATABASE);
  assert.deepEqual(await (await startServe(sandbox)).submit(makeAlert(1)), [250]);
  assert.equal(sandbox.sent().length, 1);
  assert.equal((await fetchPath("/healthz")).status, 200);
  const samples = await scrapeMetrics();
  assert.deepEqual([samples.store_up, samples.held_mails], [0, undefined]);
  assert.equal(samples['mails_total{action="deliver",reason="store-failed"}'], 1);
});
