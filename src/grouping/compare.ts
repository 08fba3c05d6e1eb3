// Describes a mail's component tree, and how two trees differ.
import { formatComponent, type MailAnalysis } from "./analyze.ts";
import type { Component } from "./components.ts";
import { computeSimilarity } from "./fingerprint.ts";
import type { LineRole } from "./line-rules.ts";
import type { TokenRole } from "./tokenize.ts";

export interface Comparison {
  reason: string;
  /** Of the mails' words, in percent. Null for mail that is never held. */
  similarity: number | null;
}

export interface ComponentDescription {
  role: LineRole;
  rule: string;
  line: string;
  /** What is compared of the line. */
  normalized: string;
  /** The tokens to which any rule but the default applied. */
  tokens: { text: string; role: TokenRole; rule: string }[];
}

export const isCause = ({ role }: { role: LineRole }): boolean => role !== "context" && role !== "remainder";

function describeComponent(component: Component): ComponentDescription {
  const { role, rule, line, text } = component;
  const tokens = (text?.tokens ?? [])
    .filter((token) => token.rule !== "word" && token.rule !== "failed-name")
    .map((token) => ({ text: token.raw, role: token.role, rule: token.rule }));
  return { role, rule, line: line.text, normalized: formatComponent(component).trim(), tokens };
}

export function describeTree({ tree }: MailAnalysis): ComponentDescription[] {
  return [tree.subject, ...tree.body].map(describeComponent);
}

function findDifference(a: MailAnalysis, b: MailAnalysis): string | undefined {
  const listRole = (analysis: MailAnalysis, role: LineRole) =>
    [...new Set(analysis.tree.body.filter((component) => component.role === role).map(formatComponent))]
      .sort()
      .join("\n");
  const parts: [string, (analysis: MailAnalysis) => string][] = [
    ["senders", ({ initial }) => initial.sender],
    ["environments", ({ tree }) => tree.origin.environments],
    ["resources", ({ tree }) => tree.resource.groupName],
    ["failure lines", (analysis) => listRole(analysis, "failure")],
    ["code sites", (analysis) => listRole(analysis, "site")],
    ["subjects", ({ tree }) => tree.subject.text.normalized],
    ["statements", (analysis) => listRole(analysis, "message")],
    ["fields", (analysis) => listRole(analysis, "field")],
  ];
  return parts.find(([, getPart]) => getPart(a) !== getPart(b))?.[0];
}

/** `isSame` is the matcher's result, which this only puts into words. */
export function compareAnalyses(a: MailAnalysis, b: MailAnalysis, isSame: boolean): Comparison {
  const similarity = Math.round(computeSimilarity(a.getFingerprint().sketch, b.getFingerprint().sketch));
  const difference = findDifference(a, b);
  let reason = difference
    ? `their ${difference} differ`
    : `their causes agree, but the rest is only ${similarity}% alike`;
  if (!isSame && !difference && similarity === 100) reason = "their attachments or line numbers differ";
  if (isSame)
    reason = difference ? `their ${difference} differ only in what varies beside this failure` : "their causes agree";
  if (isSame && a.initial.resource.toLowerCase() !== b.initial.resource.toLowerCase())
    reason += ", and B is news of another resource";
  return { reason, similarity };
}
