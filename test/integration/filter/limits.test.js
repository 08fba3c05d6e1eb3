import assert from "node:assert/strict";
import { test } from "node:test";
import { LIMITS } from "../../../src/util/limits.ts";
import { withResourceLimits } from "../../support/launch.js";
import { collectDeliveredMails, makeAlert, makeMail, makeMbox, toSortedTexts } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { waitForListener } from "../../support/servers.js";
import { submitMail } from "../../support/smtp.js";
import { generateArray, makeWord } from "../../support/timeline.js";

const makeTypedMail = (type, body) => makeMail({ headers: [`Content-Type: ${type}`], body });
const formatMultipartType = (n) => `multipart/mixed; boundary=cut${n}x`;
const makeMailOfSize = (bytes) => Buffer.concat([makeAlert(1), Buffer.alloc(bytes, `${"word ".repeat(15)}\n`)]);

/** For each limit: a mail with so many of a thing, the limit, a number far past it, and what `ingest` says there. */
const SHAPES = {
  "header size": [(n) => makeMail({ headers: [`X-Long: ${"a".repeat(n)}`] }), LIMITS.headers, 5e6, "1 MB of headers"],
  "MIME parts": [
    (n) => makeTypedMail(formatMultipartType(0), "--cut0x\n\na\n".repeat(n)),
    LIMITS.mimeParts,
    4e5,
    "500 MIME parts",
  ],
  "MIME nesting": [
    (n) =>
      makeTypedMail(
        formatMultipartType(0),
        generateArray(n, (at) => `--cut${at}x\nContent-Type: ${formatMultipartType(at + 1)}\n\n`).join(""),
      ),
    LIMITS.mimeParts,
    5e4,
    "500 MIME parts",
  ],
  "HTML nesting": [(n) => makeTypedMail("text/html", `${"<div>".repeat(n)}a`), LIMITS.htmlNesting, 1e6, "1,000 levels"],
  lines: [(n) => makeMail({ body: "a\n".repeat(n) }), LIMITS.lines, 3e6, "250,000 lines"],
  "HTML lines": [(n) => makeTypedMail("text/html", "a<br>".repeat(n)), LIMITS.lines, 3e6, "250,000 lines"],
};

for (const [name, [make, limit, far, message]] of Object.entries(SHAPES)) {
  test(`past the limit of ${name}, filter passes a mail on untouched and ingest names it`, async (t) => {
    const sandbox = createSandbox(t, { log: "stderr" });
    const mails = { within: make(limit * 0.98), past: make(limit + 1), far: make(far) };
    const reasons = [];
    for (const [key, raw] of Object.entries(mails)) {
      sandbox.write(`in/${key}.eml`, raw);
      reasons.push(/reason=(\S+)/.exec((await sandbox.filter(raw, withResourceLimits())).stderr)?.[1]);
    }
    assert.deepEqual(reasons, ["first", "unparsed", "unparsed"]);
    assert.ok(Object.values(mails).every((raw, index) => raw.equals(sandbox.sent()[index].raw)));
    const { status, stdout, stderr } = await sandbox.run(["ingest", "in"], withResourceLimits());
    assert.deepEqual([status, stdout.startsWith("Read 1 mail:")], [1, true], stderr);
    for (const key of ["past", "far"]) assert.match(stderr, new RegExp(`in/${key}.eml: .*${message}`));
    assert.equal((await sandbox.run(["flush"], withResourceLimits())).status, 0);
  });
}

test("mail of 50 MB, and mail past the size that is stored, arrives intact", async (t) => {
  const sandbox = createSandbox(t, { log: "stderr" });
  const mails = [makeMailOfSize(50e6), makeMailOfSize(LIMITS.mail)];
  for (const raw of mails) assert.match((await sandbox.filter(raw, withResourceLimits())).stderr, /reason=too-large/);
  const sent = sandbox.sent();
  assert.ok(mails.every((raw, index) => raw.equals(sent[index].raw)));
  assert.equal((await sandbox.json("status"))[0].mailsIn, 1);
});

test("ingest names a mail or a text past the size limit, and reads the mails around it", async (t) => {
  const [sandbox, huge] = [createSandbox(t), makeMailOfSize(LIMITS.mail)];
  sandbox.write("huge.eml", huge);
  sandbox.write("huge.txt", makeMailOfSize(LIMITS.parsed));
  sandbox.write("lines.txt", makeMail({ body: "\r".repeat(15e6) }));
  sandbox.write("all.mbox", makeMbox([makeAlert(1), huge, makeAlert(2)].map((raw) => ({ raw }))));
  const { stdout, stderr } = await sandbox.run(
    ["ingest", "huge.eml", "huge.txt", "lines.txt", "all.mbox"],
    withResourceLimits(),
  );
  assert.match(stdout, /^Read 2 mails.*4 could not be read/);
  assert.match(
    stderr,
    /huge.eml: .*64 MB.*\n.*huge.txt: .*16 MB.*\n.*lines.txt: .*lines.*\n.*all.mbox, mail 2: .*64 MB/,
  );
});

test("quotes deeper than the limit are read as the deepest level", async (t) => {
  const sandbox = createSandbox(t);
  const quoted = (depth) => generateArray(depth, (n) => `${">".repeat(n)} Words of level ${n}.`).join("\n");
  const mails = [quoted(LIMITS.quoteDepth + 1), quoted(2000), ">".repeat(5e6)].map((body) => makeMail({ body }));
  for (const [n, raw] of mails.entries()) {
    assert.equal((await sandbox.filter(raw, withResourceLimits())).status, 0);
    sandbox.write(`in/${n}.eml`, raw);
  }
  assert.match((await sandbox.run(["ingest", "in"], withResourceLimits())).stdout, /^Read 3 mails/);
  for (const n of mails.keys()) {
    assert.ok((await sandbox.json("lookup", `${n}.eml`))[0].ancestors.length <= LIMITS.quoteDepth);
  }
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
});

const makeErrorList = (count) =>
  makeMail({ body: generateArray(count, (n) => `cannot open /srv/${makeWord(n)}`).join("\n") });

test("a digest of mail with very many different errors is written under the cap", async (t) => {
  const sandbox = createSandbox(t);
  const mails = generateArray(3, () => makeErrorList(80e3));
  for (const raw of mails) await sandbox.filter(raw);
  const [{ bulks }] = await sandbox.json("status");
  assert.equal((await sandbox.run(["release", String(bulks[0].bulk)], withResourceLimits())).status, 0);
  assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
});

test("a long mail for many recipients is served under the cap", async (t) => {
  const [sandbox, raw] = [createSandbox(t), makeErrorList(30e3)];
  const recipients = generateArray(50, (n) => `ops${n}@example.com`);
  sandbox.start(["serve", "--lmtp", sandbox.path("lmtp.sock")], withResourceLimits());
  await waitForListener(sandbox.path("lmtp.sock"));
  assert.deepEqual(await submitMail(sandbox.path("lmtp.sock"), raw, { recipients }), Array(50).fill(250));
  const intact = sandbox.sent().filter((sent) => sent.raw.equals(raw));
  assert.deepEqual(new Set(intact.map(({ recipient }) => recipient)), new Set(recipients));
});

const RUNS = [
  ...'a1 \t.:/\\-_=@><(["*错',
  "a ",
  "1:",
  "a.",
  "a@",
  "_1",
  "at ",
  "Re: ",
  "</b>",
  "From \n",
  "0x",
  "\u0301",
];
const STARTS = ["", "Error: ", "    at ", "From: a@b\nTo: "];

test("long runs of one thing are read under the cap on processor time", async (t) => {
  const sandbox = createSandbox(t);
  for (const [n, unit] of RUNS.entries()) {
    const run = `x${unit.repeat(120e3 / unit.length)}x`;
    const body = STARTS.map((start) => start + run).join("\n");
    sandbox.write(`in/${n}.eml`, makeMail({ subject: run.replaceAll("\n", " "), body }));
    sandbox.write(`in/${n}-html.eml`, makeTypedMail("text/html", run));
    sandbox.write(`in/${n}.txt`, makeMail({ subject: run.replaceAll("\n", " ") }));
  }
  sandbox.write("in/line.eml", makeMail({ body: "a".repeat(5e6) }));
  const nearSeparator = `From ${"1:1111".repeat(190)}${"x".repeat(50)}\n`;
  sandbox.write("in/all.mbox", `${makeMbox([{ raw: makeAlert(1) }])}${nearSeparator.repeat(10e3)}`);
  const count = 3 * RUNS.length + 2;
  assert.match((await sandbox.run(["replay", "in"], withResourceLimits())).stdout, new RegExp(`^${count} mails in`));
  assert.match((await sandbox.run(["ingest", "in"], withResourceLimits())).stdout, new RegExp(`^Read ${count} mails`));
});
