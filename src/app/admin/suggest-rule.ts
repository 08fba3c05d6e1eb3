// The `[[rule]]` tables that would merge two problems, or split one.
import type { MailAnalysis } from "../../grouping/analyze.ts";
import { createGroupId } from "../../policy/group.ts";
import type { IdentifiedProblem } from "../../policy/problem.ts";

/** The keys and values of one `[[rule]]`. */
export type RuleSuggestion = Record<string, string>;

type GroupedMail = IdentifiedProblem & { analysis: MailAnalysis };

const MAX_ANCHOR_LENGTH = 30;

/** A rule compares only the part of an id that does not depend on the day. */
const getGroupId = ({ problem }: GroupedMail): string => createGroupId(problem.groupKey, Date.now());
const listLines = ({ analysis: { tree } }: GroupedMail): string[] =>
  [tree.subject, ...tree.body].map(({ line }) => line.text);
const escapePattern = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export function suggestMergeRules(a: GroupedMail, b: GroupedMail): RuleSuggestion[] {
  const group = `merged-${getGroupId(a)}`;
  return [a, b].map((mail) => ({ group_id: getGroupId(mail), group }));
}

/** A pattern that captures the first word in which two lines differ, anchored by the text before it. */
function createSplitPattern(a: string, b: string): string | undefined {
  const [wordsA, wordsB] = [a.split(/\s+/), b.split(/\s+/)];
  const index = wordsA.findIndex((word, position) => word !== wordsB[position] && !/\d:\d\d|\d-\d\d-\d/.test(word));
  if (index < 0) return undefined;
  const anchor = wordsA
    .slice(Math.max(0, index - 2), index)
    .map((word) => escapePattern(word.slice(-MAX_ANCHOR_LENGTH)));
  if (index > 0 && wordsA[index - 1] === wordsB[index - 1])
    return `${anchor.slice(wordsA[index - 2] === wordsB[index - 2] ? 0 : -1).join("\\s+")}\\s+(\\S+)`;
  return wordsA[index + 1] && wordsA[index + 1] === wordsB[index + 1]
    ? `(\\S+)\\s+${escapePattern(wordsA[index + 1] ?? "")}`
    : undefined;
}

/** Empty if the mails differ only in their times. */
export function suggestSplitRules(a: GroupedMail, b: GroupedMail): RuleSuggestion[] {
  const sender =
    a.ruleInput.senders.find((address) => address && b.ruleInput.senders.includes(address)) ??
    `*${a.problem.sender.replace(/.*@/, "")}`;
  if (a.analysis.initial.host !== b.analysis.initial.host) return [{ sender, split: "host" }];
  const [linesA, linesB] = [listLines(a), listLines(b)];
  const capture = (pattern: string, lines: string[]) => new RegExp(pattern).exec(lines.join("\n"))?.[1];
  for (const [index, line] of linesA.entries()) {
    const split = createSplitPattern(line, linesB[index] ?? "");
    if (split && capture(split, linesA) !== capture(split, linesB)) return [{ sender, split }];
  }
  return [];
}
