// Applies the token rules to one line, and finds the failure that the line reports.
import { computeHash32 } from "../util/hash.ts";
import { memoize } from "../util/memoize.ts";
import {
  ERROR_NAME_PATTERN,
  EXPECTATION_WORDS,
  FAILURE_WORDS,
  NEGATIONS,
  SUCCESS_WORDS,
  WARNING_WORDS,
} from "./lexicon.ts";
import {
  DEFAULT_TOKEN_RULE,
  findFileBefore,
  isAssigned,
  type MailForm,
  TOKEN_RULES,
  type TokenRule,
} from "./token-rules.ts";
import { type Token, type TokenType, tokenizeLine } from "./tokenize.ts";

/** Hashes of a value that may vary, and of its position. */
export interface Parameter {
  slot: number;
  value: number;
  minDistinctValues: number;
  /** Two values show that it varies, even if they recur. */
  isIncidental?: boolean;
}

export type Evidence = "none" | "warning" | "failure";

export interface AnnotatedText {
  tokens: readonly Token[];
  /** The constants and the parameters' values. */
  normalized: string;
  /** The hash of the constants. */
  templateHash: number;
  parameters: readonly Parameter[];
  evidence: Evidence;
}

const RULES_BY_TYPE = new Map<TokenType, TokenRule[]>();
for (const rule of TOKEN_RULES)
  for (const type of rule.types) RULES_BY_TYPE.set(type, [...(RULES_BY_TYPE.get(type) ?? []), rule]);

/** "no errors", "0 failed" and "Failures: 0". */
export function isNegated({ word, gap, previous, next }: Token): boolean {
  if (next.raw === "0" && isAssigned(next.gap)) return true;
  if (gap) return false;
  if (NEGATIONS.has(previous.word) || (previous.raw === "0" && !isAssigned(previous.gap))) return true;
  const negation = previous.gap ? "" : previous.previous.word;
  return ["longer", "tests", "be"].includes(previous.word)
    ? ["no", "not", "0"].includes(negation)
    : negation === "no" && SUCCESS_WORDS.has(word);
}

function isFailureToken(token: Token): boolean {
  const { type, raw, word, role, rule, previous, next } = token;
  if (type === "number") return role === "constant" && rule !== "service-port" && /^[45][0-5]\d$/.test(raw);
  // `timeout=10` sets an option.
  if (FAILURE_WORDS.has(word)) return !isNegated(token) && !(word === "timeout" && next.gap === "=");
  if (SUCCESS_WORDS.has(word)) return isNegated(token);
  if (EXPECTATION_WORDS.has(word)) return NEGATIONS.has(previous.word);
  if (word === "not") return previous.word === "could" || previous.word === "can";
  return raw !== word && ERROR_NAME_PATTERN.test(raw);
}

function findEvidence(tokens: Token[]): Evidence {
  if (tokens.some(isFailureToken)) return "failure";
  return tokens.some((token) => WARNING_WORDS.has(token.word) && !isNegated(token)) ? "warning" : "none";
}

function selectRule(token: Token, form: MailForm, line: string): TokenRule {
  for (const rule of RULES_BY_TYPE.get(token.type) ?? []) if (rule.matches(token, form, line)) return rule;
  return DEFAULT_TOKEN_RULE;
}

function computeAnnotation(line: string, form: MailForm): AnnotatedText {
  const tokens = tokenizeLine(line);
  const template: string[] = [];
  const values: string[] = [];
  /** Consecutive parameters so far. */
  let runLength = 0;
  const slots: { position: string; value: string; minDistinctValues: number }[] = [];
  for (const token of tokens) {
    const { role, name, minDistinctValues = 0, normalize } = selectRule(token, form, line);
    token.role = role;
    token.rule = name;
    if (role === "context") continue;
    let value = normalize?.(token) ?? (token.value || token.word);
    // "3 files" says the same as "1 file".
    if (token.previous.type === "number" && token.type === "word") value = value.replace(/(?<=..)s$/, "");
    // A list of equal items counts once, whatever its length.
    if (value === values.at(-1)) continue;
    values.push(value);
    if (name === "line-number") {
      // Beside a stack, line numbers are compared within one release directory only.
      const file = findFileBefore(token);
      slots.push({ position: form === "trace" ? file.raw : file.template, value, minDistinctValues });
      continue;
    }
    if (role === "parameter") slots.push({ position: `${template.length} ${runLength}`, value, minDistinctValues });
    runLength = role === "parameter" ? runLength + 1 : 0;
    if (role === "constant") template.push(value);
    else if (name === "numbered-name") template.push(token.template);
  }
  const templateHash = computeHash32(template.join(" "));
  const parameters = slots.map(({ position, value, minDistinctValues }) => ({
    slot: computeHash32(`${templateHash} ${position}`),
    value: computeHash32(value),
    minDistinctValues,
  }));
  return { tokens, normalized: values.join(" "), templateHash, parameters, evidence: findEvidence(tokens) };
}

const createAnnotator = (form: MailForm) => memoize((line) => computeAnnotation(line, form));
const ANNOTATORS = { notice: createAnnotator("notice"), trace: createAnnotator("trace"), log: createAnnotator("log") };

export function annotateText(line: string, form: MailForm): AnnotatedText {
  return ANNOTATORS[form](line);
}
