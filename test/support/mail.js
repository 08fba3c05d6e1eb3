// Builds mails, and takes digests apart without any of the program's own code.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, zstdDecompressSync } from "node:zlib";
import { simpleParser } from "mailparser";

let serial = 0;

export function makeMail({
  subject = "Job failed",
  body = "Error: disk full",
  from = "app@example.com",
  to = "ops@example.com",
  id = `${++serial}@example.com`,
  headers = [],
} = {}) {
  const lines = [
    `From: ${from}`,
    `To: ${to}`,
    `Subject: ${subject}`,
    ...(id ? [`Message-ID: <${id}>`] : []),
    ...headers,
  ];
  return Buffer.from(`${lines.join("\n")}\n\n${body}\n`);
}

/** Report number `n` of one problem. Each `problem` is a plain word, and another problem. */
export function makeAlert(n, problem = "export", options = {}) {
  return makeMail({
    subject: `Job ${problem} failed`,
    body: `Error: could not process order ${n}\n    at ${problem} (/srv/app/${problem}.js:10:5)`,
    ...options,
  });
}

/** `entries` are `{ raw, at, sender }`, with `at` in milliseconds. */
export function makeMbox(entries) {
  const texts = entries.map(({ raw, at = 0, sender = "app@example.com" }) => {
    const [weekday, day, month, year, time] = new Date(at).toUTCString().replace(",", "").split(" ");
    const body = raw.toString("latin1").replace(/(^|\n)(?=>*From )/g, "$1>");
    return `From ${sender} ${weekday} ${month} ${day} ${time} ${year}\n${body}\n`;
  });
  return Buffer.from(texts.join(""), "latin1");
}

export function splitMbox(bytes) {
  const parts = bytes
    .toString("latin1")
    .split(/(?<=^|\n)From [^\n]*\n/)
    .slice(1);
  return parts.map((part) => Buffer.from(part.slice(0, -1).replace(/(^|\n)>(?=>*From )/g, "$1"), "latin1"));
}

/** A labelled set of test/corpus, such as `storms/django`. */
export function loadCorpus(name) {
  const base = join(import.meta.dirname, "../corpus", name);
  const labels = readFileSync(`${base}.labels`, "utf8").trim().split(/\s+/);
  return splitMbox(zstdDecompressSync(readFileSync(`${base}.mbox.zst`))).map((raw, index) => ({
    raw,
    label: labels[index],
  }));
}

export const isDigest = (raw) => /^X-Bulkdozer-Count: /m.test(raw.toString("latin1", 0, 4000).split(/\n\r?\n/)[0]);

/** The originals inside one outgoing mail: itself, or what its archive holds. */
export async function extractOriginals(raw) {
  if (!isDigest(raw)) return [raw];
  const { attachments, headers } = await simpleParser(raw);
  const [{ filename, content }] = attachments;
  const mails = splitMbox((filename.endsWith(".mbox.gz") ? gunzipSync : zstdDecompressSync)(content));
  assert.equal(mails.length, Number(headers.get("x-bulkdozer-count")));
  return mails;
}

/** All originals that `sent` carries, as sorted texts, to compare with `toSortedTexts(given)`. */
export async function collectDeliveredMails(sent) {
  const originals = (await Promise.all(sent.map(({ raw }) => extractOriginals(raw)))).flat();
  return toSortedTexts(originals.map(stripTraceHeader));
}

export const toSortedTexts = (raws) => raws.map((raw) => raw.toString("latin1")).sort();

/** Removes the Received header that `serve --smtp` adds. */
export function stripTraceHeader(raw) {
  return raw.subarray(
    /^Received: from .*\n\tby \S+ \(Bulkdozer\) .*\n\t.*\n/.exec(raw.toString("latin1", 0, 1000))?.[0].length ?? 0,
  );
}
