// Whether two texts differ only by typos. A wrong merge is worse than a missed one, so every difference must be a
// single edit inside a word where one letter does not change the meaning.
import { createWordSet } from "../util/text.ts";
import { ABBREVIATIONS, extractLetters, type LetterPositions } from "./normalize.ts";

const NEGATIONS = `no not nor never none cannot nicht kein keine keinen nie nein ne pas non jamais nunca ni não nao nem niet
  geen nee inte ikke ej ei nie не нет ни ні`;

/** Words whose meaning one edit can change. */
const SIGNIFICANT_WORDS =
  createWordSet(`${NEGATIONS} zero one two three four five six seven eight nine ten eleven twelve twenty thirty forty
  fifty sixty seventy eighty ninety hundred thousand million billion trillion milliard billiard first second third fourth fifth sixth seventh eighth ninth tenth
  monday tuesday wednesday thursday friday saturday sunday january february march april may june july august september
  october november december juni juli juin ein eins zwei drei vier deux trois dos tres seis sesenta setenta`);

const NEGATION_PATTERN = new RegExp(
  `(?<![a-zà-ÿа-я])(?:${NEGATIONS.trim().split(/\s+/).join("|")})(?![a-zà-ÿа-я])|n['’]t\\b|[不没未]`,
  "g",
);
/** A capitalized word in the middle of a sentence. */
const NAME_PATTERN = /(?<=[\p{Ll},] )\p{Lu}\p{Ll}+/gu;
/** Excludes the scripts in which one character is a word or a syllable, so that changing it is no typo. */
const ALPHABETIC_PATTERN =
  /^[^\p{N}\p{P}\p{S}\p{Cs}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]*$/u;

export function countNegations(text: string): number {
  return text.toLowerCase().match(NEGATION_PATTERN)?.length ?? 0;
}

export function getMaxTypoCount(length: number): number {
  return length < 20 ? 1 : Math.min(3 + Math.floor(length / 60), 30);
}

/** A text with the positions of its words. */
export class ComparableText {
  readonly letters: string;
  readonly positions: LetterPositions = { wordStarts: [], numberPrefixes: new Map() };
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
    this.letters = extractLetters(text, this.positions);
  }

  getWord(position: number): { start: number; word: string } {
    const { wordStarts } = this.positions;
    const index = wordStarts.findLastIndex((start) => start <= position);
    const start = wordStarts[index] ?? 0;
    return { start, word: this.letters.slice(start, wordStarts[index + 1]) };
  }

  /** Whether `letters` are those of a run of whole lines. */
  containsLines(letters: string): boolean {
    let offset = 0;
    const lineEnds = new Set(this.#text.split("\n").map((line) => (offset += extractLetters(line).length)));
    return [0, ...lineEnds].some(
      (start) => lineEnds.has(start + letters.length) && this.letters.startsWith(letters, start),
    );
  }

  isName(word: string): boolean {
    return this.#text.match(NAME_PATTERN)?.some((name) => name.toLowerCase() === word) ?? false;
  }
}

/** The letters that an edit consumes on each side. A change of form is no typo, and may step back on one side. */
interface Edit {
  countA: number;
  countB: number;
  isTypo: boolean;
}

const MAX_MATCH_LENGTH = 40;
const TRANSPOSITION: Edit = { countA: 2, countB: 2, isTypo: true };
const SINGLE_LETTER_EDITS: Edit[] = [
  { countA: 1, countB: 1, isTypo: true },
  { countA: 1, countB: 0, isTypo: true },
  { countA: 0, countB: 1, isTypo: true },
];

function countMatching(a: string, i: number, b: string, j: number): number {
  let count = 0;
  while (count < MAX_MATCH_LENGTH && i + count < a.length && a[i + count] === b[j + count]) count++;
  return i + count === a.length && j + count === b.length ? Infinity : count;
}

/** Edits for what `a` has in a longer form than `b`: an abbreviated word, or a number's mark that whitespace detached in `b`. */
function* listFormEdits(a: ComparableText, i: number, b: ComparableText, j: number): Generator<[number, number]> {
  if (b.positions.numberPrefixes.get(j)?.includes(a.letters[i] ?? "\0")) yield [a.letters[i + 1] === "=" ? 2 : 1, 0];
  for (const [long, short] of ABBREVIATIONS) {
    for (let back = 0; back < long.length && back <= Math.min(i, j); back++) {
      if (a.letters.startsWith(long, i - back) && b.letters.startsWith(short, j - back))
        yield [long.length - back, short.length - back];
    }
  }
}

function findBestEdit(a: ComparableText, i: number, b: ComparableText, j: number): Edit | undefined {
  const edits: Edit[] = [
    ...listFormEdits(a, i, b, j).map(([countA, countB]) => ({ countA, countB, isTypo: false })),
    ...listFormEdits(b, j, a, i).map(([countB, countA]) => ({ countA, countB, isTypo: false })),
    ...(a.letters[i] === b.letters[j + 1] && a.letters[i + 1] === b.letters[j] ? [TRANSPOSITION] : []),
    ...SINGLE_LETTER_EDITS,
  ];
  let [best, bestLength]: [Edit | undefined, number] = [undefined, 0];
  for (const edit of edits) {
    const length = countMatching(a.letters, i + edit.countA, b.letters, j + edit.countB) + (edit.isTypo ? 0 : 1);
    if (length > bestLength) [best, bestLength] = [edit, length];
  }
  return best;
}

/** The start of the word of `a` that the edit changes, or undefined if the edit may change the meaning. */
function findMistypedWord(a: ComparableText, i: number, b: ComparableText, j: number, edit: Edit): number | undefined {
  const { countA, countB } = edit;
  if (!ALPHABETIC_PATTERN.test(a.letters.slice(i, i + countA) + b.letters.slice(j, j + countB))) return undefined;
  let [left, right] = [a.getWord(i), b.getWord(j)];
  const isFirstLetter = left.start === i && right.start === j;
  // An extra letter belongs to the word that it ends, not to the next one.
  if (!isFirstLetter && countA === 0 && left.start === i) left = a.getWord(i - 1);
  if (!isFirstLetter && countB === 0 && right.start === j) right = b.getWord(j - 1);
  const isTransposition = edit === TRANSPOSITION;
  const isLong = Math.max(left.word.length, right.word.length) >= (isTransposition ? 3 : 4);
  // "hired" and "fired", "typical" and "atypical".
  if (!isLong || (isFirstLetter && !isTransposition)) return undefined;
  const [significant, other] = [left.word, right.word].filter((word) => SIGNIFICANT_WORDS.has(word));
  // "frist" is a typo of "first", but "newer" is none of "never".
  if (significant && (other || significant.length < 5 || (!isTransposition && countNegations(significant) > 0)))
    return undefined;
  return a.isName(left.word) && b.isName(right.word) ? undefined : left.start;
}

/** Whether the texts differ only in form and, if `allowsTypos`, by a few typos. */
export function isNearDuplicate(one: ComparableText, other: ComparableText, allowsTypos: boolean): boolean {
  // A fixed order makes the result independent of which text arrived first.
  const [a, b] = one.letters < other.letters ? [one, other] : [other, one];
  const mistypedWords = new Set<number>();
  const maxTypoCount = allowsTypos ? getMaxTypoCount(Math.min(a.letters.length, b.letters.length)) : 0;
  let editCount = 0;
  for (let [i, j] = [0, 0]; i < a.letters.length || j < b.letters.length;) {
    if (a.letters[i] === b.letters[j]) {
      i++;
      j++;
      continue;
    }
    const edit = findBestEdit(a, i, b, j);
    if (!edit || ++editCount > b.letters.length) return false;
    if (edit.isTypo) {
      const word = findMistypedWord(a, i, b, j, edit);
      if (word === undefined || mistypedWords.has(word) || mistypedWords.size === maxTypoCount) return false;
      mistypedWords.add(word);
    }
    i += edit.countA;
    j += edit.countB;
  }
  return true;
}
