/** The last group of the first match of `pattern`, or all of the match if it has no group, or "". */
export function extractMatch(pattern: RegExp, text: string): string {
  return pattern.exec(text)?.at(-1) ?? "";
}
