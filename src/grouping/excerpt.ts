// Bounds the text that is analyzed, and keeps the failures of the part that is left out.
import { FAILURE_WORDS } from "./lexicon.ts";

export interface Excerpt {
  text: string;
  /** A hash of the distinct failure lines that did not fit, or 0. */
  overflowHash: number;
}

const MAX_LINE_LENGTH = 1000;
/** Characters that are analyzed in full at each end of a text. */
const EDGE_LENGTH = 24_000;
const MAX_MIDDLE_LINE_COUNT = 200;
const FAILURE_PATTERN = new RegExp(
  [...FAILURE_WORDS, "not found", "no such", "no space", "could not"]
    .map((word) => (word.length < 5 && /^\w/.test(word) ? `\\b${word}\\b` : word))
    .join("|"),
  "i",
);

/** The index after the line at `start`. A longer line than `MAX_LINE_LENGTH` continues as another. */
export function findLineEnd(text: string, start: number): number {
  const line = text.slice(start, start + MAX_LINE_LENGTH);
  const newline = line.indexOf("\n");
  if (newline >= 0 || line.length < MAX_LINE_LENGTH) return start + (newline + 1 || line.length);
  return start + Math.max(line.lastIndexOf(" ") + 1, MAX_LINE_LENGTH / 2);
}

/** Hashes the words that contain no digit, so that log records which differ in ids and times count once. */
function hashWords(text: string, start: number, end: number): number {
  let lineHash = 0;
  let wordHash = 0;
  let hasDigit = false;
  for (let index = start; index <= end; index++) {
    const code = index < end ? text.charCodeAt(index) : 32;
    if (code > 64 || code === 45) wordHash = (Math.imul(wordHash, 31) + code) | 0;
    else if (code >= 48 && code <= 57) hasDigit = true;
    else {
      if (!hasDigit && wordHash) lineHash = Math.imul(lineHash ^ wordHash, 0x01000193);
      wordHash = 0;
      hasDigit = false;
    }
  }
  return lineHash >> 1;
}

export function extractExcerpt(text: string): Excerpt {
  if (text.length <= 2 * EDGE_LENGTH) return { text, overflowHash: 0 };
  let start = 0;
  while (start < EDGE_LENGTH) start = findLineEnd(text, start);
  const parts = [text.slice(0, start)];
  const seenHashes = new Set<number>();
  let overflowHash = 0;
  for (
    let end = findLineEnd(text, start);
    end <= text.length - EDGE_LENGTH;
    start = end, end = findLineEnd(text, end)
  ) {
    const hash = hashWords(text, start, end);
    if (seenHashes.has(hash)) continue;
    seenHashes.add(hash);
    const line = text.slice(start, end);
    if (!FAILURE_PATTERN.test(line)) continue;
    if (parts.length <= MAX_MIDDLE_LINE_COUNT) parts.push(line);
    else overflowHash ^= hash;
  }
  parts.push(text.slice(start));
  return { text: parts.map((part) => part.replace(/\n$/, "")).join("\n"), overflowHash };
}
