// Finds a resource that no rule recognizes: the few words in which the subjects of otherwise equal mails differ.
import { computeHash, computeHash32 } from "../util/hash.ts";
import type { ComponentTree } from "./components.ts";
import { KEYWORDS } from "./lexicon.ts";
import type { Cluster } from "./model.ts";
import type { Token } from "./tokenize.ts";

/** The start index times `MAX_SUBJECT_WORD_COUNT`, plus the length. 0 is no span. */
export type Span = number;

export interface SubjectProfile {
  tokens: Token[];
  /** A hash of the body's cause without the subject's words, followed by the hash of each of those words. */
  hashes: number[];
}

const MAX_SUBJECT_WORD_COUNT = 24;
const MAX_NAME_WORD_COUNT = 3;

export function buildSubjectProfile({ headline, subject, body, causes, origin }: ComponentTree): SubjectProfile {
  const title = subject.text.tokens.length > 0 ? subject.text : headline;
  const tokens = title.tokens.filter(({ role }) => role !== "context").slice(0, MAX_SUBJECT_WORD_COUNT);
  const subjectWords = tokens.map(({ word }) => word);
  const causeWords = causes
    .slice(1)
    .flatMap(({ text }) => text.tokens.filter(({ role, word }) => role === "constant" && !subjectWords.includes(word)))
    .map(({ word }) => word);
  const siteNames = body.flatMap(({ site }) => site?.name ?? []);
  const cause = origin.environments + [...causeWords, ...siteNames].join(" ");
  return { tokens, hashes: [cause, ...subjectWords].map(computeHash32) };
}

function findDifferingSpan({ tokens, hashes }: SubjectProfile, other: Uint32Array): Span {
  if (hashes[0] !== other[0]) return 0;
  const maxSharedCount = Math.min(hashes.length, other.length) - 2;
  let [prefixCount, suffixCount] = [0, 0];
  while (prefixCount < maxSharedCount && hashes[prefixCount + 1] === other[prefixCount + 1]) prefixCount++;
  while (prefixCount + suffixCount < maxSharedCount && hashes.at(-1 - suffixCount) === other.at(-1 - suffixCount))
    suffixCount++;
  const sharedCount = prefixCount + suffixCount;
  const name = tokens.slice(prefixCount, tokens.length - suffixCount);
  const isName = name.every(
    ({ word, type }, index) =>
      type !== "number" && !KEYWORDS.has(word) && hashes[prefixCount + index + 1] !== other[prefixCount + index + 1],
  );
  const isShort = Math.max(hashes.length, other.length) - 1 - sharedCount <= Math.min(MAX_NAME_WORD_COUNT, sharedCount);
  return isName && isShort ? prefixCount * MAX_SUBJECT_WORD_COUNT + name.length : 0;
}

export function findResourceSpan(profile: SubjectProfile, clusters: readonly Cluster[]): Span {
  for (const { subject } of clusters) {
    const span = findDifferingSpan(profile, subject);
    if (span) return span;
  }
  return 0;
}

export function applyResourceSpan(
  { tokens, hashes }: SubjectProfile,
  span: Span,
  scope: string,
): { resource: string; burstKey: string } {
  const [start, length] = [Math.floor(span / MAX_SUBJECT_WORD_COUNT), span % MAX_SUBJECT_WORD_COUNT];
  return {
    resource: tokens
      .slice(start, start + length)
      .map(({ raw }) => raw)
      .join(" "),
    burstKey: computeHash([scope, ...hashes.toSpliced(start + 1, length)]),
  };
}
