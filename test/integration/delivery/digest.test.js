import assert from "node:assert/strict";
import { test } from "node:test";
import { simpleParser } from "mailparser";
import { makeLargeAlert, makeRandomText } from "../../support/bulky.js";
import { withClock } from "../../support/launch.js";
import {
  collectDeliveredMails,
  extractOriginals,
  isDigest,
  makeAlert,
  makeMail,
  toSortedTexts,
} from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { generateArray, makeWord, runTimeline } from "../../support/timeline.js";

const toSimultaneousEvents = (mails) => mails.map((raw) => [0, raw]);
const parseLastMail = ({ inbox }) => simpleParser(inbox.at(-1).raw);

test("a digest threads under the first mail, and says what happened", async () => {
  const from = (n) => `app@web${n % 2}.example.com`;
  const events = generateArray(11, (n) => [
    n,
    makeAlert(n + 100, "export", { from: from(n), id: `m${n}@example.com` }),
    from(n),
  ]);
  const digest = await parseLastMail(await runTimeline(events));
  assert.deepEqual(digest.from.value, [{ name: "Bulkdozer (10 mails)", address: "postmaster@example.com" }]);
  assert.deepEqual(
    [digest.subject, digest.inReplyTo, digest.references, digest.to.text],
    [
      "No mail since 12:10 UTC (10 mails): Job export failed",
      "<m0@example.com>",
      "<m0@example.com>",
      "ops@example.com",
    ],
  );
  assert.equal(digest.headers.get("auto-submitted"), "auto-generated");
  assert.equal(digest.headers.get("x-bulkdozer-count"), "10");
  assert.equal(digest.headers.get("x-bulkdozer-kind"), "repeats");
  assert.match(digest.headers.get("x-bulkdozer-group"), /^\w{12}$/);
  assert.match(
    digest.text,
    /^10 mails in 9 min\.\n\nNo mail since 12:10 UTC.*Mail rate +1 a minute\n.*bulkdozer mute \w{12} --for 1d/s,
  );
  for (const part of [digest.text, digest.html]) {
    for (const fact of [/could not process order 110/, /101 to 110, latest 110/, /web0\S* \(5\)/, /web1\S* \(5\)/]) {
      assert.match(part, fact);
    }
  }
  assert.deepEqual(
    digest.attachments.map(({ contentType }) => contentType),
    ["application/gzip", ...Array(5).fill("message/rfc822")],
  );
});

test("a digest has our own envelope sender, and a bulk of one is the original with its own", async (t) => {
  const sandbox = createSandbox(t, { from: "bulk@example.com", digest_interval: "0" });
  const senders = { same: [1, 1, 1], mixed: [1, 1, 2], single: [1, 2] };
  const last = {};
  for (const [problem, hosts] of Object.entries(senders)) {
    for (const [n, host] of hosts.entries()) {
      last[problem] = makeAlert(n, problem);
      await sandbox.filter(last[problem], { sender: `app@web${host}.example.com` });
    }
  }
  await sandbox.ok("flush", "--all");
  const sent = sandbox.sent().slice(3);
  assert.deepEqual(
    sent.map(({ sender }) => sender),
    ["bulk@example.com", "bulk@example.com", "app@web2.example.com"],
  );
  assert.equal((await simpleParser(sent[0].raw)).replyTo.text, "app@example.com");
  assert.deepEqual(sent[2].raw, last.single);
});

test("the archive gives back every byte, whatever the lines look like", async () => {
  const tails = [
    "",
    "\n\n\n",
    "\nFrom a@b Mon Jan  5 12:00:00 2026\n>From x\n>>From y\nFrom ",
    "\r\n\rFrom \0\xff\r\n",
  ];
  const mails = ["", ...tails].map((tail, n) => Buffer.from(`${makeAlert(n)}end${tail}`, "latin1"));
  const { inbox } = await runTimeline(toSimultaneousEvents(mails), { rules: [{ subject: "*", group: "all" }] });
  assert.deepEqual(await extractOriginals(inbox[1].raw), mails.slice(1));
});

test("zstd is used where gzip would need a second digest", async () => {
  const run = await runTimeline(
    toSimultaneousEvents(generateArray(11, (n) => makeLargeAlert(n, makeRandomText(0, 60e3)))),
    {
      max_size: 300e3,
    },
  );
  assert.equal(run.inbox.length, 2);
  assert.match((await parseLastMail(run)).attachments[0].filename, /\.mbox\.zst$/);
});

test("a bulk that outgrows max_size goes at the next flush, in digests that each fit", async () => {
  const { inbox } = await runTimeline(
    toSimultaneousEvents(generateArray(40, (n) => makeLargeAlert(n, makeRandomText(n, 10e3)))),
    {
      max_size: 100e3,
    },
  );
  assert.deepEqual(
    inbox.flatMap(({ mails }) => mails),
    generateArray(40, (n) => n),
  );
  assert.ok(inbox.length <= 12, `${inbox.length} mails`);
  for (const { raw, minute } of inbox.slice(1)) {
    assert.ok(`${raw}`.replaceAll("\n", "\r\n").length <= 100e3);
    assert.equal(minute, 1);
  }
  const ids = inbox.map(({ raw }) => /^Message-ID:\s+(\S+)/m.exec(raw)[1]);
  assert.equal(new Set(ids).size, inbox.length);
});

test("the parts of a split bulk keep to the ceiling", async () => {
  const { inbox } = await runTimeline(
    toSimultaneousEvents(generateArray(30, (n) => makeLargeAlert(n, makeRandomText(n, 10e3)))),
    {
      max_size: 60e3,
      ceiling: 4,
    },
  );
  assert.equal(new Set(inbox.flatMap(({ mails }) => mails)).size, 30);
  const busiest = Math.max(
    ...Map.groupBy(inbox, ({ minute }) => minute)
      .values()
      .map(({ length }) => length),
  );
  assert.ok(inbox.length > 8 && busiest <= 4, `${inbox.length} mails, ${busiest} in one minute`);
});

test("a digest has no line that a relay would refuse, and no colour codes", async () => {
  const long = { subject: "x".repeat(3000), body: `\x1b[31mError:\x1b[0m ${"y".repeat(3000)}` };
  const run = await runTimeline(
    toSimultaneousEvents(generateArray(3, (n) => makeMail({ ...long, id: `${n}${"z".repeat(985)}@example.com` }))),
  );
  assert.doesNotMatch(`${run.inbox[1].raw}`, /^.{999}/m);
  assert.match((await parseLastMail(run)).text, /^> Error: y/m);
});

test("the overflow digest lists the problems that it carries", async () => {
  const digest = await parseLastMail(
    await runTimeline(toSimultaneousEvents(generateArray(6, (n) => makeAlert(n, makeWord(n)))), { ceiling: 3 }),
  );
  assert.match(digest.subject, /^4 mails over the ceiling, 4 problems: Error: could not process/);
  for (const n of [2, 3, 4, 5]) assert.ok(digest.text.includes(`Job ${makeWord(n)} failed`));
});

test("text from a mail stays text in a digest's headers and parts", async () => {
  const hostile = '-x\r\nBcc: spy@example.com\r\n\r\n<script>a()</script><img src="x">\x1b[2J\u202e =?utf-8?q?=0A?=';
  const subject = `=?utf-8?b?${Buffer.from(hostile).toString("base64")}?=`;
  const body = `Error: ${hostile}`;
  const run = await runTimeline(
    toSimultaneousEvents(generateArray(3, (n) => makeMail({ subject, body, id: `a\rBcc: x${n}@example.com` }))),
  );
  const digest = await parseLastMail(run);
  assert.ok(run.inbox[1].digest && !digest.headers.has("bcc"));
  assert.match(digest.subject, /: -x Bcc: spy@example.com <script>/);
  assert.doesNotMatch(digest.html, /<script|<img/);
  for (const part of [digest.subject, digest.text, digest.html]) assert.doesNotMatch(part, /[^\P{Cc}\n]|\u202e/u);
});

test("release sends a digest again under the same Message-ID, until keep is over", async (t) => {
  const [sandbox, mails] = [
    createSandbox(t),
    generateArray(3, (n) => makeAlert(n, "export", { id: `m${n}@example.com` })),
  ];
  for (const raw of mails) await sandbox.filter(raw, withClock(0));
  const [{ bulks }] = [JSON.parse((await sandbox.run(["status", "--json"], withClock(0))).stdout)];
  const release = (id, minute) => sandbox.run(["release", id], withClock(minute));
  assert.equal((await release(bulks[0].group, 1)).stdout, "Sent 1 mail.\n");
  const { messageId } = await simpleParser(sandbox.sent()[1].raw);
  const week = 7 * 24 * 60;
  await sandbox.run(["flush"], withClock(week - 1));
  for (const id of [String(bulks[0].bulk), bulks[0].group, "m2@example.com", messageId]) {
    assert.equal((await release(id, week - 1)).status, 0, id);
  }
  const digests = sandbox.sent().slice(1);
  assert.ok(digests.length === 5 && digests.every(({ raw }) => isDigest(raw) && raw.includes(messageId)));
  assert.deepEqual(await collectDeliveredMails(digests.slice(-1)), toSortedTexts(mails.slice(1)));

  await sandbox.run(["flush"], withClock(2 * week));
  const late = await release("m2@example.com", 2 * week);
  assert.deepEqual([late.status, /longer ago than keep/.test(late.stderr)], [1, true]);
  assert.equal((await sandbox.json("lookup", "m2@example.com"))[0].outcomes[0].state, "digested");
});
