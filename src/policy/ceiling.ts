/** The mails that went to one recipient in the last minute, counted by sender. */
export type SendCounts = Map<string, number>;

/** The sender under which overflow digests are counted. No real sender has it, since each contains an `@`. */
export const OVERFLOW = "overflow";

export function isWithinRateLimit(sendCounts: SendCounts, sender: string, ceiling: number): boolean {
  let total = 1;
  for (const count of sendCounts.values()) total += count;
  // Mail that `max_held` or a rule lets past the ceiling must not keep the overflow digest waiting.
  if (sender === OVERFLOW) return total <= ceiling || !sendCounts.has(OVERFLOW);
  // One slot stays free for the overflow digest.
  return total < ceiling && (sendCounts.get(sender) ?? 0) < Math.floor((2 * ceiling) / 3);
}

export function countSend(sendCounts: SendCounts, sender: string): void {
  sendCounts.set(sender, (sendCounts.get(sender) ?? 0) + 1);
}
