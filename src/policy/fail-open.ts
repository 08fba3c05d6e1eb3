// When holding is no longer safe, and repeats are passed on.
import { MINUTE } from "../util/time.ts";

export type BypassReason = "held-limit" | "flush-stalled";

/** How long a due bulk may wait, with no flush running, before nothing more is held. */
export const STALL_TIMEOUT_MS = 15 * MINUTE;

export function isFlushStalled(earliestDueAt: number | undefined, flushedAt: number | null, now: number): boolean {
  const isOverdue = earliestDueAt !== undefined && now - earliestDueAt >= STALL_TIMEOUT_MS;
  return isOverdue && Math.abs(now - (flushedAt ?? 0)) >= STALL_TIMEOUT_MS;
}

/** Past `maxHeld` in all, only the recipients that hold more than an equal share of it fail open. */
export function listOverLimitRecipients(heldBytes: ReadonlyMap<string, number>, maxHeld: number): string[] {
  const total = heldBytes.values().reduce((sum, bytes) => sum + bytes, 0);
  if (total <= maxHeld) return [];
  return [...heldBytes].filter(([, bytes]) => bytes > maxHeld / heldBytes.size).map(([recipient]) => recipient);
}
