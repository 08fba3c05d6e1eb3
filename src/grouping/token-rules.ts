// The ordered table that gives each token its role. The first rule that matches applies.
import { createWordSet } from "../util/text.ts";
import {
  CALENDAR_WORDS,
  CODE_PREFIXES,
  CONTEXT_LABELS,
  ERROR_NAME_PATTERN,
  FUNCTION_WORDS,
  KEYWORDS,
  OUTAGE_WORDS,
  RESOURCE_NOUNS,
  STATE_WORDS,
  SYMBOL_NOUNS,
  UNITS,
  USER_LABELS,
  VALUE_PREFIXES,
} from "./lexicon.ts";
import { BOUNDARY, SOURCE_FILE_PATTERN, type Token, type TokenRole, type TokenType } from "./tokenize.ts";

/** A `trace` has a stack that locates the failure, a `log` is long output, and a `notice` is any other mail. */
export type MailForm = "notice" | "trace" | "log";

export interface TokenRule {
  name: string;
  role: TokenRole;
  types: TokenType[];
  /** For a parameter: how many values that never recur must be seen beside one failure before it counts as context. */
  minDistinctValues?: number;
  matches(token: Token, form: MailForm, line: string): boolean;
  /** Gives the part of the token that is compared. */
  normalize?(token: Token): string;
  /** The rule applies to the token between the braces. */
  examples: string[];
  exampleForm?: MailForm;
}

const MIN_EPHEMERAL_PORT = 32768;
const NAMES: TokenType[] = ["word", "name"];
const TEXTS: TokenType[] = [...NAMES, "host", "file", "path", "url"];
const CODE = /^-?\d{1,5}$|^0x[\da-f]{1,8}$|^[\dA-Z]{5}$/;
const ENHANCED_STATUS = /^[245]\.\d\.\d{1,3}$/;
const REASON_WORDS = createWordSet(`OK Bad Unauthorized Forbidden Not Conflict Gone Too Internal Service Gateway Client
  Server Moved Found error response in`);
const USER_ACTIONS = createWordSet("submitted started pushed triggered requested authored reported opened");
const CONNECTION_FAILURE = /refused|unreachable|timed? ?out|ECONN|connect|dial|in use|listen|closed/i;
const FILE_SYSTEM_PATH =
  /^(?:[a-z]:|\.*)[\\/](?:etc|var|srv|usr|tmp|home|opt|mnt|media|data|app|run|dev|proc|lib|bin|root|backups?)\b|\\/i;

export const isAssigned = (gap: string): boolean => gap === ":" || gap === "=";
const isQuantity = ({ type }: Token): boolean => type === "number" || type === "time";
const isMachine = ({ type }: Token): boolean => type === "address" || type === "host";
const isGrammarWord = (word: string): boolean => FUNCTION_WORDS.has(word) || word === "not";
const isMailbox = ({ type, gap }: Token): boolean => type === "email" && gap === "<";
const isNoun = ({ word }: Token): boolean => RESOURCE_NOUNS.has(word) || SYMBOL_NOUNS.has(word);
const isCounted = ({ gap, word }: Token): boolean =>
  !gap && (UNITS.has(word) || (/^[a-z]{2,}[^su]s$/.test(word) && !KEYWORDS.has(word)));

/** The name of what failed is never learnt to be context, apart from a number in it. */
function isFailedName({ type, raw, word, previous, next }: Token): boolean {
  if (KEYWORDS.has(word) || isNoun(previous) || ERROR_NAME_PATTERN.test(raw) || SOURCE_FILE_PATTERN.test(raw))
    return true;
  const isSubject =
    next.word === "is" || (!next.gap && OUTAGE_WORDS.has(next.word) && !VALUE_PREFIXES.has(previous.word));
  return isSubject || (type === "word" && previous.word === "for" && STATE_WORDS.has(previous.previous.word));
}

/** The token that names the file, if this one is the number in `a.c:2`, `a.pm line 2` or `a.php on line 2`. */
export function findFileBefore({ gap, previous }: Token): Token {
  if (previous.word !== "line") return gap === ":" ? previous : BOUNDARY;
  return previous.previous.word === "on" ? previous.previous.previous : previous.previous;
}

export const TOKEN_RULES: TokenRule[] = [
  {
    name: "error-code",
    normalize: ({ word }) => word,
    role: "constant",
    types: ["number", "name", "id"],
    matches: ({ raw, gap, previous, next }) => {
      if (/^(?:E|ERR|HTTP|ORA|TNS|TS|CS|AH|MY|SQL|CVE-\d+)[-_]?\d{3,6}$|^0x[8c]00[\da-f]{5}$/.test(raw)) return true;
      if (gap.endsWith("[") && /^[A-Z]{2,5}-\d{3,4}$/.test(raw)) return true;
      if (!CODE.test(raw) || isCounted(next) || gap.includes(",")) return false;
      // A process id often follows a log record's level.
      if (previous.raw === "ERROR" && (gap.includes("[") || raw.length > 4)) return false;
      const label =
        ["with", "is", "was", "of", "no", "number", "by"].includes(previous.word) || (previous.raw === "ID" && !gap)
          ? previous.previous
          : previous;
      return CODE_PREFIXES.has(label.noun);
    },
    examples: ["exited with {137}", "write failed (os error {28})", "{ORA-00942}: no table", "支付网关错误 {502}"],
  },
  {
    name: "protocol-status",
    role: "constant",
    types: ["number"],
    matches: ({ raw, gap, previous, next }, _, line) =>
      ENHANCED_STATUS.test(raw)
        ? /^[245]\d\d$/.test(previous.raw) || previous.word === "status"
        : /^[2-5][0-5]\d$/.test(raw) &&
          (previous.raw.startsWith("HTTP/") ||
            (REASON_WORDS.has(next.raw) && (next.raw !== "in" || gap === "(")) ||
            ENHANCED_STATUS.test(next.raw) ||
            (gap === "(" && ERROR_NAME_PATTERN.test(previous.raw)) ||
            (line.includes(" HTTP/") && raw >= "400" && next.type === "number" && !isQuantity(previous))),
    examples: ["{503} Service Unavailable", "550 {5.7.1} refused", '"GET / HTTP/1.1" {502} 157'],
  },
  {
    name: "parenthesized-errno",
    role: "constant",
    types: ["number"],
    matches: ({ raw, gap, next }) =>
      /^\d{1,3}$/.test(raw) && (/^: ?\($/.test(gap) || (gap === "(" && next.gap === ":")),
    examples: ["curl: ({22}) failed", "connect() failed ({111}: refused)"],
  },
  {
    name: "zero-count",
    role: "constant",
    types: ["number"],
    matches: ({ raw, gap, previous, next }) =>
      raw === "0" &&
      (isAssigned(gap)
        ? STATE_WORDS.has(previous.word)
        : !next.gap &&
          (STATE_WORDS.has(next.word) || next.word === "tests") &&
          // In "order 0 failed" the number is an id.
          (next.word.endsWith("s") || gap !== "" || previous === BOUNDARY || KEYWORDS.has(previous.word))),
    examples: ["{0} failed", "12 passed, {0} failed", "found {0} errors", "replicas available: {0}"],
  },
  {
    name: "service-port",
    role: "constant",
    types: ["number"],
    matches: ({ raw, gap, previous }, _, line) =>
      (previous.word === "port" || (/^\]?:+$|::\]?:$/.test(gap) && (isMachine(previous) || gap.includes("::")))) &&
      Number(raw) < MIN_EPHEMERAL_PORT &&
      !["from", "by", "client"].includes((previous.word === "port" ? previous.previous : previous).previous.word) &&
      CONNECTION_FAILURE.test(line),
    examples: ["connect ECONNREFUSED 192.0.2.1:{5432}", "Port {443} is not listening"],
  },
  {
    name: "line-number",
    role: "parameter",
    types: ["number"],
    minDistinctValues: Infinity,
    matches: (token, form) => form !== "log" && SOURCE_FILE_PATTERN.test(findFileBefore(token).raw),
    examples: ["Died at /srv/Import.pm line {21}.", "src/codec.c:{22}: assertion failed"],
  },
  {
    name: "component-number",
    role: "parameter",
    types: ["number"],
    minDistinctValues: 4,
    matches: ({ raw, gap, previous, next }) =>
      /^\d\d?$/.test(raw) &&
      !gap &&
      /^(?:[A-Z]{3}|disk|fan|slot|bay|port|drive)$/i.test(previous.raw) &&
      !next.gap &&
      OUTAGE_WORDS.has(next.word) &&
      !KEYWORDS.has(previous.word) !== isNoun(previous),
    examples: ["PSU {2} failed"],
  },
  {
    name: "placeholder",
    role: "context",
    types: ["number", "time", "id", "address", "email"],
    matches: () => true,
    examples: ["at {10:17:10},498", "from {192.0.2.1}", "upload {yroIiPdeRB35} refused", "to {ana@example.org}"],
  },
  {
    name: "unit-or-date",
    role: "context",
    types: NAMES,
    matches: ({ word, previous, next }) =>
      (UNITS.has(word) && isQuantity(previous)) ||
      (CALENDAR_WORDS.has(word) && (isQuantity(previous) || isQuantity(next) || CALENDAR_WORDS.has(next.word))),
    examples: ["after 30 {seconds}", "le {lundi} 4 janvier"],
  },
  {
    name: "user-name",
    role: "context",
    types: NAMES,
    matches: ({ raw, word, isQuoted, previous, next }) => {
      if (next.word === "from" && isMachine(next.next))
        return word !== "user" && (["user", "for", "by"].includes(previous.word) || previous.previous.word === "user");
      if (STATE_WORDS.has(word) || isGrammarWord(word)) return false;
      if (isMailbox(next) || (isMailbox(next.next) && raw !== word)) return true;
      if (previous.word === "by") return USER_ACTIONS.has(previous.previous.word);
      const isComplete = next === BOUNDARY || next.gap !== "" || isGrammarWord(next.word);
      return USER_LABELS.has(previous.word) && (isQuoted || (isComplete && next.gap !== "="));
    },
    examples: [
      "Failed password for {ana} from 192.0.2.1",
      "session opened for user {root}",
      "Job was submitted by {nightly}.",
    ],
  },
  {
    name: "labeled-context",
    role: "context",
    types: TEXTS,
    matches: ({ type, word, gap, previous }) =>
      gap.startsWith("=(") ||
      ["referer", "referrer"].includes(type === "url" ? previous.word : word) ||
      ((gap.startsWith("=") || previous.word === "thread") &&
        CONTEXT_LABELS.has(previous.noun) &&
        !OUTAGE_WORDS.has(word)),
    examples: ["denied; helo=<{desk}>", "thread '{worker-3}' panicked"],
  },
  {
    name: "peer-host",
    role: "context",
    types: [...NAMES, "host"],
    matches: ({ type, template, previous, next }) => {
      if (next.type === "address" && ["[", "("].includes(next.gap)) return type !== "word" || previous.word === "from";
      if (type === "host" && previous.type === "address") return true;
      const isHostName = type === "host" || template.endsWith("*");
      const isResponder =
        previous.word === "from" && ["response", "reply", "answer", "error"].includes(previous.previous.word);
      return isHostName && !isResponder && ["from", "by", "on", "client"].includes(previous.word);
    },
    examples: ["RCPT from {unknown}[192.0.2.1]", "job crashed on {enc3}"],
  },
  {
    name: "request-path",
    role: "context",
    types: ["path", "url"],
    matches: ({ raw }, form) =>
      form === "trace" &&
      raw.startsWith("/") &&
      !FILE_SYSTEM_PATH.test(raw) &&
      !(SOURCE_FILE_PATTERN.test(raw) && raw.lastIndexOf("/") > 0),
    examples: ["Internal Server Error: {/checkout/}"],
    exampleForm: "trace",
  },
  {
    name: "upstream-url",
    role: "constant",
    types: ["url"],
    matches: (_, form) => form === "trace",
    normalize: ({ value }) => value.split("/", 2).join("/"),
    examples: ["503 for URL: {http://api.example.org/fx/EURCHF}"],
    exampleForm: "trace",
  },
  {
    name: "request-data",
    role: "context",
    types: TEXTS,
    matches: ({ gap, isQuoted, previous }, _, line) =>
      (isQuoted && !gap && previous.previous.word === "entry") ||
      (/['"]$/.test(gap) &&
        (/^(?:entry|value|input|string|arguments?)$/.test(previous.word) ||
          /\bargs: \[/.test(line) ||
          (/^= ?'/.test(gap) && /\bWHERE\b/.test(line)))),
    examples: ["Duplicate entry '{red}' for key 'name'", "SELECT 1 WHERE name = '{red}'"],
  },
  {
    name: "failed-name",
    role: "constant",
    types: TEXTS,
    matches: (token) => token.template === token.value && isFailedName(token),
    examples: ["service {nginx} stopped", "Export failed for {photos}", 'relation "{ledger}" does not exist'],
  },
  {
    name: "location",
    role: "parameter",
    types: ["path", "url", "file", "host"],
    minDistinctValues: 6,
    matches: (token) => !isFailedName(token),
    examples: ["cannot open {/srv/work/ana/in}", "query {shop.example.org} denied"],
  },
  {
    name: "argument",
    role: "parameter",
    types: NAMES,
    minDistinctValues: 4,
    matches: (token) =>
      ((token.isQuoted && token.gap !== "") || VALUE_PREFIXES.has(token.previous.word) || token.gap === "=") &&
      !isFailedName(token),
    examples: ["no basket for {ana}: refused", "cannot parse '{blue}'"],
  },
  {
    name: "numbered-name",
    role: "parameter",
    types: TEXTS,
    minDistinctValues: 3,
    matches: ({ template, value }) => template !== value,
    examples: ["{x7kqa} failed", "job {backup2} stopped"],
  },
];

export const DEFAULT_TOKEN_RULE: TokenRule = {
  name: "word",
  role: "constant",
  types: TEXTS,
  matches: () => true,
  examples: ["connection {reset}"],
};
