// File formats and encodings, and what distinguishes two sendings.
import assert from "node:assert/strict";
import { test } from "node:test";
import { burn } from "@kenjiuno/msgreader/lib/Burner.js";
import { describeThreads } from "../../support/conversations.js";
import { makeMail } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";

const TEXT = "Die Größe der Räume ist für unsere Zwecke völlig ausreichend.";
const DATE = "Date: Mon, 4 Mar 2024 10:00:00 +0100";
const createMail = ({ headers = [DATE], ...options } = {}) =>
  makeMail({ id: "a@x", from: "Ana Lopez <ana@example.com>", subject: "Büro", body: TEXT, headers, ...options });

async function ingestFiles(t, files) {
  const sandbox = createSandbox(t);
  for (const [name, content] of Object.entries(files)) sandbox.write(`in/${name}`, content);
  await sandbox.ok("ingest", "in");
  return { sandbox, threads: describeThreads(await sandbox.json("threads")) };
}

/** A compound file with these Unicode string properties. */
function createMsg(properties) {
  const streams = Object.entries(properties).map(([tag, value]) => {
    const bytes = new Uint8Array(Buffer.from(value, "utf16le"));
    return { name: `__substg1.0_${tag}001F`, type: 2, length: bytes.length, binaryProvider: () => bytes };
  });
  return burn([{ name: "Root Entry", type: 5, length: 0, children: streams.map((_, index) => index + 1) }, ...streams]);
}

test("one mail in every format and encoding is one thread, and each can be exported", async (t) => {
  const saved = `From:\tLopez, Ana\r\nSent:\tMontag, 4. März 2024 10:00\r\nTo:\tOps\r\nSubject:\tBüro\r\n\r\n${TEXT}\r\n`;
  const raw = createMail();
  const { sandbox, threads } = await ingestFiles(t, {
    "1.emlx": `${raw.length}   \n${raw}<?xml version="1.0"?><plist/>`,
    "latin1.eml": Buffer.from(String(raw), "latin1"),
    "latin1.txt": Buffer.from(saved, "latin1"),
    "outlook.msg": createMsg({
      "0037": "Büro",
      1000: TEXT,
      "0C1A": "Ana Lopez",
      "0C1F": "ana@example.com",
      1035: "<a@x>",
      "007D": DATE,
    }),
    "pipermail.eml": createMail({ from: "ana at example.com (Ana Lopez)" }),
    "utf16.txt": Buffer.from(`\ufeff${saved}`, "utf16le"),
  });
  assert.deepEqual(threads, ["a@x,latin1.eml,latin1.txt,outlook.msg,pipermail.eml,utf16.txt < "]);
  assert.equal((await sandbox.json("lookup", "pipermail.eml"))[0].from, "Ana Lopez <ana@example.com>");
  assert.equal((await sandbox.ok("export", "--format", "mbox")).match(/^From \S+ \w{3} /gm).length, 6);
});

test("a .pst file and a damaged .msg file are named with their cause", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("in/ana.pst", "!BDN");
  sandbox.write("in/cut.msg", createMsg({ 1000: TEXT }).subarray(0, 100));
  const { status, stderr } = await sandbox.run(["ingest", "in"]);
  assert.equal(status, 1);
  assert.match(stderr, /readpst -e -o DIRECTORY 'in\/ana\.pst'/);
  assert.match(stderr, /cut\.msg: not a readable Outlook/);
});

test("each sending under one file name is a doc, and a correction is another thread", async (t) => {
  const later = { id: "b@x", headers: ["Date: Tue, 5 Mar 2024 10:00:00 +0100"] };
  const { threads } = await ingestFiles(t, {
    "1/a.eml": createMail(),
    "2/a.eml": createMail(later),
    "3/a.eml": createMail({ to: "other@example.com" }),
    "disclaimer.eml": createMail({ body: `${TEXT}\n\nRegistered in Bern, number 4711.` }),
    "correction.eml": createMail({
      id: "c@x",
      headers: ["Date: Wed, 6 Mar 2024 10:00:00 +0100"],
      body: TEXT.replace("unsere", "untere"),
    }),
  });
  assert.match(threads.join("|"), /^a\.eml,a\.eml~\w+,a\.eml~\w+,disclaimer\.eml < \|correction\.eml < $/);
});

test("pictures and link targets distinguish mails", async (t) => {
  const createHtml = (id, href) =>
    createMail({ id, body: `<a href="${href}">Pay</a>`, headers: ["Content-Type: text/html"] });
  const createPicture = (id, bytes) =>
    createMail({
      id,
      body: `--b\nContent-Type: text/html\n\nSee <img src="cid:1">\n--b\nContent-Type: image/png\nContent-ID: <1>\n\n${bytes}\n--b--`,
      headers: ['Content-Type: multipart/related; boundary="b"'],
    });
  const { threads } = await ingestFiles(t, {
    "a.eml": createHtml("1", "https://bank.example/"),
    "b.eml": createHtml("2", "https://other.example/"),
    "c.eml": createPicture("3", "one"),
    "d.eml": createPicture("4", "two"),
    "e.eml": createPicture("5", "two"),
  });
  assert.deepEqual(threads, ["a.eml < ", "b.eml < ", "c.eml < ", "d.eml,e.eml < "]);
});

test("a forward as an attachment is linked, and neither a signature block nor another day's mail is a parent", async (t) => {
  const signature =
    "\n\nAna Lopez\nHead of Facilities, Example Trading\n12 Harbor Street, Portland\nPhone 555 0147, fax 555 0193";
  const createReply = (id, sent, text) =>
    makeMail({
      id,
      subject: "RE: Büro",
      body: `Yes.\n\nFrom: Lopez, Ana\nSent: ${sent}\nTo: Ops\nSubject: Büro\n\n${text}`,
    });
  const original = createMail({ body: `Here is the key.${signature}` });
  const { sandbox, threads } = await ingestFiles(t, {
    "original.eml": original,
    "forward.eml": makeMail({
      subject: "Fwd: Büro",
      body: `--b\n\nLook.\n--b\nContent-Type: message/rfc822\n\n${original}--b--`,
      headers: ['Content-Type: multipart/mixed; boundary="b"'],
    }),
    "reply.eml": createReply("1", "Monday, March 4, 2024 3:00 AM", `Here is the key.${signature}`),
    "same-day.eml": createReply("2", "Monday, March 4, 2024 10:17 AM", `Lunch at noon?${signature}`),
    "next-week.eml": createReply("3", "Monday, March 11, 2024 10:00 AM", `Here is the key.${signature}`),
  });
  assert.deepEqual(
    threads.filter((line) => line.endsWith(".eml")),
    ["forward.eml < original.eml", "reply.eml < original.eml"],
  );
  const [{ parentSummary }] = await sandbox.json("lookup", "next-week.eml");
  assert.deepEqual(parentSummary, { from: "Lopez, Ana", date: "Monday, March 11, 2024 10:00 AM", subject: "" });
});
