// Finds the resource that a mail is about, and the monitored host.

import { memoize } from "../util/memoize.ts";
import { extractMatch } from "./extract-match.ts";
import { maskName } from "./identifiers.ts";
import {
  ERROR_NAME_PATTERN,
  FUNCTION_WORDS,
  HOST_LABELS,
  KEYWORDS,
  RESOURCE_NOUNS,
  STATE_LABELS,
  STATE_WORDS,
  THRESHOLD_WORDS,
  USER_LABELS,
} from "./lexicon.ts";
import { getFirstLabel, type Origin } from "./origin.ts";
import { RESOURCE_RULES, type ResourceRule } from "./resource-rules.ts";
import type { Line } from "./segment.ts";
import type { MailForm } from "./token-rules.ts";

export interface Resource {
  /** As written, or empty. */
  name: string;
  /** The part of the name that separates groups. */
  groupName: string;
  /** The monitored host, or empty. Groups span hosts. */
  host: string;
  /** The subject is a cron job's command, so it has no state. */
  isJob: boolean;
  rule: string;
}

const MAX_NAME_LENGTH = 120;
const MAX_HEADER_LINE_COUNT = 8;
const MAX_TEXT_LENGTH = 300;
const HOST_IN_SUBJECT = / (?:on|auf|sur) (?:host )?([a-z][\w-]*(?:\d|\.[a-z][\w.-]*[a-z]))(?![\w-])/i;
const APPLICATION_FAILURE_WORDS = ["error", "exception", "fatal", "failed", "crashed"];

/** A name with a random part, such as a pod's, never recurs. A serial number or a cloud instance's id does. */
function isGeneratedName(name: string): boolean {
  const words = name.replace(/\bi-[\da-f]{8,17}|(?<=[a-z][-_]?)\d{4}(?![\da-z])/gi, "1").split(/[\s/]/);
  return words.some((word) => word.length > 5 && maskName(word).value.includes("*"));
}

function matchRule(rule: ResourceRule, text: string): string {
  const lower = text.toLowerCase();
  const match = rule.pattern.exec(lower);
  const range = match?.indices?.slice(1).find(Boolean);
  if (!match || !range) return "";
  // Lowering the case changes the length of a few letters, such as İ.
  const name = (lower.length === text.length ? text : lower).slice(...range).trim();
  if (rule.scope === "any-subject") return name;
  const words = name.toLowerCase().split(" ");
  const isExceptionMessage = text
    .slice(0, match.index + 1)
    .split(/[\s:]+/)
    .some((word) => ERROR_NAME_PATTERN.test(word));
  const isPhrase =
    words.every((word) => KEYWORDS.has(word) || /^\d+$/.test(word)) || FUNCTION_WORDS.has(words.at(-1) ?? "");
  return isExceptionMessage || isPhrase || isGeneratedName(name) ? "" : name;
}

type NameMatch = { name: string; rule: ResourceRule };

/** The finder returns null if no rule matches, since `memoize` does not cache undefined. */
const createNameFinder = (rules: ResourceRule[]): ((text: string) => NameMatch | null) =>
  memoize((text) => {
    for (const rule of rules) {
      const name = text.includes(rule.literal ?? "") && matchRule(rule, text.slice(0, MAX_TEXT_LENGTH));
      if (name) return { name: name.slice(0, MAX_NAME_LENGTH), rule };
    }
    return null;
  });
const findNameInSubject = createNameFinder(RESOURCE_RULES);
const findNameInTraceSubject = createNameFinder(RESOURCE_RULES.filter(({ scope }) => scope === "any-subject"));
const findNameInBody = createNameFinder(RESOURCE_RULES.filter(({ scope }) => scope === "subject-or-body"));

function findName(subject: string, statements: Line[], form: MailForm): NameMatch | null {
  let match = form === "trace" ? findNameInTraceSubject(subject) : findNameInSubject(subject);
  for (const line of statements) {
    const { label } = line;
    const canName = label ? RESOURCE_NOUNS.has(label) && !HOST_LABELS.has(label) : line === statements[0];
    if (canName) match ??= findNameInBody(line.text);
  }
  return match;
}

const isApplicationLine = ({ text, noun, block }: Line): boolean =>
  block === "record" || USER_LABELS.has(noun) || /\w(?:Error|Exception)\b/.test(text);

/** A monitor reports the state of the host that it names. An application names the host that ran it. */
function findMonitoredHost(subject: string, lines: Line[], origin: Origin, isPerHost = false): string {
  const host = origin.namedHost || extractMatch(HOST_IN_SUBJECT, subject);
  if (isPerHost) return host || origin.senderHost;
  const label = getFirstLabel(host);
  if (!host || label === getFirstLabel(origin.senderHost) || subject.includes(`@${host}`)) return "";
  const words = subject.toLowerCase().match(/[a-z\xc0-\u1fff\u3040-\ud7a3]+/g) ?? [];
  const hasState = words.some(
    (word) => (STATE_WORDS.has(word) || THRESHOLD_WORDS.has(word)) && !APPLICATION_FAILURE_WORDS.includes(word),
  );
  const isAboutHost = subject.toLowerCase().includes(label) || STATE_WORDS.has(words[0] ?? "");
  const isStateReport = (hasState && isAboutHost) || lines.some((line) => STATE_LABELS.has(line.label));
  return isStateReport && !lines.some(isApplicationLine) ? host : "";
}

export function findResource(subject: string, lines: Line[], origin: Origin, form: MailForm): Resource {
  const statements =
    form === "notice"
      ? lines.filter(({ block }) => ["prose", "record", "field"].includes(block))
      : lines.slice(0, MAX_HEADER_LINE_COUNT).filter(({ block }) => block === "field");
  let { name = "", rule } = findName(subject, statements, form) ?? {};
  const isJob = rule?.name === "cron-job";
  let host = form === "notice" && !isJob ? findMonitoredHost(subject, statements, origin, rule?.isPerHost) : "";
  if (isGeneratedName(getFirstLabel(host))) host = "";
  // `web1/HTTP` names the host and the check.
  if (host && getFirstLabel(name.replace(/\/.*/, "")) === getFirstLabel(host)) name = name.replace(/^[^/]*\/?/, "");
  const stem = rule?.name === "subject-of-state" ? name.replace(/^([\w/-]*[a-z]-?)\d+(?=$|\.[a-z])/i, "$1") : name;
  return {
    name,
    groupName: isJob ? "" : stem.toLowerCase(),
    host,
    isJob,
    rule: rule?.name ?? (host && "monitored-host"),
  };
}

export function formatResource({ name, host }: Resource): string {
  return name && host ? `${name} on ${getFirstLabel(host)}` : name || host;
}
