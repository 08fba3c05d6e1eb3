// Seeded. For a longer search: FUZZ_SEED=2 FUZZ_TIMES=20 node --test test/unit/mime/fuzz.test.js
import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { extractFeatures } from "../../../src/app/index/extract.ts";
import { ingestMails } from "../../../src/app/index/ingest.ts";
import { formatMboxEntry, splitMbox } from "../../../src/archive/mbox.ts";
import { parseSavedText } from "../../../src/archive/saved-text.ts";
import { convertHtmlToText } from "../../../src/mime/html.ts";
import { openStore } from "../../../src/store/open.ts";
import { makeMail } from "../../support/mail.js";
import { runTimeline } from "../../support/timeline.js";

const { FUZZ_SEED = 1, FUZZ_TIMES = 1 } = process.env;
const checkProperty = (runs, ...parts) =>
  fc.assert(fc.asyncProperty(...parts), { seed: Number(FUZZ_SEED), numRuns: runs * FUZZ_TIMES });

const createJoinedArbitrary = (chunks, maxLength = 60) =>
  fc.array(fc.constantFrom(...chunks), { maxLength, size: "max" }).map((list) => list.join(""));
const SPECIAL_CHARACTERS = [
  ..." \t\n\n\n\r\0\x1b.,:;/\\-_=@<>()[]{}\"'*#%&|$?aZ07é错\u202e\u2028",
  "😀",
  "\ud83d",
  "İ",
];
const MAIL_FRAGMENTS = `From: a@example.com\n|To: b@example.com\n|Subject: |Date: 5 Jan 2026 12:00\n|Re: |Fwd: |\n> |\n>> |\n-- \n|
On Monday, A wrote:\n|\n-----Original Message-----\n|Error: |failed |OK |status 503|Traceback (most recent call last):\n|
  File "a.py", line 3, in b\n|\n    at a (/b.js:1:2)|Caused by: |{"error":|"a":[1]}|__proto__|constructor: |toString |Host: |
https://example.com/a?b=1|192.0.2.1|2026-01-05T12:00:00Z|0x7f3a|=?utf-8?q?=0A?=|Shall we meet on Monday at the office? `;
const text = createJoinedArbitrary([...SPECIAL_CHARACTERS, ...MAIL_FRAGMENTS.split("|")]);
const TAGS = "p pre br th td tr blockquote script title svg b".split(" ").flatMap((tag) => [`<${tag}>`, `</${tag}>`]);
const html = createJoinedArbitrary([
  ...SPECIAL_CHARACTERS,
  ...TAGS,
  "<svg/>",
  "<!--",
  "-->",
  "<![CDATA[",
  "&amp;",
  "&#x110000;",
  "&#0",
]);

const headers = fc.array(
  fc
    .tuple(
      fc.constantFrom(..."Date References In-Reply-To Received Content-Type Content-Transfer-Encoding".split(" ")),
      fc.oneof(text, fc.constantFrom("<0@example.com>", "<1@example.com>", "text/html", "base64", "1 Jan 275760")),
    )
    .map(([name, value]) => `${name}: ${value.replace(/[\r\n]/g, " ")}`),
  { maxLength: 3 },
);
const line = text.map((value) => value.replaceAll("\n", " "));
const parts = fc.record({ subject: line, from: line, body: fc.oneof(text, text, html), headers });

test("an mbox returns the bytes that were written, however it is cut into chunks", async () => {
  const raw = createJoinedArbitrary([
    ..."\n\n\r>a\0\xff",
    "From ",
    "From a@b Mon Jan  5 12:00:00 2026\n",
    "To: a\n",
    "x".repeat(900),
  ]);
  await checkProperty(
    500,
    fc.array(raw, { minLength: 1 }),
    line,
    fc.integer({ min: 50, max: 5000 }),
    async (raws, from, size) => {
      const mails = raws.map((one) => Buffer.from(one, "latin1"));
      const whole = Buffer.concat(mails.flatMap((one) => formatMboxEntry(from, 0, one)));
      async function* generateChunks() {
        for (let at = 0; at < whole.length; at += size) yield whole.subarray(at, at + size);
      }
      assert.deepEqual(await Array.fromAsync(splitMbox(generateChunks()), (entry) => entry.raw), mails);
    },
  );
});

test("no HTML hides the text before it, or leaves an empty line", async () => {
  await checkProperty(2000, html, async (source) => {
    const lines = convertHtmlToText(`<p>start</p>${source}`).split("\n");
    assert.ok(lines[0] === "start" && lines.every((one) => one.trim()));
  });
});

test("a saved text is read, or refused for its missing headers", async () => {
  await checkProperty(2000, text, async (source) => {
    const result = await parseSavedText(Buffer.from(source)).catch((error) => error);
    if (result instanceof Error) assert.match(result.message, /^no From: line/);
    else assert.ok(source.toWellFormed().replace(/\r\n?/g, "\n").includes(result.text));
  });
});

test("any mail is parsed, and its copies arrive whole in a well-formed digest", async () => {
  await checkProperty(150, parts, async (own) => {
    const { inbox, reasons } = await runTimeline(
      [0, 1, 2].map((n) => [0, makeMail({ ...own, id: `${n}@example.com` })]),
    );
    assert.ok(!reasons.includes("unparsed"));
    assert.deepEqual(
      inbox.flatMap(({ mails }) => mails),
      [0, 1, 2],
    );
    for (const { raw } of inbox.filter(({ digest }) => digest)) {
      // Attached mails keep their own bytes.
      const [ownParts] = raw.toString("latin1").split("\nContent-Type: message/rfc822", 1);
      assert.doesNotMatch(ownParts, /[^ -~\t\n]|^.{999}/m);
    }
  });
});

test("any mails can be indexed, and their links form no cycle", async () => {
  await checkProperty(60, fc.array(parts, { maxLength: 8 }), async (list) => {
    async function* generateEntries() {
      for (const [n, own] of list.entries()) {
        const body = `${own.body}\n${list.at(n - 1).body.replace(/^/gm, "> ")}`;
        yield { location: "", raw: makeMail({ ...own, body, id: `${n}@example.com` }) };
      }
    }
    const store = await openStore("");
    const { readCount: read } = await ingestMails(store, extractFeatures(generateEntries()), {
      onReadFailure: ({ error }) => assert.fail(error),
    });
    const [{ rooted, threads }] = await store.all(`WITH RECURSIVE below AS (
        SELECT signature FROM canonical_thread WHERE parent_signature IS NULL
        UNION SELECT t.signature FROM canonical_thread t JOIN below ON t.parent_signature = below.signature)
      SELECT count(*) AS rooted, (SELECT count(*) FROM canonical_thread) AS threads FROM below`);
    await store.close();
    assert.deepEqual([read, rooted], [list.length, threads]);
  });
});
