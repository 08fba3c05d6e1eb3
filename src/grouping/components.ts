// Builds the one tree that the keys, `explain` and the digest read: each line with its role and the rule that gave it.
import type { Mail } from "../mime/mail.ts";
import type { AnnotatedText } from "./annotate.ts";
import { extractExcerpt } from "./excerpt.ts";
import {
  DEFAULT_LINE_RULE,
  LAST_OUTPUT_RULE,
  LINE_RULES,
  type LineRole,
  type LineRule,
  type LineWindow,
} from "./line-rules.ts";
import { type Annotator, createAnnotator, replaceName } from "./mask-names.ts";
import { findOrigin, type Origin } from "./origin.ts";
import { findResource, type Resource } from "./resource.ts";
import { BLANK_LINE, type Line, segmentText } from "./segment.ts";
import { type CodeSite, PYTHON_FRAME_PATTERN, parseCodeSite, selectSites } from "./stack.ts";
import type { MailForm } from "./token-rules.ts";

export interface Component {
  line: Line;
  role: LineRole;
  rule: string;
  /** Absent for context and for a site. */
  text?: AnnotatedText | undefined;
  site?: CodeSite | undefined;
}

export type TextComponent = Component & { text: AnnotatedText };

export interface ComponentTree {
  origin: Origin;
  form: MailForm;
  resource: Resource;
  /** The whole subject, from which the state and the check are read. */
  headline: AnnotatedText;
  /** The subject without what it copies from the body. */
  subject: TextComponent;
  body: Component[];
  /** The subject, then the body's failures and messages. */
  causes: TextComponent[];
  /** The causes with the role `failure`. */
  failures: TextComponent[];
  overflowHash: number;
}

const MAX_SUBJECT_LENGTH = 1000;
/** A body with more lines of prose and log records than this is a log. */
const MAX_NOTICE_LINE_COUNT = 12;
/** A stack among more such lines than this is part of a log. */
const MAX_TRACE_LINE_COUNT = 60;
const LAST_OUTPUT_LINE_COUNT = 8;
const MIN_COPIED_LENGTH = 20;
const MIN_COPIED_VALUE_LENGTH = 5;

const isCauseText = (component: Component): component is TextComponent =>
  component.role === "failure" || component.role === "message";

const collapseSpaces = (text: string): string => text.replace(/\s{2,}|[^\S ]/g, " ");

const countProseLines = (lines: Line[]): number =>
  lines.filter(({ block }) => block === "prose" || block === "record").length;

function selectForm(lines: Line[]): MailForm {
  const count = countProseLines(lines);
  if (count <= MAX_TRACE_LINE_COUNT && lines.some(({ block }) => block === "stack")) return "trace";
  return count <= MAX_NOTICE_LINE_COUNT && lines.length <= MAX_TRACE_LINE_COUNT * 2 ? "notice" : "log";
}

function selectLineRule(window: LineWindow): LineRule {
  for (const rule of LINE_RULES) if (rule.matches(window)) return rule;
  return DEFAULT_LINE_RULE;
}

function applyLineRules(lines: Line[], form: MailForm, annotate: Annotator, hasFailure: boolean): Component[] {
  const proseLineCount = countProseLines(lines);
  let previous = BLANK_LINE;
  let previousRule = DEFAULT_LINE_RULE;
  return lines.map((line, index) => {
    let text: AnnotatedText | undefined;
    const getText = () => (text ??= annotate(line.text, line.lowerText));
    const next = lines[index + 1] ?? BLANK_LINE;
    const rule = selectLineRule({
      line,
      getText,
      previous,
      next,
      previousRule,
      index,
      form,
      hasFailure,
      proseLineCount,
    });
    previous = line;
    previousRule = rule;
    const { role, name } = rule;
    return {
      line,
      role,
      rule: name,
      text: role === "context" || role === "site" ? undefined : getText(),
      site: undefined,
    };
  });
}

/** The output just before a failed command's exit status describes the failure, with or without a failure word. */
function assignLastOutput(body: Component[], form: MailForm, annotate: Annotator): void {
  const exitIndex = body.findIndex(({ rule }) => rule === "exit-status");
  const hasOtherFailure = body.some(({ role, rule }) => role === "failure" && rule !== "exit-status");
  if (exitIndex < 0 || (hasOtherFailure && form === "notice")) return;
  const output = body.slice(Math.max(0, exitIndex - LAST_OUTPUT_LINE_COUNT), exitIndex);
  // What precedes an error line is not its description.
  for (const component of output.slice(output.findLastIndex(({ rule }) => rule === "failure-word") + 1)) {
    if (component.role === "remainder" || (component.rule === "progress" && !hasOtherFailure))
      Object.assign(component, {
        role: LAST_OUTPUT_RULE.role,
        rule: LAST_OUTPUT_RULE.name,
        text: annotate(component.line.text),
      });
  }
}

function assignRoles(lines: Line[], form: MailForm, annotate: Annotator): Component[] {
  // Most mail has a failure, so the rules run a second time only for mail without one.
  const body = applyLineRules(lines, form, annotate, true);
  if (!body.some(({ role }) => role === "failure")) return applyLineRules(lines, form, annotate, false);
  assignLastOutput(body, form, annotate);
  return body;
}

/** A frame's source line identifies it better than its line number does. */
const addSourceLine = (site: CodeSite, next = BLANK_LINE): CodeSite =>
  next.block === "source" ? { ...site, name: `${site.name} ${next.text}`, lineNumber: "", isNamed: true } : site;

/** Keeps the role `site` for the innermost frames of each stack, and makes the others context. */
function assignSites(body: Component[]): void {
  let stack: { component: Component; site: CodeSite }[] = [];
  const closeStack = () => {
    const isOutermostFirst = PYTHON_FRAME_PATTERN.test(stack[0]?.component.line.text ?? "");
    for (const { component, site } of selectSites(isOutermostFirst ? stack.reverse() : stack))
      Object.assign(component, { role: "site", rule: "stack-frame", site });
    stack = [];
  };
  body.forEach((component, index) => {
    if (component.role === "failure") closeStack();
    if (component.role !== "site") return;
    component.role = "context";
    component.rule = "outer-frame";
    const site = parseCodeSite(component.line.text);
    if (site) stack.push({ component, site: addSourceLine(site, body[index + 1]?.line) });
  });
  closeStack();
}

/** Removes the fields' values from the subject, and an end that is a truncated copy of a line, which is compared instead. */
function removeCopiedText(subject: string, body: Component[]): string {
  let text = subject;
  for (const { line, rule } of body)
    if (rule === "field" && line.value.length >= MIN_COPIED_VALUE_LENGTH)
      text = replaceName(text, line.value.toLowerCase(), "00000000", false);
  const isTruncated = /(?:\.\.\.|…)["']?$/.test(text) || text.split('"').length % 2 === 0;
  text = text.replace(/(?:\.\.\.|…)["']?$|["']$/, "");
  const end = text.slice(-MIN_COPIED_LENGTH);
  if (end.length < MIN_COPIED_LENGTH) return text;
  for (const { line } of body.filter(isCauseText)) {
    const source = collapseSpaces(line.raw);
    if (source.length < MIN_COPIED_LENGTH) continue;
    const copyStart = isTruncated ? text.indexOf(source.trim().slice(0, MIN_COPIED_LENGTH)) : -1;
    if (copyStart >= 0) return text.slice(0, copyStart);
    let sourceIndex = source.indexOf(end);
    if (sourceIndex < 0) continue;
    let start = text.length - end.length;
    while (start > 0 && text[start - 1] === source[--sourceIndex]) start--;
    return text.slice(0, start === 0 ? 0 : text.indexOf(" ", start - 1) + 1 || start);
  }
  return text;
}

export function buildComponentTree(envelopeSender: string, mail: Mail): ComponentTree {
  const subject = collapseSpaces(mail.subject.slice(0, MAX_SUBJECT_LENGTH)).trim();
  const excerpt = extractExcerpt(mail.text);
  const lines = segmentText(excerpt.text).filter(({ block }) => block !== "blank");
  const form = selectForm(lines);
  const origin = findOrigin(envelopeSender, mail, subject, lines);
  const resource = findResource(subject, lines, origin, form);
  const annotate = createAnnotator(lines, origin, resource, form);
  const body = assignRoles(lines, form, annotate);
  assignSites(body);
  const line: Line = { ...BLANK_LINE, block: "prose", raw: subject, text: subject, lowerText: subject.toLowerCase() };
  const headline = annotate(subject);
  const text = annotate(removeCopiedText(subject, body));
  const title: TextComponent = { line, role: "message", rule: "subject", text, site: undefined };
  const causes = [title, ...body.filter(isCauseText)];
  const failures = causes.filter(({ role }) => role === "failure");
  return {
    origin,
    form,
    resource,
    headline,
    subject: title,
    body,
    causes,
    failures,
    overflowHash: excerpt.overflowHash,
  };
}
