import { formatCount } from "./text.ts";

/** docs/limits.md states these, and what happens past each. */
export const LIMITS = {
  /** Bytes of a mail that is stored at all. */
  mail: 64e6,
  /** Bytes of a mail that is read in full. Of a larger one, only the start is parsed. */
  parsed: 16e6,
  headers: 1e6,
  /** Lines of text. Each costs some hundred bytes of memory, however short it is. */
  lines: 250e3,
  mimeParts: 500,
  htmlNesting: 1000,
  quoteDepth: 32,
} as const;

/** A mail exceeds one of `LIMITS`. */
export class MailLimitError extends Error {}

export const createLineLimitError = (): Error =>
  new MailLimitError(`more than ${formatCount(LIMITS.lines)} lines of text`);

/** Returns `text`, or throws if it has more than `LIMITS.lines` lines. */
export function enforceLineLimit(text: string): string {
  if (text.length <= LIMITS.lines) return text;
  let lineCount = 0;
  for (const _ of text.matchAll(/\r?\n|\r/g)) if (++lineCount > LIMITS.lines) throw createLineLimitError();
  return text;
}
