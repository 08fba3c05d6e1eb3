// What a digest shows of one mail: its error lines, and the values that were masked.
import { truncateText } from "../util/text.ts";
import type { Component, ComponentTree } from "./components.ts";
import { FUNCTION_WORDS, HOST_LABELS } from "./lexicon.ts";
import type { Token } from "./tokenize.ts";

const MAX_DETAIL_COUNT = 16;
const MAX_ERROR_LINE_COUNT = 3;
const MAX_ERROR_LINE_LENGTH = 300;
const MAX_COMPONENT_COUNT = 40;
/** Times and versions say nothing in a list of values, and credentials must not be repeated. */
const OMITTED_LABEL = /time|date|^ts$|when|started|finished|version|agent|cookie|token|session|auth|secret|passw|key/i;

const isLabel = ({ type, raw, word }: Token): boolean => type === "word" && raw.length > 1 && !FUNCTION_WORDS.has(word);

function selectLabel({ type, raw, previous, next }: Token): string {
  if (type === "number" && raw.endsWith("%")) return "percent";
  if (type === "number" && isLabel(next) && !next.gap && next.raw.endsWith("s")) return next.word;
  return ["number", "id", "word", "name"].includes(type) && isLabel(previous) ? previous.word : type;
}

function isDetail({ type, raw, value, role, rule, previous }: Token): boolean {
  if (role === "constant" && !value.includes("*")) return false;
  const isTime = type === "time" || rule === "unit-or-date" || previous.type === "time";
  return !isTime && !/0\.0\.0\.0|RESOURCE|^0{8}$/.test(raw);
}

export function extractDetails({ causes, body }: ComponentTree): Record<string, string> {
  const details = new Map<string, string>();
  const addDetail = (label: string, value: string) => {
    if (value && details.size < MAX_DETAIL_COUNT && !details.has(label) && !OMITTED_LABEL.test(label))
      details.set(truncateText(label, 30), truncateText(value, 100));
  };
  for (const { text } of causes.slice(0, MAX_COMPONENT_COUNT))
    for (const token of text.tokens) if (isDetail(token)) addDetail(selectLabel(token), token.raw);
  const fields = body.filter(({ rule }) => rule === "field" || rule === "context-field");
  for (const { line } of fields.slice(0, MAX_COMPONENT_COUNT))
    if (!HOST_LABELS.has(line.noun) && line.value !== "{")
      addDetail(line.label, line.value.replace(/^["']|["']?,?$/g, ""));
  return Object.fromEntries(details);
}

/** A stack trace ends with its root cause, and other output starts with it. */
export function selectErrorLines({ failures, form }: ComponentTree): string[] {
  const isSpecific = ({ rule, line }: Component) =>
    rule !== "exit-status" &&
    !line.text.endsWith(":") &&
    !["notification type", "state", "status", "severity"].includes(line.label);
  const specific = failures.filter(isSpecific);
  const lines = [...new Set((specific.length > 0 ? specific : failures).map(({ line }) => line.text))];
  const selected = form === "trace" ? lines.slice(-MAX_ERROR_LINE_COUNT) : lines.slice(0, MAX_ERROR_LINE_COUNT);
  return selected.map((line) => truncateText(line, MAX_ERROR_LINE_LENGTH));
}
