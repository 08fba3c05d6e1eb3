import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { makeAlert, makeMail } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { startServe } from "../../support/smtp.js";

const SECRET = "zebrafish";

test("the text of a pruned or expired mail is not readable in SQLite's files", async (t) => {
  const sandbox = createSandbox(t);
  const hasSecret = () => globSync(sandbox.path("store.db{,-wal}")).some((file) => readFileSync(file).includes(SECRET));
  const body = `Your login code is ${SECRET}.\n`.repeat(400);
  // The last process to close the store would delete the write-ahead log.
  await (await startServe(sandbox)).submit(makeAlert(1));
  await sandbox.ok("ingest", sandbox.write("a.eml", makeMail({ id: "a@example.com", body })));
  assert.ok(hasSecret());
  await sandbox.ok("prune", "a.eml");
  await sandbox.ok("flush");
  assert.ok(!hasSecret(), "after prune");

  await sandbox.filter(makeMail({ subject: "Your login code", body }));
  await sandbox.ok("flush");
  assert.ok(hasSecret());
  assert.equal((await sandbox.run(["flush"], { env: { BULKDOZER_KEEP: "0s" } })).status, 0);
  assert.ok(!hasSecret(), "after keep");
});
