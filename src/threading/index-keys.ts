// Index keys let messages find each other without a scan. Two messages are compared when one has a key in the parent
// role and the other has it in the child role. Both roles are stored, so the order of arrival does not matter.
import { computeHash32 } from "../util/hash.ts";
import { DAY } from "../util/time.ts";
import type { Features } from "./features.ts";
import { MAX_ZONE_OFFSET_MS, type MailTime } from "./mail-time.ts";

/** These strings are hashed into stored keys. */
export type KeyType = "id" | "text" | "subject" | "period" | "shingle" | "typo";
export const ROLE = { parent: 0, child: 1 } as const;
export type Role = (typeof ROLE)[keyof typeof ROLE];

export interface IndexKey {
  type: KeyType;
  role: Role;
  /** 53 bits. */
  key: number;
}

export const MAX_SUBJECT_POSTINGS = 128;
const MAX_POSTINGS = 32;
const PARENT_SHINGLE_COUNT = 10;
const CHILD_SHINGLE_COUNT = 4;
const TYPO_SHINGLE_COUNT = 2;
const PERIOD_MS = 4 * DAY;
const MAX_PERIOD_COUNT = 6;

/** A key that this many messages share no longer discriminates, and further messages are not stored under it. */
export function getMaxPostings({ type, role }: IndexKey): number {
  if (type === "id" || type === "text") return role === ROLE.child ? Infinity : MAX_POSTINGS;
  return type === "subject" || type === "period" ? MAX_SUBJECT_POSTINGS : MAX_POSTINGS;
}

export function computeKey(type: KeyType, text: string): number {
  return computeHash32(`${type} ${text}`) * 2 ** 21 + (computeHash32(`${text.length} ${text} ${type}`) >>> 11);
}

export const computeMessageIdKey = (messageId: string): number => computeKey("id", messageId);

function listPeriods(time: MailTime | null, marginMs: number): number[] {
  const bounds = time?.candidates.flatMap((candidate) => [candidate - marginMs, candidate + marginMs]) ?? [];
  const periods = new Set(bounds.map((bound) => Math.floor(bound / PERIOD_MS)));
  return periods.size <= MAX_PERIOD_COUNT ? [...periods] : [];
}

export function listIndexKeys(features: Features, parentId: string | undefined): IndexKey[] {
  const { quoted, subjectKey, own, quotation } = features;
  const keys: IndexKey[] = [];
  const add = (role: Role, type: KeyType, text = "") => text && keys.push({ type, role, key: computeKey(type, text) });
  const addShingles = (role: Role, hashes: Uint32Array, count: number) => {
    for (const key of hashes.subarray(0, count)) keys.push({ type: "shingle", role, key });
  };
  add(ROLE.child, "id", parentId);
  if (quoted.textKey || features.isReply) {
    add(ROLE.child, "subject", subjectKey);
    if (quoted.subjectKey !== subjectKey) add(ROLE.child, "subject", quoted.subjectKey);
    add(ROLE.child, "text", quoted.textKey);
    addShingles(ROLE.child, quotation.hashes, CHILD_SHINGLE_COUNT);
    // A subject that recurs for years exceeds its limit of postings, but rarely within one period.
    for (const period of listPeriods(quoted.time, MAX_ZONE_OFFSET_MS))
      add(ROLE.child, "period", `${quoted.subjectKey || subjectKey} ${period}`);
  }
  if (features.format === "placeholder") return keys;
  if (features.messageIdKey) keys.push({ type: "id", role: ROLE.parent, key: features.messageIdKey });
  add(ROLE.parent, "subject", subjectKey);
  for (const period of listPeriods(features.time, 0)) add(ROLE.parent, "period", `${subjectKey} ${period}`);
  if (!features.textKey) return keys;
  add(ROLE.parent, "text", features.textKey);
  addShingles(ROLE.parent, own.hashes, PARENT_SHINGLE_COUNT);
  // Shingles separate one author's mails with the same subject and digits. Typos rarely change all of them.
  for (const shingle of ["", ...own.hashes.subarray(0, TYPO_SHINGLE_COUNT), ...quotation.hashes.subarray(0, 1)])
    add(ROLE.parent, "typo", features.invariantHash + shingle);
  return keys;
}
