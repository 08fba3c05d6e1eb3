// Masks the generated parts of a name, and keeps the parts that people chose.
import { extractMatch } from "./extract-match.ts";

export interface MaskedName {
  /** Without any part that may be generated: `worker*`. */
  template: string;
  /** Without the parts that are certainly generated: `worker12`, `invoice-*`. */
  value: string;
}

const UUID = /[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-[\da-f]{12}/gi;
const VERSION = /\d+\.\d+\.\d+/g;
const DATE = /(?<!\d)20\d\d-[01]\d-[0-3]\d(?:[-_T]\d\d[-_:]?\d\d(?:[-_:]?\d\d)?(?:[._]\d{3})?Z?)?/g;
/** Kubernetes ends a pod's name with five characters that include no vowel. */
const POD_SUFFIX = /-(?:(?=[a-z]*\d)[\da-z]{8,10}-[\da-z]{5}|(?=[a-z]*\d+[a-z])[b-df-hj-np-tv-xz2-9]{5})$/;
const TECHNICAL_TERM =
  /^(?:[1-5]xx|ipv[46]|p(?:50|9\d\d?)|sev\d|p[0-5]|layer\d|x86|(?:amd|arm|aarch|win|utf|sha)\d{1,3})$/i;
const GENERATED_ID = /\d{4}|^(?=.*\d)[\da-f]{6,}$|^[a-f]{7,}$|^0x[\da-f]+$|^tmp\w{6,}$/i;
const INTERLEAVED_DIGITS = /\d\D+\d+\D+\d|^(?=.*\d\D+\d)(?:[\dA-Z]+$|.*[a-z].*[A-Z])/;
const CHARACTER_RUN = /[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g;

/** Camel case consists of words. Random characters change class more often, and seldom form a syllable. */
function isRandomMixedCase(part: string): boolean {
  if (part.length < 7 || !/.[A-Z]/.test(part) || !/[a-z]/.test(part)) return false;
  const runs = part.match(CHARACTER_RUN) ?? [];
  const wordLength = runs.filter((run) => /^(?=.*[aeiouyAEIOU])[A-Za-z][a-z]{2,}$/.test(run)).join("").length;
  if (part.length <= 12 && /^[A-Z]{1,3}\d[A-Z][a-z]{2}/.test(part)) return false;
  return runs.length * 3.2 >= part.length && wordLength < part.length * 0.55;
}

function isGenerated(part: string): boolean {
  return GENERATED_ID.test(part) || isRandomMixedCase(part) || (part.length >= 8 && INTERLEAVED_DIGITS.test(part));
}

const collapseWildcards = (text: string): string => text.toLowerCase().replace(/\*(?:[-_.+~]*\*|[-_.+~]\d+\b)+/g, "*");

export function maskName(name: string): MaskedName {
  if (!/\d|.[A-Z]|tmp|[a-f]{7}/.test(name)) return { template: name.toLowerCase(), value: name.toLowerCase() };
  const stem = name.replace(UUID, "*").replace(VERSION, "*").replace(DATE, "*");
  const value = stem
    .replace(POD_SUFFIX, "-*")
    // A base64url token contains the separators itself.
    .replace(/^[\w-]{16,}$/, (text) => (isRandomMixedCase(text.replace(/[-_]/g, "")) ? "*" : text))
    .replace(/[A-Za-z\d]+/g, (part) => (isGenerated(part) ? "*" : part));
  const template = value.replace(/[A-Za-z]*\d[A-Za-z\d]*/g, (part) =>
    TECHNICAL_TERM.test(part) ? part : `${extractMatch(/^[A-Za-z]{2,}(?=\d+$)/, part)}*`,
  );
  return { template: collapseWildcards(template), value: collapseWildcards(value) };
}
