// Decides whether two variants with different signatures are still copies of one message. Each rule is symmetric.
import type { Features } from "./features.ts";
import { compareTimes } from "./mail-time.ts";
import { SHORT_TEXT_LENGTH, splitName } from "./message.ts";
import { type ComparableText, getMaxTypoCount, isNearDuplicate } from "./typos.ts";

export type CopyEvidence = "same-text" | "other-format" | "same-message-id" | "near-duplicate" | "indirect";

/** A typo inside an abbreviated word changes the normalized length by up to this much. */
const MAX_LENGTH_CHANGE_PER_TYPO = 6;

const isEqualOrAbsent = (a: string, b: string): boolean => a === b || !a || !b;
const hasSameMessageId = (a: Features, b: Features): boolean =>
  a.messageIdKey !== 0 && a.messageIdKey === b.messageIdKey;

function hasSameAuthor(a: Features, b: Features): boolean {
  if (a.address && b.address) return a.address === b.address;
  // Outlook saves a colleague's name without the address, and may put the surname first.
  const getName = ({ name, address }: Features) =>
    splitName(name || (address.split("@")[0] as string))
      .sort()
      .join();
  return getName(a) === getName(b);
}

function hasDifferentTime(a: Features, b: Features): boolean {
  const match = compareTimes(a.time, b.time);
  return match === "conflict" || (match === "near" && a.time?.precision !== "day" && b.time?.precision !== "day");
}

function hasSameFiles(a: Features, b: Features): boolean {
  if (a.format === "partial" || b.format === "partial") return true;
  return a.format === "mime" && b.format === "mime"
    ? a.assets.files === b.assets.files
    : a.assets.fileNames === b.assets.fileNames;
}

/** The same text where one format has lost the link targets, the pictures, the files' contents or the author's address. */
function isOtherFormat(a: Features, b: Features): boolean {
  if (!a.textKey || a.textKey !== b.textKey || !hasSameAuthor(a, b) || !hasSameFiles(a, b)) return false;
  if (!isEqualOrAbsent(a.assets.links, b.assets.links) || !isEqualOrAbsent(a.assets.pictures, b.assets.pictures))
    return false;
  const isSubstantial = a.length >= SHORT_TEXT_LENGTH || a.quoted.textKey !== "";
  if (a.format === "partial" || b.format === "partial")
    return !hasDifferentTime(a, b) || (isSubstantial && !a.assets.files && !b.assets.files);
  if (hasDifferentTime(a, b)) return false;
  if (a.format === b.format && a.messageIdKey && b.messageIdKey) return hasSameMessageId(a, b);
  return isSubstantial || compareTimes(a.time, b.time) === "same" || (a.format !== b.format && !a.isReply);
}

function isSameSending(a: Features, b: Features): boolean {
  const hasSameHeaders = hasSameMessageId(a, b) && a.subjectKey === b.subjectKey && !hasDifferentTime(a, b);
  return (
    hasSameHeaders && hasSameAuthor(a, b) && hasSameFiles(a, b) && isEqualOrAbsent(a.assets.pictures, b.assets.pictures)
  );
}

/** Whether one text is the other with whole lines added above or below, as a gateway or a list does. */
function isWrappedCopy(a: ComparableText, b: ComparableText): boolean {
  const [inner, outer] = a.letters.length < b.letters.length ? [a, b] : [b, a];
  return inner.letters !== "" && outer.containsLines(inner.letters);
}

/** A changed word in a mail that was sent again is a correction. */
const allowsTypos = (a: Features, b: Features): boolean => hasSameMessageId(a, b) || !hasDifferentTime(a, b);

function mayBeNearDuplicate(a: Features, b: Features): boolean {
  if (!a.textKey || a.invariantHash !== b.invariantHash) return false;
  if (a.alphanumericHash === b.alphanumericHash) return true;
  const maxChange = MAX_LENGTH_CHANGE_PER_TYPO * getMaxTypoCount(Math.min(a.length, b.length));
  return allowsTypos(a, b) && Math.abs(a.length - b.length) <= maxChange;
}

/** `compare-texts` means that `areTextsCopies` decides. */
export function matchCopies(a: Features, b: Features): "copies" | "compare-texts" | "different" {
  if (isOtherFormat(a, b)) return "copies";
  return isSameSending(a, b) || mayBeNearDuplicate(a, b) ? "compare-texts" : "different";
}

export function areTextsCopies(a: Features, textA: ComparableText, b: Features, textB: ComparableText): boolean {
  if (isSameSending(a, b) && isWrappedCopy(textA, textB)) return true;
  return mayBeNearDuplicate(a, b) && isNearDuplicate(textA, textB, allowsTypos(a, b));
}

/** Why two variants of one thread are in it. `indirect` is through a third copy, or by an earlier version's rules. */
export function getCopyEvidence(a: Features, b: Features): CopyEvidence {
  if (a.signature === b.signature) return "same-text";
  if (isOtherFormat(a, b)) return "other-format";
  if (isSameSending(a, b)) return "same-message-id";
  return mayBeNearDuplicate(a, b) ? "near-duplicate" : "indirect";
}
