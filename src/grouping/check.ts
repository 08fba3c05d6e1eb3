// Identifies the check that a mail reports on, so that a recovery is paired with its failure.
import { computeHash, computeHash32 } from "../util/hash.ts";
import { findState, listCheckWords } from "./alert-state.ts";
import { annotateText } from "./annotate.ts";
import type { ComponentTree } from "./components.ts";
import { STATE_LABELS } from "./lexicon.ts";
import { getFirstLabel } from "./origin.ts";
import type { AlertState } from "./result.ts";

export interface Check {
  state: AlertState;
  id: number;
  /** Hashes, as the sender's model stores them: `id`, the host, the resource's name or 0, and the subject's words. */
  profile: number[];
}

const ALERT_ONSET_WORDS = ["alerting", "triggered", "incident", "告警"];
const WORDS_OFFSET = 3;
const MAX_WORD_COUNT = 16;
/** How many words a recovery may add to its failure's subject, or leave out. */
const MAX_EXTRA_WORD_COUNT = 4;

/** The state in the subject, or else in a field such as `Status:`. */
function findDeclaredState({ headline, body, form, resource }: ComponentTree): AlertState {
  const state = resource.isJob ? "unknown" : findState(headline);
  // A subject that merely contains "started" or "completed" does not outweigh a stack trace.
  if (form === "trace") return state === "ok" ? "unknown" : state;
  if (state !== "unknown") return state;
  const field = body.find(({ line, text }) => text && STATE_LABELS.has(line.label))?.text;
  return field ? findState(field) : "unknown";
}

/** Without a declared state, the body's first failure or message gives it. */
function findStateAndWords(tree: ComponentTree): [AlertState, string[]] {
  const { headline, causes, failures, form, resource } = tree;
  const hasResource = resource.name !== "";
  const words = listCheckWords(headline, hasResource);
  let state = findDeclaredState(tree);
  if (state !== "unknown") return [state, words];
  const [failure] = failures;
  const statement = (failure ?? causes[1])?.text;
  if (statement && form === "notice") state = findState(statement);
  if (state === "unknown" && (failure || form === "trace"))
    state = failure?.rule === "warning" ? "warning" : "critical";
  if (resource.isJob) return [state, words];
  if (state === "unknown" && headline.tokens.some(({ word }) => ALERT_ONSET_WORDS.includes(word)))
    return ["warning", words];
  // Unrelated mails often share a subject that names nothing.
  if (statement && !headline.normalized.includes("resource")) words.push(...listCheckWords(statement, hasResource));
  return [state, words];
}

export function findCheck(tree: ComponentTree, hasMeasurements: boolean): Check {
  const { resource, origin, failures } = tree;
  const [state, words] = findStateAndWords(tree);
  const resourceWords = annotateText(resource.name, "notice").tokens.map(({ word }) => word);
  const wordHashes = [...new Set([...words, ...resourceWords])]
    .filter((word) => !word.includes("resource"))
    .map(computeHash32);
  const name = resource.name && !resource.isJob ? computeHash32(resource.name.toLowerCase()) : 0;
  // An application's warnings and errors under one subject are unrelated, unlike the levels of a monitor's check.
  const isLevelOfCheck = hasMeasurements || resource.host !== "" || name !== 0;
  const [failure] = failures;
  const warning = failure && state === "warning" && !isLevelOfCheck ? failure.text.templateHash : 0;
  const host = computeHash32(getFirstLabel(resource.host || origin.senderHost));
  // A sum does not depend on the order of the words.
  const id = [warning, ...wordHashes].reduce((sum, hash) => (sum + hash) >>> 0, host);
  return { state, id, profile: [id, host, name, ...wordHashes.slice(0, MAX_WORD_COUNT)] };
}

export const computeCheckKey = (scope: string, id: number): string => computeHash([scope, "check", id]);

/**
 * The id of the failed check that a mail may be the recovery of, although it is worded differently: one of the same
 * resource, or one whose words contain the mail's or are contained in them.
 */
export function findFailedCheck({ id, profile }: Check, failedChecks: readonly Uint32Array[]): number | undefined {
  if (failedChecks.some((failed) => failed[0] === id)) return undefined;
  const [, host, name] = profile;
  const words = profile.slice(WORDS_OFFSET);
  const candidates = failedChecks.flatMap((failed) => {
    const failedWordCount = failed.length - WORDS_OFFSET;
    const sharedCount = words.filter((word) => failed.includes(word, WORDS_OFFSET)).length;
    const extraCount = words.length + failedWordCount - 2 * sharedCount;
    const isSubset =
      sharedCount > 0 && sharedCount === Math.min(words.length, failedWordCount) && extraCount <= MAX_EXTRA_WORD_COUNT;
    const isRelated = name && failed[2] ? name === failed[2] : isSubset;
    return failed[1] === host && isRelated ? { id: failed[0], extraCount } : [];
  });
  return candidates.sort((a, b) => a.extraCount - b.extraCount)[0]?.id;
}
