const CONTROLS = /[^\P{Cc}\n\t]|[\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a mail, made safe for a terminal or a page: no escapes, no direction overrides. Lines stay lines. */
export function stripControls(text: string): string {
  return text.replace(CONTROLS, " ").toWellFormed();
}

/** The same on one line, for a header, a log or a table. */
export function toSingleLine(text: string, length = 1000): string {
  return stripControls(truncateText(text, length)).replace(/\s+/g, " ").trim();
}

/** Jobs often mail the colour codes that they would print on a terminal. */
export function stripAnsiColors(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: each code starts with the escape character
  return text.replace(/\x1b\[[\d;]{0,40}m/g, "");
}

export function truncateText(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}

/** `12,345`. */
export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** `1 mail`, `2 mails`. */
export function formatPlural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatSize(bytes: number): string {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} KB`;
  return bytes < 1e9 ? `${Number((bytes / 1e6).toFixed(1))} MB` : `${Number((bytes / 1e9).toFixed(1))} GB`;
}

export function createWordSet(words: string): Set<string> {
  return new Set(words.trim().split(/\s+/));
}

const SPARKLINE_BLOCKS = "▁▂▃▄▅▆▇█";

export function formatSparkline(counts: number[]): string {
  const max = Math.max(...counts);
  return counts
    .map((count) => (count === 0 ? "·" : SPARKLINE_BLOCKS[Math.ceil((count / max) * SPARKLINE_BLOCKS.length) - 1]))
    .join("");
}
