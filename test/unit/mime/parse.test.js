import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { parseMail } from "../../../src/mime/parse.ts";
import { MIN_COMPLETE_TEXT_LENGTH, parseAllParts, parseParts } from "../../../src/mime/parts.ts";
import { makeMail } from "../../support/mail.js";

const LONG_TEXT = "The export has failed again.\n".repeat(60);
const formatMultipart = (type, boundary, parts) =>
  `Content-Type: multipart/${type}; boundary="${boundary}"\n\n${parts.map((part) => `--${boundary}\n${part}\n`).join("")}--${boundary}--\n`;
const HTML_PART = "Content-Type: text/html\n\n<p>Failed</p>";
const PLAIN_PART = `Content-Type: text/plain\n\n${LONG_TEXT}`;
const part = fc.constantFrom(
  PLAIN_PART,
  HTML_PART,
  `Content-Type: text/plain\n\nShort${" ".repeat(1500)}`,
  `Content-Type: text/plain\nContent-Transfer-Encoding: base64\n\n${btoa("x".repeat(900))}`,
  "Content-Type: text/html\nContent-Disposition: attachment; filename=a.html\n\n<p>File</p>",
  "Content-Type: text/calendar\n\nBEGIN:VCALENDAR",
  "\nContent-Type: text/html",
  formatMultipart("related", "b-inner", [HTML_PART, "Content-Type: image/png\nContent-ID: <1>\n\nPNG"]),
);

function summarizeParts({ body, attachments }) {
  const isComplete = (body.text ?? "").trim().length >= MIN_COMPLETE_TEXT_LENGTH;
  return {
    text: body.text,
    html: isComplete ? undefined : body.html,
    files: attachments.map(({ checksum }) => checksum),
  };
}

test("skipping the HTML alternative changes nothing that is read of a mail", async () => {
  const leading = fc.oneof(fc.constant([PLAIN_PART, HTML_PART]), fc.tuple(part, part));
  const property = fc.asyncProperty(
    leading,
    fc.array(part, { maxLength: 2 }),
    fc.array(part, { maxLength: 2 }),
    fc.constantFrom("\n", "\r\n"),
    async (first, rest, siblings, newline) => {
      const alternative = formatMultipart("alternative", "b", [...first, ...rest]);
      const source = siblings.length > 0 ? formatMultipart("mixed", "outer", [alternative, ...siblings]) : alternative;
      const raw = Buffer.from(`Subject: a\n${source}`.replaceAll("\n", newline));
      assert.deepEqual(summarizeParts(await parseParts(raw)), summarizeParts(await parseAllParts(raw)));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
  const { body } = await parseParts(Buffer.from(formatMultipart("alternative", "b", [PLAIN_PART, HTML_PART])));
  assert.equal(body.html, undefined);
});

test("a byte order mark changes nothing", async () => {
  const raw = makeMail();
  assert.deepEqual(await parseMail(Buffer.from(`\ufeff${raw}`)), await parseMail(raw));
});
