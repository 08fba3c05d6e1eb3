const MAX_TERM_LENGTH = 40;
const NON_ASCII_PATTERN = /[\u0080-\uffff]/;
/** Scripts that put no space between words. Their terms are single characters and pairs. */
const UNSPACED_PATTERN = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}ー]+/gu;

function splitUnspaced(run: string): string {
  return ` ${[...run].map((character, index, all) => `${character} ${character}${all[index + 1] ?? ""}`).join(" ")} `;
}

function listNonAsciiTerms(word: string): string[] {
  const folded = word
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC")
    .toUpperCase()
    .toLowerCase();
  const words = folded.replace(UNSPACED_PATTERN, splitUnspaced).match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
  return words.map((term) => term.slice(0, MAX_TERM_LENGTH).toWellFormed());
}

/** The words of `text` without case and accents, with few duplicates. */
export function extractSearchTerms(text: string): string[] {
  const terms: string[] = [];
  const words = new Set<string>();
  const lowerText = text.toLowerCase();
  // Splitting at ASCII and common typographic punctuation first keeps the Unicode patterns off most words.
  const pattern = /[a-z\d\u00aa-\u1fff\u2070-\uffff]+/g;
  // One match at a time: a long table has millions of words, and few distinct ones.
  for (let match = pattern.exec(lowerText); match; match = pattern.exec(lowerText)) words.add(match[0]);
  for (const word of words) {
    if (!NON_ASCII_PATTERN.test(word)) terms.push(word.slice(0, MAX_TERM_LENGTH));
    else for (const term of new Set(listNonAsciiTerms(word))) terms.push(term);
  }
  return terms;
}
