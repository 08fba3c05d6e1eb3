import { Parser } from "htmlparser2";
import { createLineLimitError, LIMITS, MailLimitError } from "../util/limits.ts";
import { createWordSet, formatCount } from "../util/text.ts";

const HIDDEN_TAGS = createWordSet("script style title template");
const BLOCK_TAGS =
  createWordSet(`address article blockquote br dd div dl dt footer h1 h2 h3 h4 h5 h6 header hr li ol p pre section
  table tr ul`);

/**
 * The visible text: a line for each block or table row, and `> ` before quoted lines.
 * `links` receives the target of each link whose text does not display it.
 */
export function convertHtmlToText(html: string, links: string[] = []): string {
  const lines: string[] = [];
  const depths = { all: 0, hidden: 0, pre: 0, quote: 0 };
  let line = "";
  let target = "";
  let linkText = "";

  function endLine(): void {
    if (line.trim()) lines.push(`${"> ".repeat(Math.min(depths.quote, LIMITS.quoteDepth))}${line.trimEnd()}`);
    if (lines.length > LIMITS.lines) throw createLineLimitError();
    line = "";
  }

  function handleTag(tag: string, step: 1 | -1): void {
    if (BLOCK_TAGS.has(tag) && !(tag === "pre" && step === 1 && line.length < 60 && /: *$/.test(line))) endLine();
    if (step === 1 && line && (tag === "td" || tag === "th")) line += " ";
    // A row's heading labels the cell beside it.
    if (step === -1 && tag === "th" && line.length < 60 && line.trim()) line = line.replace(/[\s:]*$/, ":");
    if (HIDDEN_TAGS.has(tag)) depths.hidden += step;
    if (tag === "pre") depths.pre += step;
    if (tag === "blockquote") depths.quote += step;
    depths.all += step;
    if (depths.all > LIMITS.htmlNesting)
      throw new MailLimitError(`HTML nested deeper than ${formatCount(LIMITS.htmlNesting)} levels`);
  }

  new Parser({
    onopentagname: (tag) => handleTag(tag, 1),
    onattribute(name, value) {
      if (name === "href" && /^https?:/i.test(value)) [target, linkText] = [value, ""];
    },
    onclosetag(tag) {
      if (tag === "a" && target && !linkText.includes(target.replace(/^https?:\/\/|\/$/gi, ""))) links.push(target);
      if (tag === "a" || tag === "link" || tag === "base") target = "";
      handleTag(tag, -1);
    },
    ontext(text) {
      if (depths.hidden) return;
      if (target) linkText += text;
      if (!depths.pre) {
        line += (line ? text : text.replace(/^[ \t\n]+/, "")).replace(/[ \t\n]+/g, " ");
        return;
      }
      for (const [index, fragment] of text.split("\n").entries()) {
        if (index > 0) endLine();
        line += fragment;
      }
    },
  }).end(html);
  endLine();
  return lines.join("\n").replaceAll("\u00a0", " ");
}
