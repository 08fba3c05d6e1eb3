// Matches two mails as the filter would, without writing to the store.
import { existsSync } from "node:fs";
import { inferEnvelope } from "../../archive/envelope.ts";
import { type ArchiveEntry, parseArchiveEntry, readArchives } from "../../archive/reader.ts";
import type { Settings } from "../../config/settings.ts";
import type { MailAnalysis } from "../../grouping/analyze.ts";
import { type Comparison, compareAnalyses } from "../../grouping/compare.ts";
import type { ExemptReason } from "../../policy/exemption.ts";
import { type IdentifiedProblem, identifyProblem } from "../../policy/problem.ts";
import { openExistingStore } from "../../store/open-existing.ts";
import type { Reader } from "../../store/sql.ts";
import { StateRepository } from "../../store/state.ts";
import { describeError } from "../../util/errors.ts";
import { MailClassifier } from "../filter/classify.ts";
import { matchWithState } from "../filter/match.ts";
import { type RuleSuggestion, suggestMergeRules, suggestSplitRules } from "./suggest-rule.ts";

export interface ExplainedMail {
  exemption: ExemptReason | undefined;
  /** Absent for exempt mail. */
  grouped?: IdentifiedProblem & { analysis: MailAnalysis };
}

export interface Explanation extends Comparison {
  isSame: boolean;
  a: ExplainedMail;
  b: ExplainedMail;
  /** The rules that would give the opposite result. */
  suggestions: RuleSuggestion[];
}

const EMPTY_READER: Reader = { all: async () => [] };

/** `name` is a file with one mail, or `FILE:N` for the Nth mail of an mbox or a directory. */
async function findEntry(name: string): Promise<ArchiveEntry> {
  const [, path = name, number] = existsSync(name) ? [] : (/^(.*):(\d+)$/s.exec(name) ?? []);
  let [count, onlyEntry]: [number, ArchiveEntry?] = [0];
  for await (const entry of readArchives([path])) {
    if ("error" in entry && entry.skipped) continue;
    count++;
    if (number && count !== Number(number)) continue;
    if ("error" in entry) throw new Error(`${entry.location}: ${entry.error}`);
    if (number) return entry;
    if (onlyEntry) throw new Error(`${path} has several mails: choose one, such as ${path}:1`);
    onlyEntry = entry;
  }
  if (!onlyEntry) throw new Error(`${path} has no mail number ${number ?? 1}`);
  return onlyEntry;
}

async function matchFile(settings: Settings, states: StateRepository, name: string): Promise<ExplainedMail> {
  const entry = await findEntry(name);
  const mail = await parseArchiveEntry(entry).catch((error) => {
    throw new Error(`${entry.location}: ${describeError(error)}`);
  });
  const envelope = inferEnvelope(mail, entry.fromLine);
  const { analysis, exemption, policy, ruleInput, splitValues } = await new MailClassifier(
    entry.raw,
    mail,
    settings,
  ).classify(envelope);
  if (exemption || !analysis) return { exemption };
  const scope = { recipient: envelope.recipient, remember: policy.remember, now: Date.now() };
  const result = await matchWithState(states, analysis, scope);
  const identified = identifyProblem(result, ruleInput, settings, splitValues);
  return identified.policy.pass ? { exemption: "rule" } : { exemption, grouped: { ...identified, analysis } };
}

function explainPair(a: ExplainedMail, b: ExplainedMail): Explanation {
  if (!a.grouped || !b.grouped) {
    const reason = `${a.grouped ? "B" : "A"} is never held (${a.exemption ?? b.exemption})`;
    return { isSame: false, reason, similarity: null, a, b, suggestions: [] };
  }
  const [first, second] = [a.grouped, b.grouped];
  const isSame = first.problem.groupKey === second.problem.groupKey;
  const comparison = compareAnalyses(first.analysis, second.analysis, isSame);
  const explanation = { ...comparison, isSame, a, b, suggestions: [] };
  if (first.ruleInput.recipient !== second.ruleInput.recipient)
    return { ...explanation, reason: "their recipients differ" };
  if (first.splitValue !== second.splitValue)
    return { ...explanation, reason: `a rule splits them, by "${first.splitValue}" and "${second.splitValue}"` };
  const group = first.policy.group ?? second.policy.group;
  if (group) return { ...explanation, reason: `a rule puts ${isSame ? "both" : "one"} in the group "${group}"` };
  return { ...explanation, suggestions: (isSame ? suggestSplitRules : suggestMergeRules)(first, second) };
}

/** With `usesStore`, the match starts from what the store has learnt. */
export async function explainMails(
  settings: Settings,
  nameA: string,
  nameB: string,
  usesStore: boolean,
): Promise<Explanation> {
  const store = usesStore ? await openExistingStore(settings.database) : undefined;
  try {
    const states = new StateRepository(store ?? EMPTY_READER);
    return explainPair(await matchFile(settings, states, nameA), await matchFile(settings, states, nameB));
  } finally {
    await store?.close();
  }
}
