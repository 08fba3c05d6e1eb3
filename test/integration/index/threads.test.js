// Which docs are one thread, and which thread answers which.
import assert from "node:assert/strict";
import { test } from "node:test";
import { describeThreads, makeConversations } from "../../support/conversations.js";
import { makeMail } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";

const formatSavedText = (text, { from = "sales@example.com", subject = "The offer" } = {}) =>
  `From: ${from}\nTo: legal@example.com\nSubject: ${subject}\n\n${text}\n`;

async function ingestFiles(t, files) {
  const sandbox = createSandbox(t);
  for (const [name, content] of Object.entries(files)) sandbox.write(`in/${name}`, content);
  await sandbox.ok("ingest", "in");
  const threads = await sandbox.json("threads");
  return { threads, findThread: (doc) => threads.find(({ docs }) => docs.includes(doc)) };
}

const LONG = "after the review by both of our teams, as we agreed on the telephone.";

const COPIES = {
  "case and punctuation": ["Please sign the contract, today!", "PLEASE sign the contract today"],
  "noise in contractions": ["I'm sure you've seen it", "I⁔'m sure you'\nve se en it"],
  "noise in numbers": ["Pay $12.50 at 10:30 for 10", "Pay $12. 50 at 1·0:3 0 for 1∘0"],
  "a gateway's banner": [
    `Sign it ${LONG}`,
    `CAUTION: This email originated from outside of the company. Do not click links.\n\nSign it ${LONG}`,
  ],
  wrapping: ["Please sign the contract today", "Please  sign the\ncon-\ntract\ttoday"],
  abbreviations: ["Terms & prices can't change, pls wait", "Terms and prices cannot change, please wait"],
  "quote marks": ["They said “it’s ready”", `They said "it's ready"`],
  "German case": ["Die Straße ist gesperrt", "DIE STRASSE IST GESPERRT"],
  "composed letters": ["Le café est fermé", "Le cafe\u0301 est ferme\u0301"],
  typos: [`We will deliver the machines ${LONG}`, `We will delvier the machnes ${LONG}`],
  "a mistyped ordinal": [`Read the first page ${LONG}`, `Read the firt page ${LONG}`],
};

const NEAR_MISSES = {
  amount: [`Pay $1.50 ${LONG}`, `Pay $150 ${LONG}`],
  operator: [`Sell at < 50 ${LONG}`, `Sell at > 50 ${LONG}`],
  "link target": ["Pay here<https://bank.example/a>", "Pay here<https://evil.example/a>"],
  sign: [`The balance is -40 ${LONG}`, `The balance is 40 ${LONG}`],
  date: [`Due 1/12/2027 ${LONG}`, `Due 11/2/2027 ${LONG}`],
  month: [`We start in June ${LONG}`, `We start in July ${LONG}`],
  "number in words": [`We need sixty ${LONG}`, `We need sixth ${LONG}`],
  negation: [`We will now sign ${LONG}`, `We will not sign ${LONG}`],
  "long negation": [`Use the newer one ${LONG}`, `Use the never one ${LONG}`],
  "first letter": [`The agency was hired ${LONG}`, `The agency was fired ${LONG}`],
  Cyrillic: ["Договор подписан", "Платёж отменён"],
  Chinese: ["合同已经签署，请在周五之前付款给我们的供应商", "合同已经签署，请在周三之前付款给我们的供应商"],
};

test("copies share a thread, and near misses do not", async (t) => {
  const pairs = Object.entries({ ...COPIES, ...NEAR_MISSES });
  const files = pairs.flatMap(([kind, texts]) =>
    texts.map((text, side) => [`${kind} ${side}.txt`, formatSavedText(text, { subject: kind })]),
  );
  const { findThread } = await ingestFiles(t, Object.fromEntries(files));
  const merged = pairs
    .map(([kind]) => kind)
    .filter((kind) => findThread(`${kind} 0.txt`) === findThread(`${kind} 1.txt`));
  assert.deepEqual(merged, Object.keys(COPIES));
});

test("two people's thanks are two threads, and text and HTML forms are one", async (t) => {
  const { findThread } = await ingestFiles(t, {
    "a.txt": formatSavedText("Thanks!"),
    "b.txt": formatSavedText("Thanks!", { from: "support@example.com" }),
    "plain.eml": makeMail({ body: "Terms & prices\nfollow tomorrow." }),
    "html.eml": makeMail({
      body: "<p>Terms &amp; <b>prices</b></p>follow tomorrow.",
      headers: ["Content-Type: text/html"],
    }),
  });
  assert.notEqual(findThread("a.txt"), findThread("b.txt"));
  assert.deepEqual(findThread("plain.eml").docs, ["html.eml", "plain.eml"]);
});

const SENTENCES = [
  "The pump in the north hall has been losing pressure since the weekend shift.",
  "Could somebody from maintenance check the seals before the inspection?",
];
const TEXT = SENTENCES.join("\n");
const QUOTED = TEXT.replace(/^/gm, "> ");
const AUTHOR = "Plant <plant@example.com>";
const formatBlock = (from, date, to, subject) =>
  `${from}: ${AUTHOR}\n${date}: 5.1.2027 10:00\n${to}: ops@example.com\n${subject}: Pump`;

const REPLIES = {
  attribution: `Will do.\n\nOn Tue, 5 Jan 2027 at 10:00, ${AUTHOR} wrote:\n${QUOTED}`,
  "wrapped attribution": `Will do.\n\nAm 05.01.2027 um 10:00 schrieb Plant <\nplant@example.com>:\n\n${QUOTED}`,
  "Japanese attribution": `了解しました。\n\n2027年1月5日(火) 10:00 ${AUTHOR}:\n${QUOTED}`,
  "attribution by id": `In message <1A2B@mx.example.com> you wrote:\n${QUOTED}\n\nWill do.`,
  "answer below": `${QUOTED}\n\nWill do.`,
  inline: `> ${SENTENCES[0]}\nSince Friday, really.\n> ${SENTENCES[1]}\nWill do.`,
  trimmed: `Plant wrote:\n> ${SENTENCES[1]}\n\nWill do.`,
  outlook: `Will do.\n\n-----Original Message-----\n${formatBlock("From", "Sent", "To", "Subject")}\n\n${TEXT}`,
  "ruled outlook": `Will do.\n${"_".repeat(32)}\n${formatBlock("Von", "Gesendet", "An", "Betreff")}\n\n${TEXT}`,
  "unlisted language": `Will do.\n\n${formatBlock("Sendandi", "Dagsetning", "Viðtakandi", "Efni")}\n\n${TEXT}`,
  "announced forward": `Look.\n\n> Vidarebefordrat brev:\n>\n${formatBlock("Från", "Datum", "Till", "Ämne").replace(/^/gm, "> ")}\n>\n${QUOTED}`,
  "one-line forward": `Look.\n\n----- Továbbított üzenet ----- Feladó: ${AUTHOR}Címzett: ops@example.com\n${TEXT}`,
  GroupWise: `Will do.\n\n>>> ${AUTHOR} 01/05/27 10:00AM >>>\n${TEXT}`,
  "Lotus Notes": `Will do.\n\n${AUTHOR} on 01/05/2027 10:00:00 AM\nTo: ops@example.com\ncc:\nSubject: Pump\n\n${TEXT}`,
  "bar marks": `Plant wrote:\n${TEXT.replace(/^/gm, "| ")}\n\nWill do.`,
  "initials as marks": `Plant writes:\n${TEXT.replace(/^/gm, "  PL> ")}\n\nWill do.`,
  "attribution without a colon": `Will do.\n\n---- On Tue, 05 Jan 2027 10:00:00 ${AUTHOR} wrote ----\n\n${TEXT}`,
  html: `<div>Will do.</div><div>On 5 Jan 2027, Plant wrote:</div><blockquote>${SENTENCES.join("<br>")}</blockquote>`,
};

test("a reply finds its parent by the quotation alone", async (t) => {
  const replies = Object.entries(REPLIES).map(([kind, body], index) => [
    `${kind}.eml`,
    makeMail({
      from: `desk${index}@example.com`,
      subject: "Re: Pump",
      body,
      headers: [`Content-Type: text/${kind === "html" ? "html" : "plain"}; charset=utf-8`],
    }),
  ]);
  const { findThread } = await ingestFiles(t, {
    "parent.eml": makeMail({ from: AUTHOR, subject: "Pump", body: TEXT }),
    "headless.txt": REPLIES.attribution,
    "decoy.eml": makeMail({
      from: AUTHOR,
      subject: "Pump",
      body: "The spare pump arrives on Monday, with its papers.",
    }),
    ...Object.fromEntries(replies),
  });
  for (const [name] of [...replies, ["headless.txt"]])
    assert.deepEqual(findThread(name).parentDocs, ["parent.eml"], name);
  assert.equal(findThread("decoy.eml").parent, null);
});

test("a quotation too short to match is linked by its author and time, in any zone", async (t) => {
  const createNote = (time, body) =>
    makeMail({ from: AUTHOR, subject: "Pump", body, headers: [`Date: 5 Jan 2027 ${time} +0000`] });
  const body = `On 1/5/27 4:17 AM, ${AUTHOR} wrote:\n> seals?\n\nWill do.`;
  const { findThread } = await ingestFiles(t, {
    "parent.eml": createNote("09:17:40", TEXT),
    "decoy.eml": createNote("09:45:00", "The spare pump arrives on Monday."),
    "child.eml": makeMail({ subject: "Re: Pump", body, headers: ["Date: 5 Jan 2027 10:00:00 +0000"] }),
  });
  assert.deepEqual(findThread("child.eml").parentDocs, ["parent.eml"]);
});

test("a chain of quotations never leads to a similar mail that was sent later", async (t) => {
  const createDatedMail = (day, options) => makeMail({ ...options, headers: [`Date: ${day} Jan 2027 10:00:00 +0000`] });
  const formatForward = (from, text) => `See below.\n\nFrom: ${from}\nTo: ops@example.com\nSubject: Pump\n\n${text}`;
  const { findThread, threads } = await ingestFiles(t, {
    "child.eml": createDatedMail(5, {
      subject: "Fw: Pump",
      body: formatForward("desk@example.com", formatForward(AUTHOR, TEXT)),
    }),
    "later.eml": createDatedMail(6, {
      from: AUTHOR,
      subject: "Pump",
      body: `It goes on, as reported yesterday. ${TEXT}`,
    }),
  });
  assert.equal(threads.length, 4);
  assert.ok(!threads.some(({ parent }) => parent === findThread("later.eml").thread));
});

test("a parent that is known only from a quotation is a placeholder until it arrives", async (t) => {
  const sandbox = createSandbox(t);
  const parent = formatSavedText(TEXT);
  const child = formatSavedText(`Will do.\n\n${parent}`, { from: "desk@example.com", subject: "Re: The offer" });
  await sandbox.ok("ingest", sandbox.write("child.txt", child));
  const [before] = await sandbox.json("lookup", "child.txt");
  assert.deepEqual(before.parentDocs, []);
  assert.match(before.parent, /^[\da-f]{32}$/);
  await sandbox.ok("ingest", sandbox.write("parent.txt", parent));
  assert.deepEqual(describeThreads(await sandbox.json("threads")), ["child.txt < parent.txt", "parent.txt < "]);
});

test("headers that answer each other form no cycle, and mails with one id are both kept", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("Maildir/cur/1", makeMail({ id: "a@x", body: "One", headers: ["In-Reply-To: <b@x>"] }));
  sandbox.write("Maildir/cur/2", makeMail({ id: "b@x", body: "Other", headers: ["In-Reply-To: <a@x>"] }));
  sandbox.write("Maildir/new/3", makeMail({ id: "c@x", body: "Invoice 17" }));
  sandbox.write("Maildir/new/4", makeMail({ id: "c@x", body: "Invoice 18" }));
  await sandbox.ok("ingest", "Maildir");
  const threads = await sandbox.json("threads");
  assert.equal(threads.filter(({ parent }) => parent).length, 1);
  assert.match(
    threads
      .flatMap(({ docs }) => docs)
      .sort()
      .join(),
    /^a@x,b@x,c@x,c@x~\w+$/,
  );
});

test("files as people save them give the same threads as clean ones", async (t) => {
  const { files, threads } = makeConversations();
  const transforms = [
    (text) => text.replaceAll("\n", "\r\n"),
    (text) => `\ufeff${text}`,
    (text) => text.replace(/^(?:From|To|Subject):/gm, (label) => label.toLowerCase()),
    (text) => `Saved from the inbox\n\n${text}`,
    (text) => `\n\n${text}`,
  ];
  const found = await ingestFiles(
    t,
    Object.fromEntries(files.map(([name, text], index) => [name, transforms[index % transforms.length](text)])),
  );
  assert.deepEqual(describeThreads(found.threads), threads);
});

test("a bad file is named and stops nothing, and a second run changes nothing", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("in/bad.txt", "A shopping list\n");
  sandbox.write("in/good.txt", formatSavedText(TEXT));
  const { status, stderr } = await sandbox.run(["ingest", "in"]);
  assert.equal(status, 1);
  assert.match(stderr, /bad\.txt: no From: line/);
  const threads = await sandbox.json("threads");
  assert.deepEqual(describeThreads(threads), ["good.txt < "]);
  await sandbox.ok("ingest", "in/good.txt");
  assert.deepEqual(await sandbox.json("threads"), threads);
});
