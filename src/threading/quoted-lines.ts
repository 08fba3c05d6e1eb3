// The lines of a body without their quote marks, and the attributions that introduce its quotations.
import { LIMITS } from "../util/limits.ts";
import { type HeaderBlock, parseHeaderBlock, parseNotesBlock, splitTrailingTime } from "./header-block.ts";

const QUOTE_MARKS_PATTERN = /^(?:[ \t]{0,8}>){1,200} ?/;
/** These also start table rows and prompts, so they are quote marks only below an attribution. */
const OTHER_MARK_PATTERN = /^[ \t]{0,8}(?:[|:»│┃}#%]|\p{L}[\p{L}\d-]{0,15}>)/u;
const GROUPWISE_PATTERN = /^((?:[ \t]{0,8}>){0,32}?)[ \t]{0,8}>>> ?([^>\s].{5,300}?) ?>>>\s*$/;
const WROTE_PATTERN =
  /\b(?:wrote|writes|said|quoting|schrieb|schreibt|schreef|skrev|kirjoitti|escreveu|scritto|scrive|napsal|napisa|pisze|scris|menulis)|écrit|escribió|írta|yazdı|пише|писал|έγραψε|写道|寫道|書きました|작성|כתב|كتب/i;
const SEPARATOR_PATTERN = /^\s*[-_=]{2,} ?[^-_=\s][^-_=]{3,50}[-_=]{2,}/;
const ANNOUNCEMENT_PATTERN =
  /original message|forwarded message|weitergeleitete|ursprüngliche nachricht|original-?nachricht|message (?:d'origine|original|transféré|réexpédié)|mensaje (?:original|reenviado)|mensagem (?:original|encaminhada)|messaggio (?:originale|inoltrato)|oorspronkelijk bericht|doorgestuurd bericht|исходное сообщение|пересылаемое сообщение|原始邮件|元のメッセージ|원본 메시지/i;
/** Lotus Notes names the forwarder and the time of forwarding here, not the quoted mail's. */
export const FORWARDED_BY_PATTERN = /^\s*-{3,} ?(?:Forwarded by|Weitergeleitet von|Transféré par|Remitido por) /;
const DATE_PATTERN = /\d[:.h]\d\d|\d{4}|\d[/.-]\d+[/.-]\d/;
const RULE_PATTERN = /^\s*[-_]{20,}\s*$/;
const MAX_LINE_LENGTH = 2000;
const MAX_ATTRIBUTION_LENGTH = 400;
const MAX_BLANK_LINE_COUNT = 8;

export interface Attribution {
  /** The index of the first line after it. */
  end: number;
  block?: HeaderBlock;
}

function endsWithColon(line: string): boolean {
  const last = line.trimEnd().at(-1);
  return last === ":" || last === "：";
}

export class QuotedLines {
  readonly lines: string[] = [];
  /** The number of quote marks of each line. */
  readonly depths: number[] = [];
  readonly #groupWiseBlocks = new Map<number, HeaderBlock>();
  #otherMark: string | undefined;
  #previousText = "";

  constructor(text: string) {
    for (const original of text.split("\n")) {
      const line = this.#replaceOtherMark(original);
      const groupWise = line.includes(">>>") ? GROUPWISE_PATTERN.exec(line) : null;
      const sent = groupWise && splitTrailingTime(groupWise[2] as string);
      if (sent) {
        const block = {
          from: sent.author,
          date: sent.date,
          subject: undefined,
          fields: new Map(),
          end: this.lines.length + 1,
        };
        this.#groupWiseBlocks.set(this.lines.length, block);
      }
      const marks = (sent ? groupWise[1] : QUOTE_MARKS_PATTERN.exec(line)?.[0]) ?? "";
      this.lines.push(sent ? (groupWise[2] as string) : line.slice(marks.length));
      this.depths.push(marks ? Math.min(marks.split(">").length - 1, LIMITS.quoteDepth) : 0);
    }
  }

  #replaceOtherMark(line: string): string {
    const previous = this.#previousText;
    if (line.trim()) this.#previousText = line;
    const isBelowAttribution =
      previous.length < MAX_ATTRIBUTION_LENGTH && endsWithColon(previous) && WROTE_PATTERN.test(previous);
    const mark = isBelowAttribution || this.#otherMark ? OTHER_MARK_PATTERN.exec(line)?.[0] : undefined;
    if (!mark) return line;
    this.#otherMark ??= mark.trim();
    return mark.trim() === this.#otherMark ? `>${line.slice(mark.length)}` : line;
  }

  #skipBlankLines(index: number): number {
    let next = index;
    while (next < index + MAX_BLANK_LINE_COUNT && this.lines[next]?.trim() === "") next++;
    return next;
  }

  /** The depth of the first line with text from `index` on. */
  getNextDepth(index: number): number {
    return this.depths[this.#skipBlankLines(index)] ?? 0;
  }

  findAttribution(index: number, opensQuote: boolean): Attribution | undefined {
    const line = this.lines[index] as string;
    if (line.length > MAX_LINE_LENGTH) return undefined;
    const hasColon = line.includes(":") || line.includes("：");
    const block =
      this.#groupWiseBlocks.get(index) ??
      (hasColon ? parseHeaderBlock(this.lines, index) : undefined) ??
      (hasColon || this.lines[index + 1]?.includes(":") ? parseNotesBlock(this.lines, index) : undefined);
    if (block) return { end: block.end, block };
    if (FORWARDED_BY_PATTERN.test(line)) return this.#parseForwardedBy(index);
    const isSeparator = SEPARATOR_PATTERN.test(line);
    // Some clients put the headers on the separator's own line.
    if (isSeparator && hasColon && line.includes("@")) return { end: index + 1 };
    const isRule = isSeparator || RULE_PATTERN.test(line);
    if (isRule || (hasColon && line.length < 60)) {
      const isAnnouncement = ANNOUNCEMENT_PATTERN.test(line);
      // In any language, a short line that opens a quotation and precedes headers only announces them.
      const mayPrecedeBlock = isAnnouncement || isRule || (opensQuote && endsWithColon(line));
      const hasSameDepth = mayPrecedeBlock && this.getNextDepth(index + 1) === this.depths[index];
      const block = hasSameDepth ? parseHeaderBlock(this.lines, this.#skipBlankLines(index + 1)) : undefined;
      if (block) return { end: block.end, block };
      if (isAnnouncement) return { end: index + 1 };
    }
    return this.#parseWroteLine(index) ?? this.#parseWroteLineWithoutColon(index);
  }

  /** The separator may be wrapped, and the author's company may precede the block. */
  #parseForwardedBy(index: number): Attribution {
    const isWrapped = !/-\s*$/.test(this.lines[index] as string) && /--\s*$/.test(this.lines[index + 1] ?? "");
    const end = index + (isWrapped ? 2 : 1);
    const first = this.#skipBlankLines(end);
    for (const start of [first, this.#skipBlankLines(first + 1)]) {
      const block =
        start < this.lines.length && (parseHeaderBlock(this.lines, start) ?? parseNotesBlock(this.lines, start));
      if (block) return { end: block.end, block };
    }
    return { end };
  }

  /** "On <date>, <person> wrote:", which may be wrapped over three lines. */
  #parseWroteLine(index: number): Attribution | undefined {
    const lineCount = [0, 1, 2].findIndex((offset) => endsWithColon(this.lines[index + offset] ?? "")) + 1;
    const hasDate = lineCount > 0 && DATE_PATTERN.test(this.lines[index] as string);
    if (lineCount !== 1 && !hasDate) return undefined;
    const lines = this.lines.slice(index, index + lineCount).map((line) => line.trimEnd());
    const depth = this.depths[index] as number;
    if (
      lines.some(
        (line, offset) => !line || line.length > MAX_ATTRIBUTION_LENGTH || this.depths[index + offset] !== depth,
      )
    )
      return undefined;
    // A later line with its own date starts the attribution, and the lines above it are the author's text.
    if (lines.slice(1).some((line) => DATE_PATTERN.test(line.replace(/(?<!\S)\S*@\S*/g, "")))) return undefined;
    const [text, end] = [lines.join(" "), index + lineCount];
    const indicatorCount = Number(hasDate) + Number(text.includes("@")) + Number(WROTE_PATTERN.test(text));
    return indicatorCount >= (this.getNextDepth(end) > depth && lineCount === 1 ? 1 : 2) ? { end } : undefined;
  }

  /** "---- On <date> <person> wrote ----", or a line with a date and a verb directly above quote marks. */
  #parseWroteLineWithoutColon(index: number): Attribution | undefined {
    const line = this.lines[index] as string;
    const isDelimited =
      (line.startsWith("--") && line.trimEnd().endsWith("--")) ||
      this.getNextDepth(index + 1) > (this.depths[index] as number);
    const isAttribution =
      isDelimited && line.length < MAX_ATTRIBUTION_LENGTH && /\d:\d\d|@/.test(line) && WROTE_PATTERN.test(line);
    return isAttribution ? { end: index + 1 } : undefined;
  }
}
