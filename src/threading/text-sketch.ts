import { computeHash32, mixHash } from "../util/hash.ts";
import { countOverlap, createSketch } from "../util/sketch.ts";
import { extractDigits } from "./normalize.ts";
import { countNegations } from "./typos.ts";

/** Summarizes a mail's own text or a quotation, to estimate how much of one is in the other. */
export interface TextSketch {
  /** The smallest hashes of its shingles, which are substrings of `SHINGLE_LENGTH` letters. */
  hashes: Uint32Array;
  length: number;
  /** A hash of its digits and its count of negations. */
  invariantHash: number;
  digitCount: number;
  /** Hashes of its first and last letters. */
  prefixHash: number;
  suffixHash: number;
}

const SHINGLE_LENGTH = 20;
const AFFIX_LENGTH = 24;
const SKETCH_SIZE = 192;
const HASH_BASE = 0x01000193;
const OUTGOING_FACTOR = Array<number>(SHINGLE_LENGTH).fill(HASH_BASE).reduce(Math.imul);

/** The shingle hashes below `limit`. */
function hashShingles(letters: string, limit: number): Uint32Array {
  if (letters.length < SHINGLE_LENGTH) return letters ? Uint32Array.of(computeHash32(letters)) : new Uint32Array();
  const hashes = new Uint32Array(letters.length - SHINGLE_LENGTH + 1);
  let count = 0;
  let rolling = 0;
  for (let index = 0; index < letters.length; index++) {
    rolling = (Math.imul(rolling, HASH_BASE) + letters.charCodeAt(index)) | 0;
    if (index >= SHINGLE_LENGTH)
      rolling = (rolling - Math.imul(OUTGOING_FACTOR, letters.charCodeAt(index - SHINGLE_LENGTH))) | 0;
    if (index < SHINGLE_LENGTH - 1) continue;
    const hash = mixHash(rolling);
    if (hash < limit) hashes[count++] = hash;
  }
  return hashes.subarray(0, count);
}

/** Sorting is most of the cost, so hashes well above the expected cutoff are dropped first. */
function sampleShingles(letters: string): Uint32Array {
  const limit = (2 ** 32 * 1.5 * SKETCH_SIZE) / letters.length;
  const sample = createSketch(hashShingles(letters, limit), SKETCH_SIZE);
  return sample.length === SKETCH_SIZE || limit >= 2 ** 32
    ? sample
    : createSketch(hashShingles(letters, Infinity), SKETCH_SIZE);
}

export function createTextSketch(normalizedText: string, text: string): TextSketch {
  const digits = extractDigits(normalizedText);
  return {
    hashes: sampleShingles(normalizedText),
    length: normalizedText.length,
    invariantHash: computeHash32(`${digits} ${countNegations(text)}`),
    digitCount: digits.length,
    prefixHash: computeHash32(normalizedText.slice(0, AFFIX_LENGTH)),
    suffixHash: computeHash32(normalizedText.slice(-AFFIX_LENGTH)),
  };
}

export interface Overlap {
  /** The fraction of the quotation that is in the original. */
  foundRatio: number;
  /** The fraction of the original that is in the quotation. */
  quotedRatio: number;
  letterCount: number;
}

export function measureOverlap(quotation: TextSketch, original: TextSketch): Overlap {
  const { shared, inA, inB } = countOverlap(quotation.hashes, original.hashes, SKETCH_SIZE);
  if (shared === 0) return { foundRatio: 0, quotedRatio: 0, letterCount: 0 };
  return { foundRatio: shared / inA, quotedRatio: shared / inB, letterCount: (shared / inA) * quotation.length };
}
