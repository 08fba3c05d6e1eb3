// Doc identity. Every sending is a doc, and a different sending under a taken id gets a suffix.
import type { Mail } from "../mime/mail.ts";
import { computeHash } from "../util/hash.ts";
import { toSingleLine } from "../util/text.ts";
import { formatTime } from "../util/time.ts";
import { computeKey, computeMessageIdKey } from "./index-keys.ts";
import { normalizeRepetitiveText } from "./normalize.ts";
import { cleanText, computeAssets, computeSignature, computeTextKey } from "./signature.ts";
import { parseSubject } from "./subject.ts";

/** A row of the table `doc`. */
export interface Doc {
  id: string;
  /** Equal for exact copies from one author. */
  content: string;
  /** Equal for exact copies with the same Message-ID, date and recipients. Null in a doc from format 1. */
  sending: string | null;
  thread: string;
  /** Null while the doc is pending or deferred. */
  variant: number | null;
  /** The stored mail from which the next flush links the doc. */
  pending_mail: number | null;
  /** The index key of its Message-ID. */
  id_key: number | null;
  /** The index key of its subject while linking is deferred. Its `thread` is then already its signature. */
  deferred_key: number | null;
  author: string;
  recipients: string;
  subject: string;
  /** In UTC, or as written if it has no zone. */
  date: string;
  sent_at: number | null;
  seen_at: number;
  /** 1 for a doc that `ingest` has read, which stays until `prune`. */
  ingested: number;
}

const MAX_ID_LENGTH = 500;
const MAX_RECIPIENTS_LENGTH = 2000;
/** Matches the commonest starts of a quotation, at a fraction of the cost of `splitQuotes`. */
const QUOTATION_HINT_PATTERN =
  /^(?:[ \t]{0,8}>|[ \t*]{0,10}(?:from|von|de|van|da|fra|od|subject)\*? ?:|--+ ?(?:original|forwarded))/im;

export function formatAuthor({ name, address }: Mail["from"]): string {
  return toSingleLine(name && address ? `${name} <${address}>` : name || address, 200);
}

/** A doc as its mail alone describes it, with the id that it requests and the thread of its exact copies. */
export function describeMail(name: string | undefined, mail: Mail, now: number): Doc {
  const { from, references, exact, date, messageId, recipients } = mail;
  const content = computeHash([from.address || from.name, references.at(-1) ?? "", exact]);
  const dateText = date === undefined ? toSingleLine(mail.headers.get("date") ?? "", 60) : formatTime(date);
  return {
    id: name
      ? name.slice(0, MAX_ID_LENGTH).replaceAll("\0", "").toWellFormed()
      : computeHash([content, date ?? ""]).slice(0, 16),
    content,
    sending: computeHash([
      content,
      messageId,
      dateText,
      recipients,
      ...mail.attachmentNames,
      ...mail.pictures,
      ...mail.links,
    ]),
    thread: content,
    variant: null,
    pending_mail: null,
    id_key: messageId ? computeMessageIdKey(messageId) : null,
    deferred_key: null,
    author: formatAuthor(from),
    recipients: toSingleLine(recipients, MAX_RECIPIENTS_LENGTH),
    subject: toSingleLine(mail.subject, 300),
    date: dateText,
    sent_at: date ?? null,
    seen_at: now,
    ingested: 0,
  };
}

/** A mail that replies to nothing has no parent, so only its signature is needed until another mail refers to it. */
export function computeDeferredColumns(mail: Mail): Pick<Doc, "thread" | "deferred_key"> | undefined {
  if (mail.references.length > 0 || mail.attachedMail) return undefined;
  const subject = parseSubject(mail.subject);
  if (subject.isReply || QUOTATION_HINT_PATTERN.test(mail.text)) return undefined;
  const { text, links } = cleanText(mail);
  const textKey = computeTextKey(subject.key, normalizeRepetitiveText(text));
  return {
    thread: computeSignature(mail.from, subject, computeAssets(mail, links), "", textKey),
    deferred_key: computeKey("subject", subject.key),
  };
}

/** The ids that a draft may have, in order of preference. The last is the suffix of format 1. */
export function listCandidateIds({ id, sending, content }: Doc): string[] {
  return [id, `${id}~${sending?.slice(0, 8)}`, `${id}~${sending}`, `${id}~${content.slice(0, 8)}`];
}

/** The doc among `candidates` that is the same sending as `draft`. */
export function findSameSending(draft: Doc, candidates: Doc[]): Doc | undefined {
  const formatOneDocs = candidates.filter(({ sending, date }) => sending === null && date === draft.date);
  return (
    candidates.find(({ sending }) => sending === draft.sending) ??
    formatOneDocs.find(({ content }) => content === draft.content) ??
    // Format 1 decoded some mails differently, which changed `content`.
    formatOneDocs.find(({ id_key }) => draft.ingested && draft.date && id_key !== null && id_key === draft.id_key)
  );
}
