// Writes sqlite.sql.zst and postgres.sql.zst with the last release of format 1: node create.js PATH_OF_THAT_PROGRAM
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { zstdCompressSync } from "node:zlib";
import { createSandbox } from "../../../support/sandbox.js";
import { startPostgres } from "../../../support/servers.js";
import { FAILED_MAIL, FILES, STORM } from "./mails.js";

const command = [process.argv[2]];
const save = (name, data) =>
  writeFileSync(
    join(import.meta.dirname, name),
    zstdCompressSync(String(data).replace(/\/\S*bulkdozer-test-\w+/g, "/usr/sbin")),
  );

async function populateStore(sandbox) {
  for (const [index, raw] of STORM.entries())
    assert.equal((await sandbox.filter(raw, { id: `Q${index}`, command })).status, 0);
  const refusal = sandbox.write("refuse", "");
  assert.equal((await sandbox.filter(FAILED_MAIL, { id: "failed", command })).status, 0);
  rmSync(refusal);
  for (const [name, content] of FILES) sandbox.write(`in/${name}`, content);
  assert.equal((await sandbox.run(["ingest", "in"], { command })).status, 0);
  assert.equal(sandbox.sent().length, 1);
}

test("SQLite", async (t) => {
  const sandbox = createSandbox(t);
  await populateStore(sandbox);
  save("sqlite.sql.zst", execFileSync("sqlite3", [sandbox.path("store.db"), ".dump"]));
});

test("PostgreSQL", async (t) => {
  const database = (await startPostgres(t)).database();
  await populateStore(createSandbox(t, { database }));
  const dump = execFileSync("pg_dump", ["--inserts", "--no-owner", database], { encoding: "utf8" });
  save("postgres.sql.zst", dump.replace(/^\\(?:un)?restrict .*\n/gm, ""));
});
