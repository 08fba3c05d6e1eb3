// The benchmarks' input: alerts from the corpus, the user's mboxes, and generated conversations.
import assert from "node:assert/strict";
import { appendFileSync, readFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { gunzipSync, zstdDecompressSync } from "node:zlib";
import { loadCorpus, makeMail, makeMbox, splitMbox } from "../test/support/mail.js";

const SETS_BY_SIZE = { "1 KB": "nagios", "14 KB": "django", "120 KB": "django-html" };
const DECOMPRESSORS = { ".gz": gunzipSync, ".zst": zstdDecompressSync };
const SYLLABLES = "ka lo mi ne ru sa ti vo be da fu gi ho ja pe zu".split(" ");

let serial = 0;

export function loadMbox(path) {
  const bytes = readFileSync(path);
  const mails = splitMbox(DECOMPRESSORS[extname(path)]?.(bytes) ?? bytes);
  assert.ok(mails.length > 0, `${path} is not an mbox`);
  return { name: basename(path).replace(/\.mbox.*/, ""), path, mails };
}

/** The mails of a set in test/corpus/storms, or with `oneProblem` those of its most frequent problem. */
export function loadAlerts(set, { oneProblem = false } = {}) {
  const entries = loadCorpus(`storms/${set}`);
  const problems = [...Map.groupBy(entries, ({ label }) => label).values()].sort((a, b) => b.length - a.length);
  return (oneProblem ? problems[0] : entries).map(({ raw }) => raw);
}

/** One input of each size, then `mboxes`. */
export const listInputs = (mboxes, options) => [
  ...Object.entries(SETS_BY_SIZE).map(([name, set]) => ({ name, mails: loadAlerts(set, options) })),
  ...mboxes,
];

/** Returns a function from an index to a mail. It cycles through `mails`, with a unique Message-ID and last line. */
export function createMailSource(mails) {
  const texts = mails.map((raw) => raw.toString("latin1"));
  return (index) => {
    const text = texts[index % texts.length].replace(/^message-id: *</im, `$&${++serial}.`);
    return Buffer.from(`${text}${serial}\n`, "latin1");
  };
}

/** The repeats of one problem, of 14 KB each. */
export const createStormSource = () => createMailSource(loadAlerts("django", { oneProblem: true }));

/** A distinct word of letters for each number. */
export const makeWord = (number) => [...number.toString(16)].map((digit) => SYLLABLES[Number(`0x${digit}`)]).join("");

/** Conversations of four mails. Each has `lineCount` new lines above its quotation, and half have no In-Reply-To. */
export function* generateConversations(mailCount, lineCount, seed = 1) {
  let state = seed;
  const nextRandom = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  // Word frequencies follow Zipf's law.
  const makeWords = (length) => Array.from({ length }, () => makeWord(Math.floor(30000 ** nextRandom()))).join(" ");
  let [subject, quotation] = ["", ""];
  for (let index = 0; index < mailCount; index++) {
    const isReply = index % 4 > 0;
    if (!isReply) [subject, quotation] = [makeWords(5), ""];
    const [from, date] = [`${makeWords(1)}@example.com`, new Date(17e11 + index * 6e4).toUTCString()];
    const body = Array.from({ length: lineCount }, () => makeWords(11)).join("\n") + quotation;
    const headers = [`Date: ${date}`, ...(index % 2 ? [`In-Reply-To: <${seed}.${index - 1}@example.com>`] : [])];
    yield makeMail({
      id: `${seed}.${index}@example.com`,
      from,
      subject: isReply ? `Re: ${subject}` : subject,
      body,
      headers,
    });
    quotation = `\n\nOn ${date}, ${from} wrote:\n${body.replace(/^/gm, "> ")}`;
  }
}

export function writeMbox(path, mails) {
  for (const raw of mails) appendFileSync(path, makeMbox([{ raw, at: 17e11 }]));
  return path;
}
