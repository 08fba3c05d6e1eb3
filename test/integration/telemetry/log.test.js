import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { withPreload } from "../../support/launch.js";
import { makeAlert } from "../../support/mail.js";
import { createSandbox, waitUntil } from "../../support/sandbox.js";

const SILENT_RESULT = { status: 0, signal: null, stdout: "", stderr: "", id: "Q1" };
const FIRST_MAIL_LOG =
  /^event=sent bulk=\d+ group=(\w{12}) kind=first count=1\nid=Q1 action=deliver reason=first group=\1\n$/;
const filterWithSystemLog = (sandbox, env) =>
  sandbox.filter(makeAlert(1), {
    id: "Q1",
    ...withPreload(join(import.meta.dirname, "../../support/system-log.cjs"), env),
  });

test("the log has one line for each decision and each send, and no mail text or address", async (t) => {
  const sandbox = createSandbox(t, { log: "stderr" });
  let log = "";
  for (const id of ["Q1", "Q2", "Q3", "Q3"]) {
    log += (await sandbox.filter(makeAlert(1, "export", { id: `${id}@example.com` }), { id })).stderr;
  }
  log += (await sandbox.run(["flush", "--all"])).stderr;
  const [, group] = /group=(\w+)/.exec(log);
  assert.deepEqual(
    log
      .replaceAll(group, "G")
      .replace(/bulk=\d+/g, "bulk=N")
      .split("\n"),
    [
      "event=sent bulk=N group=G kind=first count=1",
      "id=Q1 action=deliver reason=first group=G",
      "id=Q2 action=hold reason=repeat group=G",
      "id=Q3 action=hold reason=repeat group=G",
      "id=Q3 action=hold reason=retry group=G",
      "event=sent bulk=N group=G kind=repeats count=2",
      "",
    ],
  );
});

test("filter logs to the journal, unless it is off", async (t) => {
  const [sandbox, streams] = [createSandbox(t), []];
  const journal = createServer((client) => streams.push(text(client))).listen(sandbox.path("journal"));
  t.after(() => journal.close());
  await once(journal, "listening");
  await sandbox.filter(
    makeAlert(1, "backup"),
    withPreload(join(import.meta.dirname, "../../support/system-log.cjs"), { BULKDOZER_LOG: "off" }),
  );
  assert.deepEqual(await filterWithSystemLog(sandbox), SILENT_RESULT);
  const lines = (await await waitUntil(() => streams[0], "the journal's client")).split("\n");
  assert.deepEqual([streams.length, lines.slice(0, 7)], [1, ["bulkdozer", "", "6", "0", "0", "0", "0"]]);
  assert.match(lines.slice(7).join("\n"), FIRST_MAIL_LOG);
});

test("with no journal the log goes to syslog, through logger", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("syslog", "");
  chmodSync(sandbox.write("bin/logger", '#!/bin/sh\necho "$@" > args; cat > part; mv part logged\n'), 0o755);
  assert.deepEqual(
    await filterWithSystemLog(sandbox, { PATH: `${sandbox.path("bin")}:${process.env.PATH}` }),
    SILENT_RESULT,
  );
  await waitUntil(() => existsSync(sandbox.path("logged")), "logger to exit");
  assert.equal(readFileSync(sandbox.path("args"), "utf8"), "-t bulkdozer -p mail.info\n");
  assert.match(readFileSync(sandbox.path("logged"), "utf8"), FIRST_MAIL_LOG);
});

for (const [fault, file] of Object.entries({ "an unreachable journal": "journal", "a missing logger": "syslog" })) {
  test(`${fault} does not block delivery`, async (t) => {
    const sandbox = createSandbox(t, { sendmail: "/bin/true" });
    sandbox.write(file, "");
    assert.deepEqual(await filterWithSystemLog(sandbox, { PATH: sandbox.path("empty") }), SILENT_RESULT);
    assert.equal((await sandbox.json("status"))[0].mailsOut, 1);
  });
}
