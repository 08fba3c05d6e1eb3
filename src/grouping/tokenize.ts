// Splits a line into typed tokens, in time linear in its length.
import { computeHash32 } from "../util/hash.ts";
import { memoize } from "../util/memoize.ts";
import { type MaskedName, maskName } from "./identifiers.ts";
import { getLabelNoun } from "./lexicon.ts";

export type TokenType =
  "word" | "name" | "number" | "time" | "id" | "address" | "email" | "host" | "url" | "path" | "file";

/** What follows from a token's own characters. `template` and `value` are empty for a self-evident placeholder. */
interface Lexeme extends MaskedName {
  readonly type: TokenType;
  readonly raw: string;
  /** In lower case. */
  readonly word: string;
  /** The last word of `raw`, for a token that labels the next one. */
  readonly noun: string;
  readonly hash: number;
}

/** A `constant` must agree, a `parameter` must agree until it is learnt to vary, and `context` is ignored. */
export type TokenRole = "constant" | "parameter" | "context";

export interface Token extends Lexeme {
  /** The punctuation since the previous token. */
  readonly gap: string;
  readonly isQuoted: boolean;
  /** `BOUNDARY` at the ends of the line. */
  readonly previous: Token;
  next: Token;
  /** Set once, by the token rule of this name. */
  role: TokenRole;
  rule: string;
}

export const SOURCE_FILE_PATTERN =
  /\.(?:py|rb|erb|[cm]?[jt]sx?|java|kt|scala|groovy|clj|php|pl|pm|go|rs|c|cc|cpp|h|hpp|cs|swift|exs?|erl|hs|lua|sh|dart)$/;

const MAX_TOKEN_LENGTH = 300;
const TOKEN =
  /[\u2600-\u27bf]|[\ud83c-\ud83e][\udc00-\udfff]|[^\s,;()[\]{}<>|="'`«»“”„‘’「」『』、。，：；（）！？【】]+(?:['’](?:t|s)\b|(?<=\?[\w.-]{1,40})=[^\s"'<>)]*)?/g;
const EDGE_CHARACTERS = new Set(".:!?*#~^&\\—–…•=_-+");
const EMBEDDED_TIME = /(?<=\d)[T_-]\d\d:\d\d[\d:.+Z-]*/g;
const QUOTE_MARKS = new Set(`"'\`«»“”„‘’「」『』`);
const UNSPACED_SCRIPT = /[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,200}|(?<=\w)(?=[\uac00-\ud7a3])/g;
/** Arabic, Persian, Thai and full-width digits. The low four bits of each code point are its value. */
const NON_ASCII_DIGIT = /[\u0660-\u0669\u06f0-\u06f9\u0e50-\u0e59\uff10-\uff19]/g;

/** The first pattern that matches gives the type. */
const TYPE_PATTERNS: { type: TokenType; pattern: RegExp }[] = [
  { type: "word", pattern: /^(?![a-f]{7}|tmp)[A-Za-z\xc0-\uffff][a-z'\xc0-\uffff]*$|^[A-Z\xc0-\uffff]+$/ },
  {
    type: "address",
    pattern:
      /^\/?(?:::ffff:)?\d{1,3}(?:\.\d{1,3}){3}(?![\w.])|^(?=.*::|(?:.*?[:-]){5})[\da-f]{0,4}(?:[:-][\da-f]{0,4}){2,8}$/i,
  },
  { type: "time", pattern: /^\d{1,4}([-/])\w{1,3}\1\d{2,4}(?:$|[T:_]\d)|^\d\d?:\d\d[\d:.Z+-]*$/ },
  {
    type: "number",
    pattern:
      /^[-+$€£]?\d+(?:[./]\d+)*(?:%|[kmgt]i?b?|[mnµ]?s|[bhdx]|min|st|nd|rd|th)?$|^0x[\da-f]+$|^v?\d+\.\d+\.\d+[-+~][\w.+~-]+$|^v\d+(?:\.\d+)+$/i,
  },
  { type: "url", pattern: /:\/\// },
  { type: "path", pattern: /[\\/]/ },
  { type: "email", pattern: /^[^@]+@(?!.*\.service$)(?:.*\.[a-z]+|0\.0\.0\.0)$/i },
  {
    type: "file",
    pattern: /.\.(?:jpe?g|png|gif|webp|svg|pdf|docx?|xlsx?|mp[34]|mov|eml|tmp|part|csv|txt|zip|t?gz|xz|zst|tar|dat)$/i,
  },
  {
    type: "host",
    pattern:
      /^(?!com\.|org\.|java)(?:[\w-]+\.)+(?:com|org|net|edu|gov|io|info|local|lan|internal|example)$|^(?:[a-z\d-]+\.){2,}(?!py|js|rb|go|rs|sh|so)[a-z]{2}$/,
  },
];

function maskPath(path: string): MaskedName {
  const segments = path
    .replace(/\?.*|(?<=:\/\/)[^/]*@/g, "")
    .replace(/(?<=\/(?:home|Users|releases?|builds?)\/)[^/]+|(?<=\/)\d+(?=\/|$)|(?<=\/)tmp[\w.]{6,}(?=\/|$)/g, "*")
    .replace(/[^/]+\.(?:jpe?g|png|gif|webp|pdf|docx?|xlsx?|mp[34]|mov|eml|tmp|part)$/i, "*")
    .split(/[\\/]+/)
    .map(maskName);
  const join = (part: keyof MaskedName) => segments.map((segment) => segment[part]).join("/");
  return { template: join("template").replace(/\*(?:\/\*)+/g, "*"), value: join("value") };
}

const NO_NAME: MaskedName = { template: "", value: "" };

function maskLexeme(type: TokenType, raw: string, word: string): MaskedName {
  if (type === "word") return { template: word, value: word };
  if (["url", "path"].includes(type)) return maskPath(raw);
  return ["name", "host", "file"].includes(type) ? maskName(raw) : NO_NAME;
}

const classifyLexeme = memoize((raw): Lexeme => {
  const word = raw.toLowerCase().replace("’", "'");
  const type = TYPE_PATTERNS.find(({ pattern }) => pattern.test(raw))?.type ?? "name";
  const { template, value } = maskLexeme(type, raw, word);
  if (value === "*") return { type: "id", raw, word, noun: "", template: "", value: "", hash: 0 };
  const noun = type === "word" ? word : type === "name" ? getLabelNoun(raw) : "";
  return { type, raw, word, noun, template, value, hash: computeHash32(template) };
});

/** Splits `db1:5432` and `app.js:10:5`, but no address, time or URL. */
function splitAtColons(text: string): string[] {
  if (!text.includes(":") || text.includes("://")) return [text];
  const isSingle = /^[\da-f:.TZ+-]+$|^\d+\/\w+\/\d{4}/i.test(text) && !/^[\d.]{7,}:\d+$/.test(text);
  return isSingle ? [text] : text.replace(EMBEDDED_TIME, "").split(/(?<!^[a-z]):+/i);
}

let segmenter: Intl.Segmenter | undefined;

function insertSpaces(run: string): string {
  segmenter ??= new Intl.Segmenter("und", { granularity: "word" });
  return ` ${Array.from(segmenter.segment(run), ({ segment }) => segment).join(" ")} `;
}

function normalizeLine(line: string): string {
  // A string literal's escapes separate words. A Windows path such as `C:\new` has none.
  const text = /\\(?:"|n(?![a-z\d]))/.test(line)
    ? line.replace(/\\[nrt]/g, " ").replace(/\\?"/g, (mark) => (mark === '"' ? " " : '"'))
    : line;
  if (!/[\u0660-\uffff]/.test(text)) return text;
  return text
    .replaceAll("\ufe0f", "")
    .replace(NON_ASCII_DIGIT, (digit) => String(digit.charCodeAt(0) & 15))
    .replace(UNSPACED_SCRIPT, insertSpaces);
}

function createToken(lexeme: Lexeme, gap: string, isQuoted: boolean, previous: Token, next: Token): Token {
  // Spreading `lexeme` is several times slower.
  const { type, raw, word, noun, template, value, hash } = lexeme;
  return { type, raw, word, noun, template, value, hash, gap, isQuoted, previous, next, role: "context", rule: "" };
}

/** Stands for every position before the first token and after the last. */
export const BOUNDARY = {} as Token;
Object.assign(BOUNDARY, createToken({ ...classifyLexeme(""), type: "id" }, "", false, BOUNDARY, BOUNDARY));

export function tokenizeLine(line: string): Token[] {
  const text = normalizeLine(line);
  const tokens: Token[] = [];
  let previous = BOUNDARY;
  let previousEnd = 0;
  let openQuote = "";
  TOKEN.lastIndex = 0;
  for (let match = TOKEN.exec(text); match; match = TOKEN.exec(text)) {
    let start = match.index;
    let end = TOKEN.lastIndex;
    while (end > start && EDGE_CHARACTERS.has(text.charAt(end - 1))) end--;
    while (
      start < end &&
      EDGE_CHARACTERS.has(text.charAt(start)) &&
      !/^(?:-\d|\.+\/|::(?:f|1$))/.test(text.slice(start, Math.min(end, start + 4)))
    )
      start++;
    if (start === end) continue;
    let gap = text.slice(previousEnd, start).trim();
    for (const mark of gap) {
      if (!QUOTE_MARKS.has(mark)) continue;
      if (!openQuote) openQuote = mark;
      else if (mark === openQuote || !`"'`.includes(openQuote)) openQuote = "";
    }
    previousEnd = end;
    for (const raw of splitAtColons(text.slice(start, Math.min(end, start + MAX_TOKEN_LENGTH)))) {
      if (raw) {
        const token = createToken(classifyLexeme(raw), gap, openQuote !== "", previous, BOUNDARY);
        if (previous !== BOUNDARY) previous.next = token;
        tokens.push(token);
        previous = token;
      }
      gap = ":";
    }
  }
  return tokens;
}
