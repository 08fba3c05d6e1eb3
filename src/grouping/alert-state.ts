// The state that a line reports, and the words that name its check.
import { type AnnotatedText, isNegated } from "./annotate.ts";
import {
  FAILURE_WORDS,
  RECOVERY_WORDS,
  RETURN_WORDS,
  STATE_PHRASE_WORDS,
  STATE_WORDS,
  STOP_WORDS,
  SUCCESS_WORDS,
  THRESHOLD_WORDS,
  WARNING_WORDS,
} from "./lexicon.ts";
import type { AlertState } from "./result.ts";
import { BOUNDARY, type Token } from "./tokenize.ts";

/** Words that say that there is an alert, but not how severe it is. */
const GENERIC_FAILURES = ["problem", "firing", "alarm"];
/** What follows a state after one of these is the reason for it, which a recovery does not repeat. */
const REASON_PREFIXES = ["with", "after", "due", "because", "since", "for"];

/** "OK: disk full", "[UP] Gateway timeout" and "disk errors is OK", but not "HTTP WARNING: 200 OK" or "5 OK, 1 FAILED". */
function isRecoveryTag({ word, raw, gap, previous, next }: Token): boolean {
  const isFirst = previous === BOUNDARY;
  const isLast = next === BOUNDARY;
  const isTag = (isFirst || gap.includes("[")) && (isLast || /^[\]:|-]/.test(next.gap));
  if (word === "recovery" || word === "fixed") return isTag || isLast || isFirst || raw === raw.toUpperCase();
  if (RECOVERY_WORDS.has(word)) return true;
  return ["ok", "up"].includes(word) && (isTag || ["is", "now"].includes(previous.word));
}

const isReturnWord = (token: Token): boolean =>
  token.next === BOUNDARY && RETURN_WORDS.has(token.word) && !isNegated(token);

const isEndOfAlert = ({ word, previous }: Token): boolean =>
  (word === "closed" || word === "ended") && ["incident", "alert", "alarm", "problem", "down"].includes(previous.word);

export function findState({ tokens, evidence }: AnnotatedText): AlertState {
  const stateTokens = tokens.filter(({ word }) => STATE_WORDS.has(word));
  // "CRIT -> OK".
  const newState = stateTokens.find(({ gap }) => ["->", "=>", "→"].includes(gap))?.word;
  if (newState) return FAILURE_WORDS.has(newState) ? "critical" : WARNING_WORDS.has(newState) ? "warning" : "ok";
  const affirmed = stateTokens.filter((token) => !isNegated(token) && !GENERIC_FAILURES.includes(token.word));
  if (affirmed.some(isRecoveryTag) || tokens.some(isEndOfAlert)) return "ok";
  const firstLevel = affirmed.find(({ word }) => WARNING_WORDS.has(word) || FAILURE_WORDS.has(word));
  if (firstLevel && WARNING_WORDS.has(firstLevel.word)) return "warning";
  if (evidence === "failure" || affirmed.some(({ word }) => STOP_WORDS.has(word))) return "critical";
  if (affirmed.some(({ word }) => SUCCESS_WORDS.has(word) || RECOVERY_WORDS.has(word))) return "ok";
  if (tokens.some(({ word }) => THRESHOLD_WORDS.has(word))) return "warning";
  // Any failure word is negated here.
  return stateTokens.some(({ word }) => FAILURE_WORDS.has(word)) || tokens.some(isReturnWord) ? "ok" : "unknown";
}

/** The words of a line without its state. With `hasResource`, the reason after the state is left out too. */
export function listCheckWords({ tokens }: AnnotatedText, hasResource: boolean): string[] {
  const words: string[] = [];
  let isAfterResource = false;
  let isAfterState = false;
  for (const token of tokens) {
    const { word, value, gap, role } = token;
    if (isAfterState && (/[-(:,\]]/.test(gap) || REASON_PREFIXES.includes(word))) break;
    isAfterResource ||= hasResource && word.includes("resource");
    isAfterState ||= isAfterResource && STATE_WORDS.has(word);
    if (value && role !== "context" && !STATE_PHRASE_WORDS.has(word) && !isReturnWord(token)) words.push(value);
  }
  return words;
}
