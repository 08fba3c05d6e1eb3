// Splits a body into lines, and assigns each to a block by syntax alone.

import { memoize } from "../util/memoize.ts";
import { stripAnsiColors } from "../util/text.ts";
import { findLineEnd } from "./excerpt.ts";
import { extractMatch } from "./extract-match.ts";
import { CONTEXT_LABELS, getLabelNoun } from "./lexicon.ts";
import { isFrame, PYTHON_FRAME_PATTERN } from "./stack.ts";

/** `source` is quoted program text, `changes` a list of commits, `returned` the mail inside a bounce, and `dump` a list of settings or modules. */
export type Block = "stack" | "source" | "field" | "record" | "prose" | "changes" | "returned" | "dump" | "blank";

export interface Line {
  readonly block: Block;
  readonly raw: string;
  /** Without a log record's time, host and thread. */
  readonly text: string;
  /** Contains `text` in lower case, for a quick search. */
  readonly lowerText: string;
  readonly indent: number;
  /** For a field: its label in lower case, the label's last word, and its value. */
  readonly label: string;
  readonly noun: string;
  readonly value: string;
  /** The host in a syslog prefix. */
  readonly host: string;
  /** The block that the following lines belong to, if this line is a heading that opens one. */
  readonly opens: Block | undefined;
}

/** Assignments further down are a dump, even without a stack. */
const MAX_REPORT_LINE_COUNT = 20;
const MAX_JSON_LINE_COUNT = 200;
// Explicit ranges stand for letters here, because a Unicode property takes a launch half a millisecond to compile.
const FIELD =
  /^[\s*•-]*["']?([A-Za-z_\xc0-\u1fff\u3040-\ud7a3][\w./\xc0-\u1fff\u3040-\ud7a3-]{0,40}(?: [A-Za-z_\xc0-\u1fff\u3040-\ud7a3][\w./\xc0-\u1fff\u3040-\ud7a3-]{0,20}){0,2})["']?\s*(?::\s+|：\s*|\s=\s+|:$)(.*)$/;
const CONTENT = /[A-Za-z\d\xc0-\u1fff\u2600-\u27bf\u3040-\uffff]/;
const MODULE_LINES = /(?:[ []'\w+(?:\.\w+){2,}'[,\]]\n)+/y;
const DUMP_LINES = new RegExp(String.raw`(?:[A-Z][A-Z\d_]* = [^\n]*\n?)+|${MODULE_LINES.source}`, "y");
const TIME_PREFIX =
  /^\[?(?:(?:[A-Z][a-z]{2} +){1,2}\d\d? |\d{1,4}[-/.]\w{2,3}[-/.]\d{2,4}[ T:])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?: ?(?:Z|UTC|[+-]\d\d:?\d\d|20\d\d)\b)?\]?:? +|^\[ *\d+\.\d+\] /;
const SYSLOG_PREFIX = /^(?!INFO|WARN|ERROR|DEBUG|FATAL)([a-zA-Z][\w.-]*) (?=[\w./()-]+\[\d+\]: |kernel: )/;
/** The thread and the diagnostic context of a log record. */
const RECORD_CONTEXT =
  /^\[(?![A-Z]+\]|\w*:?(?:err|warn|crit|info|notice|debug))[^\]]*\] (?=[A-Z]{4})|[[{][^\]}=]*\w=[^\]}]*[\]}](?= - )/g;
const SOURCE_EXCERPT = /^\s*(?:>? ?\d* +\|(?: |$)|[~^]+\s*$)/;
const RETURNED_MAIL =
  /^[-\s]*(?:This is a copy of the (?:message|headers)|Original message(?: headers| follows)?\b|Below this line is a copy)|^(?:Return-[Pp]ath: <|Received: (?:from|by) )/;
const CHANGE_LIST =
  /^\s*(?:Changes|Changelog|Commits|Change ?set|Commit message|Changes since .{1,40}|Changes for Build #\d+):?$/i;
const SEPARATOR = /^\s*[-=_*]{8,}$/;

/** Removes `sshd[12]: ` from a syslog record. */
const removeProgram = (text: string): string => text.slice(text.indexOf(": ") + 2);

function classifyLine(payload: string, isRecord: boolean, isField: boolean): Block {
  if (isFrame(payload)) return "stack";
  if (SOURCE_EXCERPT.test(payload)) return "source";
  if (!CONTENT.test(payload)) return "blank";
  return isRecord ? "record" : isField ? "field" : "prose";
}

const parseLine = memoize((raw): Line => {
  // A carriage return redraws a progress line, so only its last state is visible.
  let text = stripAnsiColors(raw.slice(raw.lastIndexOf("\r") + 1)).replaceAll("\x1b[0K", "");
  const time = extractMatch(TIME_PREFIX, text);
  let host = "";
  if (time) {
    text = text.slice(time.length);
    host = extractMatch(SYSLOG_PREFIX, text);
    text = text.replace(SYSLOG_PREFIX, "").replace(RECORD_CONTEXT, "");
  }
  const payload = host ? removeProgram(text) : text;
  const [, label = "", value = ""] = (!time && FIELD.exec(text)) || [];
  const block = classifyLine(payload, time !== "", label !== "");
  if (block === "stack") text = payload;
  const opens = RETURNED_MAIL.test(text) ? "returned" : CHANGE_LIST.test(text) ? "changes" : undefined;
  return {
    block,
    raw,
    text: text.trim(),
    lowerText: text.toLowerCase(),
    indent: payload.search(/\S|$/),
    label: label.toLowerCase(),
    noun: label && getLabelNoun(label),
    value,
    host,
    opens,
  };
});

export const BLANK_LINE = parseLine("");

/** Gives each field of a one-line JSON record its own line. */
function indentRecord(line: string): string {
  try {
    const record = JSON.stringify(JSON.parse(line), null, 1);
    return record.split("\n").length <= MAX_JSON_LINE_COUNT ? record : line;
  } catch {
    return line;
  }
}

/** The index after the match of the sticky `pattern` at `start`, or 0. */
function findMatchEnd(pattern: RegExp, text: string, start: number): number {
  pattern.lastIndex = start;
  return pattern.test(text) ? pattern.lastIndex : 0;
}

/** The first line of a dump stands for all of it. */
function splitLines(text: string): Line[] {
  const lines: Line[] = [];
  let hasStack = false;
  for (let start = 0; start < text.length;) {
    const lineEnd = findLineEnd(text, start);
    const line = parseLine(text.slice(start, lineEnd).trimEnd());
    const isPastReport: boolean = hasStack || lines.length > MAX_REPORT_LINE_COUNT;
    const dumpEnd = findMatchEnd(isPastReport ? DUMP_LINES : MODULE_LINES, text, start);
    lines.push(dumpEnd ? { ...line, block: "dump" } : line);
    hasStack ||= line.block === "stack";
    start = dumpEnd || lineEnd;
  }
  return lines;
}

/** A change list ends at a separator, or at a heading or an unindented paragraph that is no list item. */
const isEndOfChanges = ({ raw }: Line, previous: Line): boolean =>
  SEPARATOR.test(raw) || (previous.block === "blank" && /^[A-Za-z]/.test(raw));

const isSourceOfFrame = (line: Line, frame: Line): boolean =>
  frame.block === "stack" &&
  line.block !== "stack" &&
  line.indent > frame.indent &&
  PYTHON_FRAME_PATTERN.test(frame.text);

/** Applies the blocks that depend on earlier lines. */
export function segmentText(text: string): Line[] {
  const expanded = text.includes('{"') ? text.replace(/^\{".*\}(?= *$)/gm, indentRecord) : text;
  let previous = BLANK_LINE;
  let section: Block | undefined;
  let contextParent: Line | undefined;
  const assignBlock = (line: Line): Line => {
    if (line.block === "blank") return line;
    if (section) return { ...line, block: section };
    if (isSourceOfFrame(line, previous))
      return { ...line, block: "source", text: line.host ? removeProgram(line.text).trim() : line.text };
    if (contextParent && line.block === "field")
      return { ...line, label: `${contextParent.label}.${line.label}`, noun: contextParent.noun };
    if (line.value === "{" && CONTEXT_LABELS.has(line.noun)) contextParent = line;
    return line;
  };
  return splitLines(expanded).map((line, index) => {
    if (section === "changes" && isEndOfChanges(line, previous)) section = undefined;
    if (line.opens && section !== "returned" && (line.opens === "changes" || index > 2)) section = line.opens;
    if (contextParent && line.indent <= contextParent.indent) contextParent = undefined;
    previous = assignBlock(line);
    return previous;
  });
}
