// Extracts what the index stores of a mail, and of the mails that are known only because it quotes them.
import type { Mail } from "../mime/mail.ts";
import { computeHash } from "../util/hash.ts";
import { toSingleLine } from "../util/text.ts";
import type { Features } from "./features.ts";
import { parsePerson, splitTrailingTime } from "./header-block.ts";
import { computeMessageIdKey } from "./index-keys.ts";
import { createUtcTime, parseMailTime } from "./mail-time.ts";
import { abbreviateLetters, extractDigits, extractLetters, removeNumberMarks } from "./normalize.ts";
import { FORWARDED_BY_PATTERN } from "./quoted-lines.ts";
import { type QuoteSegment, splitQuotes } from "./quotes.ts";
import { cleanText, computeAssets, computeSignature, computeTextKey } from "./signature.ts";
import { parseSubject } from "./subject.ts";
import { createTextSketch, type TextSketch } from "./text-sketch.ts";

/** A mail that has arrived, or one that is quoted. */
interface Content {
  from: Mail["from"];
  subject: string;
  segments: (QuoteSegment & { letters: string })[];
  /** The quote level of its own text. */
  level: number;
  references: string[];
}

export interface Message {
  /** Identifies the variant: equal only if all features are. */
  variantKey: string;
  features: Features;
  content: Content;
}

/** Below this many letters, a reply that quotes nothing is identified by the mail that it replies to. */
export const SHORT_TEXT_LENGTH = 200;
/** A longer text is pasted or generated, not typed, and joins only copies with the same normalized text. */
const MAX_TYPED_LENGTH = 50_000;
const NO_ASSETS = { files: "", fileNames: "", pictures: "", links: "" };

const normalizeSegments = (segments: Content["segments"]): string =>
  abbreviateLetters(segments.map(({ letters }) => letters).join(""));

/** The text without quote marks. Empty past `MAX_TYPED_LENGTH`. */
export function getComparableText({ content }: Message): string {
  const text = content.segments.map((segment) => segment.text).join("\n");
  return text.length <= MAX_TYPED_LENGTH ? text : "";
}

/** The time for sorting and searching: of a typed date, its first reading as if in UTC. */
export const getSentTime = ({ time }: Features): number | null => time?.candidates[0] ?? null;

function sketchLevel({ segments }: Content, level: number): TextSketch {
  const inLevel = segments.filter((segment) => segment.level === level);
  const body = inLevel.filter(({ role }) => role === "body");
  // Text below a separator is the only text if a client put the separator first.
  const selected = body.length > 0 ? body : inLevel.filter(({ role, text }) => role === "footer" && /^[-_]/.test(text));
  return createTextSketch(normalizeSegments(selected), selected.map(({ text }) => text).join("\n"));
}

/** The mail that `content` replies to, as far as its quotation and references describe it. */
function extractQuoted(content: Content) {
  const deeper = content.segments.filter(({ level }) => level > content.level);
  const level = deeper.reduce((min, segment) => Math.min(min, segment.level), Infinity);
  const bodyIndex = deeper.findIndex((segment) => segment.level === level && segment.role !== "attribution");
  const leading = deeper.slice(0, bodyIndex < 0 ? undefined : bodyIndex).filter((segment) => segment.level === level);
  const block = leading.find((segment) => segment.block)?.block;
  const datedAuthor = block && !block.date ? splitTrailingTime(block.from) : undefined;
  const line = leading[0]?.text ?? "";
  const attribution = datedAuthor?.author ?? block?.from ?? (FORWARDED_BY_PATTERN.test(line) ? "" : line);
  // "In message <id> you wrote" has no address, although the id looks like one.
  const from = parsePerson(attribution.replace(/\b(?:message|article|Nachricht) <[^<>]*>/i, ""));
  const excluded = new Set(leading);
  return {
    from: block ? from : { name: "", address: from.address },
    subject: block?.subject ?? content.subject,
    segments: deeper.filter((segment) => !excluded.has(segment)),
    level,
    references: content.references.slice(0, -1),
    attribution,
    hasAttribution: leading.length > 0,
    hasSubject: block?.subject !== undefined,
    dateText: datedAuthor?.date ?? block?.date ?? attribution,
  };
}

type KnownFeatures = Pick<Features, "format" | "messageIdKey" | "time" | "dateText" | "assets">;

function extractFeatures(content: Content, known: KnownFeatures, parentId: string): Features {
  const normalized = normalizeSegments(content.segments);
  const subject = parseSubject(content.subject);
  const textKey = computeTextKey(subject.key, normalized);
  const quoted = extractQuoted(content);
  const quotedSubjectKey = quoted.hasSubject ? parseSubject(quoted.subject).key : "";
  const quotation = sketchLevel(quoted, quoted.level);
  const computeWith = (key: string) => computeSignature(content.from, subject, known.assets, parentId, key);
  return {
    ...known,
    signature: computeWith(textKey),
    address: content.from.address.toLowerCase(),
    name: toSingleLine(content.from.name.replace(/ via .*/, ""), 100),
    subjectKey: subject.key,
    isReply: subject.isReply || quoted.hasAttribution,
    textKey,
    alphanumericHash: Number.parseInt(computeHash([removeNumberMarks(normalized)]).slice(0, 8), 16),
    invariantHash: computeWith(computeTextKey(subject.key, extractDigits(normalized))).slice(0, 16),
    length: normalized.length,
    own: sketchLevel(content, content.level),
    quotation,
    nestedQuote: sketchLevel(quoted, quotation.length < SHORT_TEXT_LENGTH ? quoted.level + 1 : Infinity),
    quoted: {
      attribution: extractLetters(quoted.attribution.slice(0, 300)),
      address: quoted.from.address.toLowerCase(),
      nameWords: splitName(quoted.from.name.replace(/\/.*/, "")).slice(0, 6),
      subjectKey: quotedSubjectKey,
      time: parseMailTime(quoted.dateText),
      textKey:
        quoted.segments.length > 0
          ? computeTextKey(quotedSubjectKey || subject.key, normalizeSegments(quoted.segments))
          : "",
    },
  };
}

export function splitName(name: string): string[] {
  return name
    .split(/[\s,._-]+/)
    .map((word) => extractLetters(word))
    .filter((word) => word.length > 1);
}

export function extractMessage(mail: Mail): Message {
  const { from, subject, references, messageId, date } = mail;
  const { text, links } = cleanText(mail);
  const segments = splitQuotes(text).map((segment) => ({ ...segment, letters: extractLetters(segment.text) }));
  const content = { from, subject, segments, level: 0, references };
  const bodyLength = segments.reduce((sum, { role, letters }) => sum + (role === "body" ? letters.length : 0), 0);
  const isShort = bodyLength < SHORT_TEXT_LENGTH && segments.every(({ level }) => level === 0);
  const dateHeader = mail.headers.get("date") ?? "";
  const known: KnownFeatures = {
    format: mail.isSavedText ? "text" : "mime",
    messageIdKey: messageId ? computeMessageIdKey(messageId) : 0,
    time: date === undefined ? parseMailTime(dateHeader) : createUtcTime(date),
    dateText: "",
    assets: computeAssets(mail, links),
  };
  const features = extractFeatures(content, known, (isShort && references.at(-1)) || "");
  const identity = [
    mail.exact,
    features.signature,
    known.format,
    from.name,
    from.address,
    messageId,
    date ?? dateHeader,
  ];
  return { variantKey: computeHash([...identity, known.assets.fileNames, ...references]), features, content };
}

/** Represents the parent of `child` until it arrives. Undefined if `child` replies to nothing. */
export function createPlaceholder(child: Message): Message | undefined {
  const parentId = child.content.references.at(-1);
  const { quoted, isReply, time } = child.features;
  if (!parentId && !(isReply && (quoted.textKey || quoted.attribution))) return undefined;
  const content = extractQuoted(child.content);
  const dateText = quoted.time ? toSingleLine(content.dateText, 160) : "";
  const known = {
    format: "placeholder",
    messageIdKey: 0,
    time: quoted.time ?? time,
    dateText,
    assets: NO_ASSETS,
  } as const;
  const features = extractFeatures(content, known, "");
  // Siblings share the thread, and each has its own variant with its evidence for the next ancestor.
  const textIdentity = ["placeholder", features.signature, features.length > 0 ? "" : dateText];
  const signature = computeHash(parentId ? ["id", parentId] : textIdentity);
  const { name, quoted: ancestor } = features;
  const identity = [
    signature,
    features.signature,
    name,
    dateText,
    `${known.time?.candidates}`,
    JSON.stringify(ancestor),
  ];
  return {
    variantKey: computeHash([...identity, features.own.length, features.quotation.length, ...content.references]),
    features: { ...features, signature },
    content,
  };
}
