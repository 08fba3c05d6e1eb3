// Kills `filter` and `release`, which sends as `flush` does, before each request to PostgreSQL or the relay, and then lets them try again.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { withPreload } from "../../support/launch.js";
import { collectDeliveredMails, makeAlert, toSortedTexts } from "../../support/mail.js";
import { createSandbox, ROOT, waitUntil } from "../../support/sandbox.js";
import { startPostgres } from "../../support/servers.js";
import { startMailServer } from "../../support/smtp.js";

const postgres = await startPostgres({ after });

/** Each crash point gets a recipient of its own in one store, so a fault at one would also show at the later ones. */
async function crashAtEveryRequest(t, attempt) {
  const relay = await startMailServer(t);
  const database = postgres.database();
  const sandbox = createSandbox(t, { database, relay: `smtp://127.0.0.1:${relay.port}`, log: "off" });
  await sandbox.ok("status");
  const queryValue = (query) => postgres.psql(database, query);
  for (let point = 1; ; point++) {
    const recipient = `user${point}@example.com`;
    const crashOptions = withPreload(join(ROOT, "test/support/network-crash.cjs"), { CRASH_AT: String(point) });
    const { signal, mails } = await attempt(sandbox, recipient, crashOptions);
    const listSent = () => relay.mails.filter(({ recipients }) => recipients[0] === recipient);
    // PostgreSQL ends the killed program's claim only once it has noticed the closed connection.
    await waitUntil(async () => {
      await sandbox.ok("flush", "--all");
      return queryValue("SELECT held_bytes + (SELECT count(*) FROM bulk WHERE due_at IS NOT NULL) FROM tally") === "0";
    }, "an empty store");
    const arrived = await collectDeliveredMails(listSent());
    assert.deepEqual([...new Set(arrived)], toSortedTexts(mails), `point ${point}`);
    assert.ok(arrived.length <= 2 * mails.length, `point ${point}`);
    if (!signal) return point;
  }
}

test("a filter that is killed at any request loses no first mail", async (t) => {
  const pointCount = await crashAtEveryRequest(t, async (sandbox, recipient, crashOptions) => {
    const raw = makeAlert(1);
    const { signal, id } = await sandbox.filter(raw, { recipient, ...crashOptions });
    if (signal) assert.equal((await sandbox.filter(raw, { recipient, id })).status, 0);
    return { signal, mails: [raw] };
  });
  assert.ok(pointCount > 10);
});

test("a digest whose sender is killed at any request loses no held mail", async (t) => {
  const pointCount = await crashAtEveryRequest(t, async (sandbox, recipient, crashOptions) => {
    const mails = [1, 2, 3].map((n) => makeAlert(n));
    for (const raw of mails) await sandbox.filter(raw, { recipient });
    return { mails, signal: (await sandbox.run(["release", recipient], crashOptions)).signal };
  });
  assert.ok(pointCount > 10);
});
