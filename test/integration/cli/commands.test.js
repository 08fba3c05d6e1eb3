import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import Database from "better-sqlite3";
import { MINUTE, START, withClock, withShell } from "../../support/launch.js";
import { collectDeliveredMails, makeAlert, makeMail, makeMbox, toSortedTexts } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { generateArray } from "../../support/timeline.js";

const DAY = 24 * 60;
const makeNumberedAlerts = (count) => generateArray(count, (n) => makeAlert(n, "export", { id: `m${n}@example.com` }));
const listDocs = async (sandbox) => (await sandbox.json("threads")).flatMap(({ docs }) => docs).sort();

async function expectFailure(sandbox, ...args) {
  const { status, stdout, stderr } = await sandbox.run(args);
  assert.deepEqual({ status, stdout }, { status: 1, stdout: "" });
  assert.match(stderr, /^bulkdozer: .*\n$/);
  return stderr;
}

test("status and lookup follow a storm from held to digested", async (t) => {
  const sandbox = createSandbox(t);
  for (const [n, raw] of makeNumberedAlerts(4).entries()) await sandbox.filter(raw, { id: `Q${n}`, ...withClock(0) });
  const { status, stdout } = await sandbox.run(["status"], withClock(1));
  assert.equal(status, 0);
  assert.match(stdout, /^OK: 3 mails held in 1 bulk.*\nLast flush: never\n/);
  assert.match(stdout, /ops@example.com +3 +2026-01-05 12:00:00 +in 4 min +Job export failed/);
  const getStates = async (id) => (await sandbox.json("lookup", id))[0].outcomes.map(({ state }) => state);
  assert.deepEqual([await getStates("<m0@example.com>"), await getStates("Q1")], [["delivered"], ["held"]]);
  await sandbox.ok("flush");
  assert.match(await sandbox.ok("lookup", "Q1"), /For ops@example.com: digested at/);
  const [{ health, held, mailsIn, mailsOut, saved }] = await sandbox.json("status");
  assert.deepEqual([health, held, mailsIn, mailsOut, saved], ["ok", 0, 4, 2, 2]);
  assert.match(await expectFailure(sandbox, "lookup", "m1@example.org"), /Near it: m1@example.com/);
  assert.match(await expectFailure(sandbox, "release", "999"), /no group, bulk/);
  assert.equal((await sandbox.run(["status"], { env: { BULKDOZER_DATABASE: "/dev/null/x" } })).status, 3);
});

test("flush deletes text after keep and filtered docs after keep_index, but never unsent or ingested mail", async (t) => {
  const [sandbox, mails] = [createSandbox(t), makeNumberedAlerts(3)];
  await sandbox.run(["ingest", sandbox.write("kept.eml", makeMail({ subject: "Lunch" }))], withClock(0));
  for (const raw of mails) await sandbox.filter(raw, withClock(0));
  const countBodies = () => {
    const db = new Database(sandbox.path("store.db"));
    const count = db.prepare("SELECT count(*) FROM mail_body").pluck().get();
    db.close();
    return count;
  };
  sandbox.write("refuse", "");
  await sandbox.run(["flush"], withClock(8 * DAY));
  assert.deepEqual([countBodies(), (await listDocs(sandbox)).length], [2, 4]);
  await sandbox.run(["flush"], withClock(91 * DAY));
  assert.deepEqual(await listDocs(sandbox), ["kept.eml", "m1@example.com", "m2@example.com"]);
  rmSync(sandbox.path("refuse"));
  await sandbox.run(["flush"], withClock(92 * DAY));
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
  await sandbox.run(["flush"], withClock(100 * DAY));
  assert.deepEqual([countBodies(), await listDocs(sandbox)], [0, ["kept.eml"]]);
});

test("a doc that keeps coming does not keep the records of its old mails", async (t) => {
  const [sandbox, raw] = [createSandbox(t), makeMail({ id: "same@example.com" })];
  await sandbox.filter(raw, withClock(0));
  const { id } = await sandbox.filter(raw, withClock(80 * DAY));
  await sandbox.run(["flush"], withClock(91 * DAY));
  const [{ outcomes }] = await sandbox.json("lookup", "same@example.com");
  assert.deepEqual(
    outcomes.map(({ queueId }) => queueId),
    [id],
  );
});

test("a digest can be sent again within keep, though keep_index is shorter", async (t) => {
  const [sandbox, mails] = [createSandbox(t, { keep_index: "1d" }), makeNumberedAlerts(3)];
  for (const raw of mails) await sandbox.filter(raw, withClock(0));
  for (const minute of [10, 2 * DAY]) await sandbox.run(["flush"], withClock(minute));
  assert.equal((await sandbox.run(["release", "m1@example.com"], withClock(2 * DAY))).status, 0);
  assert.deepEqual(await collectDeliveredMails(sandbox.sent().slice(2)), toSortedTexts(mails.slice(1)));
});

test("prune refuses unsent mail", async (t) => {
  const [sandbox, mails] = [createSandbox(t), makeNumberedAlerts(3)];
  for (const raw of mails) await sandbox.filter(raw);
  assert.match(await expectFailure(sandbox, "prune", "m1@example.com"), /not sent yet/);
  assert.match(await expectFailure(sandbox, "prune"), /either a doc or --older-than/);
  assert.match(await expectFailure(sandbox, "prune", "--older-than", "30"), /--older-than: found "30"/);
  assert.match(await sandbox.ok("prune", "--older-than", "0s"), /^Forgot 1 doc\. Kept 2 docs/);
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
  await sandbox.ok("prune", "m1@example.com");
  await sandbox.ok("release", "m2@example.com");
  assert.deepEqual(sandbox.sent().at(-1).raw, mails[2]);
});

test("prune leaves the links whole", async (t) => {
  const sandbox = createSandbox(t);
  for (const [n, body] of ["Shall we meet on Monday?", "Tuesday suits me better.", "Then I book a room."].entries()) {
    const headers = n > 0 ? [`In-Reply-To: <m${n - 1}@example.com>`] : [];
    sandbox.write(`in/${n}.eml`, makeMail({ subject: "Plan", body, id: `m${n}@example.com`, headers }));
  }
  await sandbox.ok("ingest", "in");
  const [before] = await sandbox.json("lookup", "2.eml");
  await sandbox.ok("prune", "1.eml");
  const [after] = await sandbox.json("lookup", "2.eml");
  assert.deepEqual([before.ancestors.length, before.parentDocs], [2, ["1.eml"]]);
  assert.deepEqual([after.ancestors, after.parentDocs], [before.ancestors, []]);
  await sandbox.ok("prune", "--older-than", "0s");
  assert.deepEqual(await sandbox.json("threads"), []);
});

test("replay reads mbox, Maildir and .eml alike, in the order of time, and sends nothing", async (t) => {
  const sandbox = createSandbox(t);
  const entries = [2, 0, 1].map((n) => {
    const at = START + n * MINUTE;
    return { at, raw: makeAlert(n, "export", { headers: [`Date: ${new Date(at).toUTCString()}`] }) };
  });
  sandbox.write("all.mbox", makeMbox(entries));
  sandbox.write("all.mbox.gz", gzipSync(makeMbox(entries)));
  sandbox.write("Maildir/tmp/unfinished", makeAlert(9));
  for (const [n, { raw }] of entries.entries()) {
    sandbox.write(`Maildir/${n === 0 ? "cur" : "new"}/${n}`, raw);
    sandbox.write(`${n}.eml`, raw);
  }
  for (const [n, paths] of [["all.mbox"], ["all.mbox.gz"], ["Maildir"], ["0.eml", "1.eml", "2.eml"]].entries()) {
    const lines = await sandbox.json("replay", ...paths, "--maildir", `out${n}`);
    assert.deepEqual(
      lines.map(({ action }) => action),
      ["hold", "deliver", "hold", "digest"],
    );
    assert.deepEqual(lines[3], {
      action: "digest",
      group: lines[0].group,
      count: 2,
      at: "2026-01-05T12:07:00.000Z",
      docs: [lines[2].doc, lines[0].doc],
    });
    const inbox = readdirSync(sandbox.path(`out${n}/new`)).map((name) => ({
      raw: readFileSync(sandbox.path(`out${n}/new`, name)),
    }));
    assert.deepEqual(
      [inbox.length, await collectDeliveredMails(inbox)],
      [2, toSortedTexts(entries.map(({ raw }) => raw))],
    );
  }
  assert.match(
    await sandbox.ok("replay", "all.mbox"),
    /^3 mails in, 2 out[\s\S]* 3 +1 +\w+ +Job export failed[\s\S]*No news was delayed/,
  );
  assert.deepEqual([sandbox.sent(), readdirSync(sandbox.directory).includes("store.db")], [[], false]);
  const partly = await sandbox.run(["replay", "missing.mbox", "all.mbox"]);
  assert.deepEqual(
    [partly.status, /missing.mbox/.test(partly.stderr), /^3 mails/.test(partly.stdout)],
    [1, true, true],
  );
});

test("replay survives dates that no clock has shown", async (t) => {
  const sandbox = createSandbox(t);
  const dates = ["1 Jan 1901 00:00:00", "13 Sep 275760 00:00:00", "13 Sep 275760 00:00:00", "soon"];
  for (const [n, date] of dates.entries())
    sandbox.write(`in/${n}.eml`, makeAlert(n, "export", { headers: [`Date: ${date} +0000`] }));
  assert.match(await sandbox.ok("replay", "in"), /^4 mails in/);
});

test("explain gives the verdict and its grounds", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("all.mbox", makeMbox([makeAlert(17), makeAlert(18), makeAlert(1, "backup")].map((raw) => ({ raw }))));
  assert.match(await sandbox.ok("explain", "all.mbox:1", "all.mbox:2"), /Masked in A\n {2}17\n[\s\S]*The same problem/);
  assert.match(await sandbox.ok("explain", "all.mbox:1", "all.mbox:3"), /only in B\n.*backup[\s\S]*Different problems/);
  assert.equal((await sandbox.json("explain", sandbox.write("one.eml", makeAlert(5)), "all.mbox:2"))[0].same, true);
  assert.match(await expectFailure(sandbox, "explain", "one.eml", "all.mbox:4"), /no mail number 4/);
  assert.match(await expectFailure(sandbox, "explain", "one.eml", "all.mbox:0"), /no mail number 0/);
  assert.match(await expectFailure(sandbox, "explain", "one.eml", "all.mbox"), /several mails.*all.mbox:1/);
});

test("explain takes a saved text's recipient, and names a rule that splits", async (t) => {
  const sandbox = createSandbox(t);
  const text = (order) =>
    `From: app@example.com\nTo: Ops <ops@example.com>\nSubject: Failure\n\nOrder ${order} failed\n`;
  const files = [sandbox.write("a.txt", text(1)), sandbox.write("b.eml", text(2))];
  assert.equal((await sandbox.json("explain", ...files))[0].same, true);
  sandbox.write("config.toml", "[[rule]]\nsender = '*'\nsplit = 'order (\\d+)'");
  assert.equal((await sandbox.json("explain", ...files))[0].reason, 'a rule splits them, by "1" and "2"');
});

test("a path of the wrong kind is named, with what to do", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("in/one.eml", makeMbox([{ raw: makeAlert(1) }]));
  sandbox.write("in/old.mbox.xz", "\xfd7zXZ");
  sandbox.write("two.eml", makeMbox(makeNumberedAlerts(2).map((raw) => ({ raw }))));
  assert.match((await sandbox.run(["ingest", "two.eml"])).stderr, /two.eml: it looks like an mbox/);
  assert.match(await sandbox.ok("ingest", "in"), /^Read 1 mail/);
  assert.match((await sandbox.run(["replay", "in", "--maildir", "out"])).stderr, /skipped 1 file/);
  assert.match(await expectFailure(sandbox, "replay", "in", "--maildir", "out"), /out already holds mail/);
  assert.match(await expectFailure(sandbox, "replay", "in", "--maildir", "two.eml"), /two.eml is a file/);
  assert.match(await expectFailure(sandbox, "ingest", "--watch", "two.eml"), /two.eml is not a directory/);
  assert.match(
    await expectFailure(sandbox, "serve", "--lmtp", "missing/lmtp.sock"),
    /directory .*missing does not exist/,
  );
});

test("files are read as people and Windows save them, or refused with the cause", async (t) => {
  const sandbox = createSandbox(t);
  const text = `${makeMail({ subject: "Größe", body: "Das passt für mich.", id: "" })}`;
  const forms = {
    plain: text,
    windows: `\ufeff${text.replaceAll("\n", "\r\n")}`,
    titled: `Saved mail\n\n${text}`,
    coloured: text.replace("passt", "\x1b[32mpasst\x1b[0m"),
  };
  for (const [name, form] of Object.entries(forms))
    for (const type of ["txt", "eml"]) sandbox.write(`in/${name}.${type}`, form);
  await sandbox.ok("ingest", "in");
  assert.deepEqual(
    (await sandbox.json("threads")).map(({ docs }) => docs.length),
    [8],
  );
  const getRefusal = async (name, bytes) => (await sandbox.run(["ingest", sandbox.write(name, bytes)])).stderr;
  assert.match(await getRefusal("old.eml", text.replaceAll("\n", "\r")), /old.eml: its lines end in CR alone/);
  await sandbox.ok("ingest", sandbox.write("latin1.txt", Buffer.from(text, "latin1")));
  assert.equal((await sandbox.json("lookup", "latin1.txt"))[0].docs.length, 9);
});

test("a sentence that starts with From does not split an mbox", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write(
    "all.mbox",
    `From app@example.com\n${makeAlert(1)}\nFrom here on it fails\nError: disk full\n\nFrom -\n${makeAlert(2)}`,
  );
  assert.match(await sandbox.ok("ingest", "all.mbox"), /^Read 2 mails/);
});

test("colour and progress appear only on a terminal, and NO_COLOR ends the colour", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("all.mbox", makeMbox([{ raw: makeAlert(1) }]));
  const replay = (options) => sandbox.run(["replay", "all.mbox"], options);
  const onTerminal = async (env) =>
    (await replay(withShell('script -qec "$(printf "%q " "$@")" /dev/null', env))).stdout;
  const env = { TERM: "xterm-256color", SHELL: "/bin/bash" };
  assert.ok((await onTerminal(env)).includes("\x1b[1m"));
  const plain = await onTerminal({ ...env, NO_COLOR: "1" });
  assert.deepEqual([plain.includes("\x1b"), plain.includes("\rRead 1 mail")], [false, true]);
  const piped = await replay({ env });
  assert.deepEqual([piped.stdout.includes("\x1b"), piped.stderr], [false, ""]);
});

test("a closed pipe is no error, and a full disk under the output is one", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("all.mbox", makeMbox(makeNumberedAlerts(3).map((raw) => ({ raw }))));
  await sandbox.ok("ingest", "all.mbox");
  for (const args of [["--help"], ["threads"], ["replay", "--json", "all.mbox"], ["lookup", "m1@example.com"]]) {
    const child = sandbox.start(args, withShell('exec 3> >(:); wait $!; exec "$@" >&3'));
    assert.deepEqual(await child.done, { status: 0, signal: null, stdout: "", stderr: "" });
    const full = await sandbox.run(args, withShell('exec "$@" > /dev/full'));
    assert.deepEqual([full.status, /^bulkdozer: ENOSPC.*\n$/.test(full.stderr)], [1, true], args[0]);
  }
});

test("line breaks, escapes and leading dashes stay text on the terminal and in the log", async (t) => {
  const sandbox = createSandbox(t, { log: "stderr" });
  const odd = "-x\r\nFORGED\x1b[2J\u009b\u202e";
  const encoded = `=?utf-8?b?${Buffer.from(odd).toString("base64")}?=`;
  const raw = (n) =>
    makeMail({ subject: encoded, from: `${encoded} <app@example.com>`, id: `\x1b[2J${n}@example.com` });
  const results = [];
  for (const n of [1, 2]) results.push(await sandbox.filter(raw(n), { recipient: "-\x1b[2J@example.com", id: odd }));
  const [name, broken] = [`${odd}.eml`, `${odd}.txt`];
  sandbox.write(name, raw(3));
  sandbox.write(broken, "no headers");
  const commands = [["ingest", name, broken], ["lookup", name], ["lookup", odd], ["lookup", `${odd}x`], ["threads"]];
  for (const [command, ...args] of [
    ...commands,
    ["status"],
    ["groups"],
    ["show", odd],
    ["replay", name, name, broken],
    ["explain", name, name],
  ]) {
    for (const flags of [[], ["--json"]]) results.push(await sandbox.run([command, ...flags, "--", ...args]));
  }
  results.push(await sandbox.run(["lookup", odd, "x"]), await sandbox.run([odd.slice(1)]));
  for (const { stdout, stderr } of results) {
    assert.match(stdout + stderr, /\S/);
    assert.doesNotMatch(stdout + stderr, /[^\P{Cc}\n]|\u202e|^FORGED/mu);
  }
  assert.equal((await sandbox.json("threads")).filter(({ docs }) => docs.includes(name)).length, 1);
});
