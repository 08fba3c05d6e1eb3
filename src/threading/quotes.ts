// Splits a body by quote level: the author's own text is level 0, the mail that it replies to is level 1, and so on.
import { LIMITS } from "../util/limits.ts";
import type { HeaderBlock } from "./header-block.ts";
import { QuotedLines } from "./quoted-lines.ts";

/** Consecutive lines of one quote level, without their quote marks. */
export interface QuoteSegment {
  level: number;
  text: string;
  /** An attribution introduces its level. A footer is a signature block, a disclaimer or a list's trailer. */
  role: "attribution" | "body" | "footer";
  block?: HeaderBlock | undefined;
}

const FOOTER_SEPARATOR_PATTERN = /^(?:-- ?|_{20,}\s*)$/;
const BOILERPLATE_PATTERN =
  /^\W{0,8}(?:sent (?:from|via|with|using) (?:my|the|mail|outlook|yahoo|proton)|get outlook for|von meinem .{3,30} gesendet|envoyé de mon|enviado (?:desde|do) m|(?:confidentiality|legal|privileged) (?:notice|note|disclaimer|statement)|disclaimer:|(?:this|the information (?:contained )?in this) (?:e-?mail|message|communication|transmission)\b.{0,80}(?:confidential|privileged|intended (?:only|solely)|property of)|diese e-?mail.{0,40}vertraulich|ce (?:message|courriel).{0,80}confidenti)/i;

export function splitQuotes(text: string): QuoteSegment[] {
  const body = new QuotedLines(text);
  const segments: QuoteSegment[] = [];
  // A quotation without marks lasts to the end of its depth, so it adds a level to all that follows at that depth.
  const unmarkedCounts: number[] = Array(LIMITS.quoteDepth + 1).fill(0);
  const getLevel = (depth: number) => {
    let level = depth;
    for (let outer = 0; outer <= depth; outer++) level += unmarkedCounts[outer] as number;
    return Math.min(level, LIMITS.quoteDepth);
  };
  const levelsWithText = new Set<number>();
  let previousDepth = 0;

  for (let index = 0; index < body.lines.length;) {
    const line = body.lines[index] as string;
    const depth = body.depths[index] as number;
    const last = segments.at(-1);
    if (!line.trim()) {
      index++;
      continue;
    }
    const attribution = body.findAttribution(index, depth > previousDepth);
    if (attribution) {
      const { end, block } = attribution;
      const nextDepth = body.getNextDepth(end);
      const opensQuote = block && depth > previousDepth && !levelsWithText.has(getLevel(depth));
      // An announcement and the headers below it introduce one quotation.
      const isContinuation = last?.role === "attribution" && !last.block && block && depth === previousDepth;
      if (nextDepth <= depth && !opensQuote && !isContinuation)
        unmarkedCounts[depth] = (unmarkedCounts[depth] as number) + 1;
      const level = getLevel(depth) + (nextDepth > depth && !opensQuote ? 1 : 0);
      segments.push({ level, role: "attribution", text: body.lines.slice(index, end).join("\n"), block });
    } else {
      const level = getLevel(depth);
      levelsWithText.add(level);
      const open = last?.level === level && last.role !== "attribution" ? last : undefined;
      const isFooter = open?.role === "footer" || FOOTER_SEPARATOR_PATTERN.test(line) || BOILERPLATE_PATTERN.test(line);
      const role = isFooter ? "footer" : "body";
      if (open?.role === role) open.text += `\n${line}`;
      else segments.push({ level, role, text: line });
    }
    previousDepth = depth;
    index = attribution?.end ?? index + 1;
  }
  return segments;
}
