import { HOUR, MINUTE, TIMER_SLACK_MS } from "../util/time.ts";
import type { RuleMatchInput } from "./rules.ts";

/** `first` is news that goes at once, and `summary` is the repeats of several groups. */
export type BulkKind = "first" | "exempt" | "repeats" | "summary" | "burst" | "muted" | "overflow";

/**
 * Mails that leave together. Everything that is sent is a bulk, so that claims and retries are written once: news or
 * an exempt mail is a bulk of one that is due at once.
 */
export interface Bulk extends BulkTotals {
  id: number;
  kind: BulkKind;
  recipient: string;
  /** Where it is sent in place of `recipient`, by `digest_to` or `release --to`. */
  destination: string | null;
  /** The sender as the ceiling counts it. */
  origin: string;
  /** The group of its first mail, or of most of its mails after a merge. */
  group: string;
  /** While the bulk takes more mail: the key under which the next mail finds it. */
  openFor: string | null;
  /** Null once it is sent, discarded or merged. */
  dueAt: number | null;
  /** When it last counted towards the ceiling. */
  countedAt: number | null;
  sentAt: number | null;
  /** The bulk that has taken its mails. */
  mergedInto: number | null;
  /** The token of the process that is sending it. */
  claim: string | null;
  attempts: number;
  error: string | null;
  metadata: BulkMetadata;
}

export interface BulkTotals {
  /** The envelope sender of its mails, or empty where they differ. */
  sender: string;
  count: number;
  bytes: number;
  firstAt: number;
  lastAt: number;
}

export interface BulkMetadata {
  /** Of its first mail, so that each flush applies the current rules. */
  ruleInput: RuleMatchInput;
  /** Keys of the flapping checks among its mails, whose state may need reporting before the bulk is due. */
  flappingChecks: string[];
  /** Compressed bytes for each byte held, as last measured. */
  compressionRatio: number;
  /** Some of its mails did not fit, and follow in another digest. */
  isContinued: boolean;
  /** Its last send failed permanently. */
  isRefused: boolean;
  /** Its only mail went inside a digest, because the state had changed since. */
  isWrapped: boolean;
}

/** A time further ahead than this shows that the clock was set back. */
export const CLOCK_SLACK_MS = 2 * MINUTE;

const MAX_RETRY_DELAY_MS = HOUR;
const FULL_THRESHOLD_RATIO = 0.8;

export const isImmediate = ({ kind }: Bulk): boolean => kind === "first" || kind === "exempt";

export const wasSentAsOriginal = (bulk: Bulk): boolean => bulk.count === 1 && !bulk.metadata.isWrapped;

export const getDestination = (bulk: Bulk): string => bulk.destination ?? bulk.recipient;

export const compareByAge = (a: Bulk, b: Bulk): number => a.lastAt - b.lastAt || a.id - b.id;

/** How many bytes of archive fit into a digest of `maxSize`, after base64 and room for the text. */
export function getMaxArchiveBytes(maxSize: number): number {
  return Math.floor(0.73 * (maxSize - Math.min(20e3, maxSize / 4)));
}

/** A permanent refusal is still retried, at the longest delay, since its cause is often a misconfiguration. */
export function computeRetryTime({ attempts, metadata }: Bulk, now: number): number {
  const delay = metadata.isRefused ? MAX_RETRY_DELAY_MS : Math.min(MINUTE * 2 ** (attempts - 1), MAX_RETRY_DELAY_MS);
  return now + delay - TIMER_SLACK_MS;
}

export function addMails(bulk: Bulk, mails: BulkTotals): void {
  if (bulk.count === 0) Object.assign(bulk, { sender: mails.sender, firstAt: mails.firstAt, lastAt: mails.lastAt });
  if (bulk.sender !== mails.sender) bulk.sender = "";
  bulk.count += mails.count;
  bulk.bytes += mails.bytes;
  bulk.firstAt = Math.min(bulk.firstAt, mails.firstAt);
  bulk.lastAt = Math.max(bulk.lastAt, mails.lastAt);
}

export function createMetadata(recipient: string, ruleInput?: RuleMatchInput): BulkMetadata {
  return {
    ruleInput: ruleInput ?? {
      senders: [""],
      recipient,
      subject: "",
      matchedTexts: [],
      resources: [],
      groupPrefixes: [],
    },
    flappingChecks: [],
    compressionRatio: 1,
    isContinued: false,
    isRefused: false,
    isWrapped: false,
  };
}

export type BulkOptions = Pick<Bulk, "kind" | "recipient" | "origin" | "group"> & Partial<Omit<Bulk, "id">>;

export function createBulk(id: number, now: number, options: BulkOptions): Bulk {
  return {
    id,
    destination: null,
    sender: "",
    openFor: null,
    count: 0,
    bytes: 0,
    firstAt: now,
    lastAt: now,
    dueAt: now,
    countedAt: null,
    sentAt: null,
    mergedInto: null,
    claim: null,
    attempts: 0,
    error: null,
    metadata: options.metadata ?? createMetadata(options.recipient),
    ...options,
  };
}

/**
 * Whether an open bulk is too large to wait, from its last measured compression ratio. It is full a little early, so
 * that the mails of the next minute seldom need a digest of their own.
 */
export function isFull({ bytes, metadata }: Bulk, maxSize: number, maxHeld: number): boolean {
  // One storm that compresses well must not use up `max_held`.
  return (
    bytes >= maxHeld / 4 || bytes * metadata.compressionRatio >= FULL_THRESHOLD_RATIO * getMaxArchiveBytes(maxSize)
  );
}

export function getDeliveryState(bulk: Bulk): "held" | "delivered" | "digested" {
  if (bulk.sentAt === null) return "held";
  return wasSentAsOriginal(bulk) ? "delivered" : "digested";
}
