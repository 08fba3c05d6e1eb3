// Reduces a text to what every copy preserves: its letters and numbers, without case, whitespace or punctuation.
// Noise is removed first and abbreviations are unified afterwards, since a stray character may split any word.
import { memoize } from "../util/memoize.ts";

/** Long and short forms, as `extractLetters` returns them. A form precedes those that are its prefix. */
export const ABBREVIATIONS: readonly (readonly [long: string, short: string])[] = [
  ["assoonaspossible", "asap"],
  ["foryourinformation", "fyi"],
  ["bytheway", "btw"],
  ["approximately", "approx"],
  ["because", "bc"],
  ["please", "pls"],
  ["plz", "pls"],
  ["thanks", "thx"],
  ["cannot", "cant"],
  ["willnot", "wont"],
  ["willnt", "wont"],
  ["shallnot", "shant"],
  ["letus", "lets"],
  ["iam", "im"],
  ["itis", "its"],
  ["thatis", "thats"],
  ["thereis", "theres"],
  ["whatis", "whats"],
  ["with", "w"],
  ["will", "ll"],
  ["have", "ve"],
  ["are", "re"],
  ["not", "nt"],
];
const SHORT_FORMS = new Map(ABBREVIATIONS);
const LONG_FORM_PATTERN = new RegExp([...SHORT_FORMS.keys()].join("|"), "g");
const NON_ASCII_PATTERN = /[\u0080-\uffff]/;

const [UNKNOWN, OTHER, LETTER, COMBINING, DIGIT, CURRENCY] = [0, 1, 2, 3, 4, 5];
const CLASSES = new Uint8Array(0x10000).fill(OTHER, 0, 0x80).fill(LETTER, 0x61, 0x7b).fill(DIGIT, 0x30, 0x3a);
CLASSES.fill(CURRENCY, 0x24, 0x26);

function classifyCharacter(code: number): number {
  const character = String.fromCharCode(code);
  let found = OTHER;
  // An emoji can be a whole reply, so it counts as a letter, as does every character outside the basic plane.
  if (/[\p{L}\p{Cs}\p{Emoji_Presentation}]/u.test(character) && character !== "ʼ") found = LETTER;
  else if (/\p{M}/u.test(character) && !/[\ufe00-\ufe0f]|\u0307/.test(character)) found = COMBINING;
  else if (/\p{Nd}/u.test(character)) found = DIGIT;
  else if (/\p{Sc}/u.test(character)) found = CURRENCY;
  CLASSES[code] = found;
  return found;
}

function foldCase(text: string): string {
  // Upper case first, so that ß equals SS. Each operator keeps its meaning in ASCII.
  const folded = NON_ASCII_PATTERN.test(text)
    ? text
        .normalize("NFKC")
        .toUpperCase()
        .toLowerCase()
        .replace(/[ς−≤≥]/g, (found) => ({ ς: "σ", "−": "-", "≤": "<=" })[found] ?? ">=")
    : text.toLowerCase();
  return folded.replaceAll("&", " and ").replace(/w\/o\b/g, "without");
}

const isNumberSeparator = (code: number): boolean => (code >= 0x2c && code <= 0x2f) || code === 0x3a;

/** The part of the punctuation `text[start..end]` before a number that changes its value: a separator, an operator or a sign. */
function findNumberMarks(text: string, start: number, end: number, previousClass: number): string {
  let separator = "";
  let operator = "";
  let hasSpace = false;
  for (let index = start; index < end; index++) {
    const code = text.charCodeAt(index);
    hasSpace ||= code <= 0x20;
    if (code === 0x3c || code === 0x3e)
      operator = text.charCodeAt(index + 1) === 0x3d ? `${text[index]}=` : `${text[index]}`;
    else if (code === 0x0a) operator = "";
    else if (!separator && isNumberSeparator(code)) separator = text[index] as string;
  }
  if (previousClass === DIGIT && separator && !hasSpace && !operator) return separator;
  // A hyphen is a sign if it touches the number and does not join it to a word.
  const isDetached = end - start > 1 ? text[end - 2] !== "-" : previousClass === OTHER || previousClass === CURRENCY;
  return text[end - 1] === "-" && isDetached ? `${operator}-` : operator;
}

const SCRATCH_LENGTH = 32_768;
let scratchBuffer: Uint16Array | undefined;

/** Allocating costs more than normalizing a short text. */
function getScratchBuffer(): Uint16Array {
  scratchBuffer ??= new Uint16Array(SCRATCH_LENGTH);
  return scratchBuffer;
}

function toLatin1(codes: Uint16Array): string {
  const bytes = Buffer.allocUnsafe(codes.length);
  bytes.set(codes);
  return bytes.toString("latin1");
}

/** Positions in the result of `extractLetters`. */
export interface LetterPositions {
  wordStarts: number[];
  /** The punctuation and whitespace that preceded each number. */
  numberPrefixes: Map<number, string>;
}

/** `We'll pay -$1.50!` gives `wellpay-$1.50`. The result for two lines is the concatenation of the results for each. */
export function extractLetters(original: string, positions?: LetterPositions): string {
  const text = foldCase(original);
  const output = text.length <= SCRATCH_LENGTH ? getScratchBuffer() : new Uint16Array(text.length);
  let length = 0;
  let previousClass = OTHER;
  let gapStart = 0;
  let allBits = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    let characterClass = CLASSES[code] as number;
    if (characterClass === UNKNOWN) characterClass = classifyCharacter(code);
    if (characterClass === OTHER) continue;
    if (characterClass === COMBINING) {
      if (previousClass !== LETTER || gapStart < index) continue;
      characterClass = LETTER;
    }
    if (characterClass !== LETTER && gapStart < index) {
      positions?.numberPrefixes.set(length, text.slice(gapStart, index));
      const marks = findNumberMarks(text, gapStart, index, previousClass);
      for (let offset = 0; offset < marks.length; offset++) output[length++] = marks.charCodeAt(offset);
    }
    if (positions && (gapStart < index || characterClass !== previousClass)) positions.wordStarts.push(length);
    output[length++] = code;
    allBits |= code;
    previousClass = characterClass;
    gapStart = index + 1;
  }
  // One-byte strings are faster to search and to hash.
  return allBits < 0x100
    ? toLatin1(output.subarray(0, length))
    : Buffer.from(output.buffer, 0, 2 * length).toString("utf16le");
}

/** Replaces each long form in the result of `extractLetters` with its short form, wherever it occurs. */
export function abbreviateLetters(letters: string): string {
  return letters.replace(LONG_FORM_PATTERN, (long) => SHORT_FORMS.get(long) as string);
}

export const normalizeText = (text: string): string => abbreviateLetters(extractLetters(text));

const MIN_CACHED_TEXT_LENGTH = 2000;
const MAX_CACHED_PARAGRAPH_LENGTH = 16_000;
const extractCachedLetters = memoize(extractLetters, MAX_CACHED_PARAGRAPH_LENGTH);

/** The same as `normalizeText`, and faster for long alerts, which repeat most of their paragraphs. */
export function normalizeRepetitiveText(text: string): string {
  if (text.length < MIN_CACHED_TEXT_LENGTH) return normalizeText(text);
  return abbreviateLetters(text.split("\n\n").map(extractCachedLetters).join(""));
}

const SLICE_LENGTH = 65_536;

/** `replace` returns a rope with a node for each match, which for a long table of numbers takes hundreds of MB. */
function removeCharacters(text: string, pattern: RegExp): string {
  let result = "";
  for (let start = 0; start < text.length; start += SLICE_LENGTH)
    result += text
      .slice(start, start + SLICE_LENGTH)
      .split(pattern)
      .join("");
  return result;
}

export const removeNumberMarks = (letters: string): string => removeCharacters(letters, /[-.,:/<>=]/);

/** The digits and currency signs of normalized text. */
export const extractDigits = (letters: string): string => removeCharacters(letters, /[^\d$%€£¥]+/);
