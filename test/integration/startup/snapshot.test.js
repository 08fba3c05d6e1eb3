import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, globSync, statSync, utimesSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import iconv from "iconv-lite";
import { loadCorpus, makeMail } from "../../support/mail.js";
import { createSandbox, PROGRAM } from "../../support/sandbox.js";

const encodeWord = (charset, bytes) => `=?${charset}?B?${bytes.toString("base64")}?=`;

/** Each needs a module that the snapshot loads lazily. */
const ENCODED_SUBJECTS = {
  磁盘已满: encodeWord("gbk", iconv.encode("磁盘已满", "gbk")),
  容量不足: encodeWord("shift_jis", iconv.encode("容量不足", "shift_jis")),
  あい: encodeWord("iso-2022-jp", Buffer.from('\x1b$B$"$$\x1b(B')),
};

function copyProgram(t) {
  const sandbox = createSandbox(t);
  cpSync(dirname(PROGRAM), sandbox.path("dist"), { recursive: true });
  const findFile = (suffix) => globSync(sandbox.path(`dist/startup-????????.${suffix}`))[0];
  return { sandbox, findFile, command: [sandbox.path("dist/bulkdozer")] };
}

const markCurrent = (path) => execFileSync("touch", ["-r", process.execPath, path]);

/** Filters `mails` into a new store, and returns what `filter` recorded for each. */
async function filterMails(t, command, mails) {
  const sandbox = createSandbox(t);
  const results = [];
  for (const raw of mails) {
    const { id, status, stderr } = await sandbox.filter(raw, { command });
    assert.equal(status, 0, stderr);
    const [{ subject, reason, state }] = (await sandbox.json("show", id))[0].mails;
    results.push({ subject, reason, state });
  }
  return results;
}

test("filter gives the same results from the stripped snapshot, from Node's own, and without one", async (t) => {
  const { sandbox, findFile, command } = copyProgram(t);
  const strippedSize = statSync(findFile("snapshot")).size;
  const args = ["--snapshot-blob", findFile("snapshot"), "--build-snapshot", findFile("cjs")];
  assert.equal((await sandbox.run(args, { command: [process.execPath], env: { BULKDOZER_LOG: "off" } })).status, 0);
  markCurrent(findFile("snapshot"));
  assert.ok(strippedSize < 0.8 * statSync(findFile("snapshot")).size, "the built-in code was not stripped");

  const mails = [
    ...Object.values(ENCODED_SUBJECTS).map((subject) => makeMail({ subject })),
    ...["storms/django-html", "programs/html"].flatMap((set) =>
      loadCorpus(set)
        .slice(0, 2)
        .map(({ raw }) => raw),
    ),
  ];
  const expected = await filterMails(t, [process.execPath, PROGRAM], mails);
  assert.deepEqual(
    expected.slice(0, 3).map(({ subject }) => subject),
    Object.keys(ENCODED_SUBJECTS),
  );
  assert.deepEqual(await filterMails(t, [PROGRAM], mails), expected);
  assert.deepEqual(await filterMails(t, command, mails), expected);
});

test("other commands use the code cache, and also run if it is invalid or stale", async (t) => {
  const { sandbox, findFile, command } = copyProgram(t);
  const cachePath = findFile("code.snapshot");
  async function runGroups() {
    const { status, stdout, stderr } = await sandbox.run(["groups"], { command, env: { NODE_DEBUG: "bulkdozer" } });
    assert.deepEqual([status, stdout], [0, "No problem has been seen.\n"]);
    return stderr;
  }
  markCurrent(cachePath);
  assert.match(await runGroups(), /code cache rejected: false/);
  markCurrent(sandbox.write(cachePath.slice(sandbox.directory.length), "not a code cache ".repeat(10)));
  assert.match(await runGroups(), /code cache rejected: true/);
  utimesSync(cachePath, 1, 1);
  assert.equal(await runGroups(), "");
});
