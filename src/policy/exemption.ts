// Mail that is never held, and the point at which a sender that repeats itself loses that exemption.
import { computeHash } from "../util/hash.ts";
import { DAY, MINUTE } from "../util/time.ts";

export type ExemptReason = "rule" | "unparsed" | "too-large" | "digest" | "bounce" | "person" | "login-code";

/** Counts mails under `key` while they come less than `ttlMs` apart. Past `maxCount`, the sender is a machine. */
export interface RepetitionLimit {
  key: string;
  maxCount: number;
  ttlMs: number;
}

export const isRevocable = (reason: ExemptReason): boolean => reason === "person" || reason === "login-code";

/** Login codes differ only in their digits by design, so only exact copies count against them. */
export function listRepetitionLimits(
  reason: ExemptReason,
  mail: { recipient: string; from: string; exactHash: string; groupKey: string },
): RepetitionLimit[] {
  const createKey = (hash: string) => `copies:${computeHash([mail.recipient, mail.from, hash])}`;
  const exact = { key: createKey(mail.exactHash), maxCount: 2, ttlMs: DAY };
  const similar = { key: createKey(mail.groupKey), maxCount: 10, ttlMs: 15 * MINUTE };
  return reason === "person" ? [exact, similar] : [exact];
}
