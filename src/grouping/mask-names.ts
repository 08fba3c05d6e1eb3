// Masks the names that a mail itself introduces: its hosts, its user, its request's values and its resource.

import { type AnnotatedText, annotateText } from "./annotate.ts";
import { extractMatch } from "./extract-match.ts";
import { KEYWORDS, USER_LABELS } from "./lexicon.ts";
import type { Origin } from "./origin.ts";
import type { Resource } from "./resource.ts";
import type { Line } from "./segment.ts";
import type { MailForm } from "./token-rules.ts";

export type Annotator = (text: string, lowerText?: string) => AnnotatedText;

const MAX_REQUEST_LINE_COUNT = 100;
const MAX_REQUEST_VALUE_COUNT = 4;

/** Replaces each occurrence of the lower-case `name` as a whole word. A host's name includes the domain after it. */
export function replaceName(text: string, name: string, replacement: string, isHost: boolean): string {
  const lower = text.toLowerCase();
  if (lower.length !== text.length) return text;
  const boundary = isHost ? /[\w-]/ : /[a-z\d]/;
  let result = "";
  let copiedEnd = 0;
  for (let start = lower.indexOf(name); start >= 0; start = lower.indexOf(name, Math.max(copiedEnd, start + 1))) {
    const end = start + name.length;
    const previous = lower.charAt(start - 1);
    if (previous === "." || boundary.test(previous) || boundary.test(lower.charAt(end))) continue;
    result += text.slice(copiedEnd, start) + replacement;
    copiedEnd = isHost ? end + extractMatch(/^(?:\.[a-z][\w-]*)+/, lower.slice(end)).length : end;
  }
  return result + text.slice(copiedEnd);
}

/** The user that a field names, and the host and query values of a failed request. They are context wherever they recur. */
function listRequestValues(lines: Line[], form: MailForm): string[] {
  const values: string[] = [];
  for (const { label, noun, value } of lines.slice(0, MAX_REQUEST_LINE_COUNT)) {
    if (USER_LABELS.has(noun) || label === "userid") values.push(extractMatch(/[\w.-]+/, value));
    else if (form === "trace" && noun === "url") values.push(...(value.match(/(?<=[?&]\w+=|:\/\/)[\w.-]+/g) ?? []));
  }
  return values
    .map((value) => value.toLowerCase())
    .filter((value) => value.length > 2 && !KEYWORDS.has(value))
    .slice(0, MAX_REQUEST_VALUE_COUNT);
}

/** Hosts become an address, request values a number and the resource a fixed word, so that lines about others are equal. */
export function createAnnotator(
  lines: Line[],
  { hostNames }: Origin,
  { name, host, isJob }: Resource,
  form: MailForm,
): Annotator {
  const hosts = host ? [host.toLowerCase(), ...hostNames] : hostNames;
  const substitutions = [
    ...(name && !isJob ? [{ name: name.toLowerCase(), placeholder: "RESOURCE", isHost: false }] : []),
    ...hosts.map((name) => ({ name, placeholder: "0.0.0.0", isHost: true })),
    ...listRequestValues(lines, form).map((name) => ({ name, placeholder: "00000000", isHost: true })),
  ];
  return (text, lower = text.toLowerCase()) => {
    let masked = text;
    for (const { name, placeholder, isHost } of substitutions)
      if (lower.includes(name)) masked = replaceName(masked, name, placeholder, isHost);
    return annotateText(masked, form);
  };
}
