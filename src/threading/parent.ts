// Scores a candidate parent. The score depends only on the two messages, so the best parent is the same in any order.
import { HOUR, MINUTE } from "../util/time.ts";
import type { Features } from "./features.ts";
import { compareTimes, isLater, rankSameTime } from "./mail-time.ts";
import { SHORT_TEXT_LENGTH, splitName } from "./message.ts";
import { extractLetters } from "./normalize.ts";
import { measureOverlap, type Overlap, type TextSketch } from "./text-sketch.ts";

/** The minimum score of each kind of evidence, in ascending order. Scores are stored, and the names are public. */
export const MIN_SCORES = {
  "quotation-only": 1,
  "header-only": 2,
  "embedded-text": 3,
  attribution: 450,
  quotation: 500,
  "whole-quotation": 10_000,
  "message-id": 100_000,
} as const;
export type LinkEvidence = keyof typeof MIN_SCORES;

const MAX_CLOCK_SKEW_MS = 5 * MINUTE;
/** Applies if the quoted time confirms the parent: one of the two clocks then has a wrong zone. */
const MAX_ZONE_ERROR_MS = HOUR;

export interface Link {
  score: number;
  /** The key of the parent variant. */
  link: string | null;
}

export function isBetterLink(candidate: Link, current: Link): boolean {
  return (
    candidate.score > current.score ||
    (candidate.score === current.score && (candidate.link ?? "") < (current.link ?? ""))
  );
}

export function getLinkEvidence(score: number): LinkEvidence | undefined {
  return (Object.keys(MIN_SCORES) as LinkEvidence[]).findLast((name) => score >= MIN_SCORES[name]);
}

/** Whether the attribution names the parent's author. Undefined if it is inconclusive. */
function matchAuthor({ quoted }: Features, parent: Features): boolean | undefined {
  const { attribution, address, nameWords } = quoted;
  if (!attribution) return undefined;
  if (address && address === parent.address) return true;
  const [localPart = "", domain] = parent.address.split("@");
  const hasAll = (words: string[]) => words.length > 0 && words.every((word) => attribution.includes(word));
  if (hasAll(splitName(parent.name)) || (localPart.length > 3 && hasAll(splitName(localPart)))) return true;
  if (attribution.includes("via") || attribution.includes("behalf")) return undefined;
  if (address.includes(".", address.indexOf("@")) && domain) return false;
  const author = extractLetters(`${parent.name} ${localPart}`);
  return parent.name && nameWords.length > 1 && !nameWords.some((word) => author.includes(word)) ? false : undefined;
}

/** A whole mail with one number or negation changed is another mail. */
function hasChangedInvariant(quotation: TextSketch, own: TextSketch): boolean {
  return (
    Math.abs(quotation.length - own.length) <= 8 &&
    quotation.digitCount === own.digitCount &&
    quotation.invariantHash !== own.invariantHash
  );
}

/** Texts that start differently and end alike, where neither contains the other, share a signature block or a disclaimer. */
function sharesOnlyTrailer(quotation: TextSketch, own: TextSketch, { foundRatio, quotedRatio }: Overlap): boolean {
  return (
    quotation.prefixHash !== own.prefixHash &&
    quotation.suffixHash === own.suffixHash &&
    foundRatio < 1 &&
    quotedRatio < 1
  );
}

/** Whether the parent's text is where no quotation was recognized: one level too deep, or in the child's own text. */
function hasEmbeddedText(child: Features, parent: Features, isAuthorNamed: boolean | undefined): boolean {
  if (child.quoted.textKey)
    return isAuthorNamed === true && measureOverlap(child.nestedQuote, parent.own).quotedRatio >= 0.7;
  const canContain =
    child.address !== parent.address && parent.own.length >= 60 && child.own.length > parent.own.length + 20;
  // Two replies that both embed the original are siblings, so a parent that is a reply must be embedded entirely.
  return canContain && measureOverlap(child.own, parent.own).quotedRatio >= (parent.isReply ? 0.9 : 0.7);
}

/** 0 if `child` does not quote `parent`, or if the quoted author, time or subject contradicts it. */
export function scoreQuotation(child: Features, parent: Features): number {
  const { quoted, quotation } = child;
  const timeMatch = compareTimes(quoted.time, parent.time);
  const isSameTime = timeMatch === "same";
  if (timeMatch === "conflict" || isLater(parent.time, child.time, isSameTime ? MAX_ZONE_ERROR_MS : MAX_CLOCK_SKEW_MS))
    return 0;
  const isWhole = quoted.textKey !== "" && quoted.textKey === parent.textKey;
  const isSameSubject =
    parent.subjectKey === (quoted.subjectKey || child.subjectKey) ||
    (isSameTime && parent.subjectKey === child.subjectKey);
  const overlap = measureOverlap(quotation, parent.own);
  const { foundRatio, quotedRatio, letterCount } = overlap;
  const hasOverlap = foundRatio >= 0.5 || quotedRatio >= 0.5;
  if (!(isWhole || hasOverlap || isSameSubject)) return 0;
  const isAuthorNamed = matchAuthor(child, parent);
  // A list or a directory may rewrite the author, which the time and the text together outweigh.
  if (
    isAuthorNamed === false &&
    !(isSameTime && isSameSubject && foundRatio >= 0.9 && quotation.length >= SHORT_TEXT_LENGTH)
  )
    return 0;
  const timeRank = isSameTime ? rankSameTime(quoted.time, parent.time) : 0;
  const bonus = (isAuthorNamed ? 500 : 0) + (isSameSubject ? 200 : 0) + (isSameTime ? 700 + 100 * timeRank : 0);
  if (isWhole) return MIN_SCORES["whole-quotation"] + bonus;
  if (!hasOverlap) {
    // A client that flattens nested quotations leaves only a part of the parent's text at the first level.
    if (isAuthorNamed && timeRank >= 2 && quotedRatio >= 0.3) return MIN_SCORES.quotation + bonus;
    if (isSameTime && isAuthorNamed) return MIN_SCORES.attribution + timeRank;
    return hasEmbeddedText(child, parent, isAuthorNamed)
      ? MIN_SCORES["embedded-text"] + Math.min(parent.own.length >> 3, 400)
      : 0;
  }
  if (!(isSameTime && isAuthorNamed)) {
    if ((quoted.subjectKey && !isSameSubject) || hasChangedInvariant(quotation, parent.own)) return 0;
    const isUnconfirmed = timeMatch === "near" || !isSameSubject || foundRatio < 0.7;
    if (isUnconfirmed && sharesOnlyTrailer(quotation, parent.own, overlap)) return 0;
  }
  const isSufficient = isSameSubject
    ? foundRatio >= 0.5 || (child.isReply && (isAuthorNamed || letterCount >= 40))
    : child.isReply && letterCount >= 40 && foundRatio >= (isAuthorNamed ? 0.6 : 0.8);
  return isSufficient ? MIN_SCORES.quotation + Math.round(1000 * foundRatio * (1 + quotedRatio)) + bonus : 0;
}

/** The best of the links of a thread's variants that leads to another thread. */
export function selectThreadLink<T extends Link & { thread: string; parent: string | null }>(
  links: T[],
): T | undefined {
  let best: T | undefined;
  for (const link of links) {
    if (link.parent !== null && link.parent !== link.thread && (!best || isBetterLink(link, best))) best = link;
  }
  return best;
}
