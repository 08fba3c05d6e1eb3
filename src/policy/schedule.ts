// What one flush sends to one recipient, which bulks leave together, and in which order.
import { type Bulk, compareByAge } from "./bulk.ts";
import { countSend, isWithinRateLimit, OVERFLOW, type SendCounts } from "./ceiling.ts";
import type { EffectivePolicy } from "./rules.ts";

export interface PendingBulk {
  bulk: Bulk;
  policy: EffectivePolicy;
  isDue: boolean;
}

/** Bulks that leave in one mail. The first is the largest, and takes the mails of the others. */
export type ScheduledSend = [PendingBulk, ...PendingBulk[]];

export interface FlushPlan {
  /** In the order of sending. */
  sends: ScheduledSend[];
  /** Due, but over the ceiling: their mails go into the overflow digest. */
  excess: ScheduledSend[];
}

export const isOpenRepeats = ({ kind, openFor }: Bulk): boolean => kind === "repeats" && openFor !== null;

export const isSummarized = ({ bulk, policy }: PendingBulk): boolean =>
  isOpenRepeats(bulk) && policy.digest_interval !== 0;

/** When any repeats are due, all that can share a digest leave with them. */
function combineBulks(pending: PendingBulk[]): ScheduledSend[] {
  const combined = Map.groupBy(pending, (entry) =>
    isSummarized(entry) ? `${entry.policy.max_size} ${entry.policy.digest_to}` : entry.bulk.id,
  );
  return [...combined.values()]
    .filter((entries) => entries.some(({ isDue }) => isDue))
    .map((entries) => entries.sort((a, b) => b.bulk.count - a.bulk.count) as ScheduledSend)
    .sort((a, b) => compareByAge(a[0].bulk, b[0].bulk));
}

/** `pending` has the unclaimed bulks of one recipient. Each send is added to `sendCounts`. */
export function planFlush(pending: PendingBulk[], sendCounts: SendCounts, ignoreCeiling: boolean): FlushPlan {
  const plan: FlushPlan = { sends: [], excess: [] };
  for (const send of combineBulks(pending.filter(({ bulk }) => bulk.kind !== "overflow"))) {
    const [{ bulk, policy }] = send;
    // Mail for another address must not move into the overflow, which goes to the recipient.
    const isRedirected = bulk.destination !== null || (isOpenRepeats(bulk) && policy.digest_to !== undefined);
    if (bulk.kind === "exempt" || isRedirected) plan.sends.push(send);
    else if (ignoreCeiling || isWithinRateLimit(sendCounts, bulk.origin, policy.ceiling)) {
      countSend(sendCounts, bulk.origin);
      plan.sends.push(send);
    } else plan.excess.push(send);
  }
  return plan;
}

/** The overflow digests that go now. They come last, and are never excess themselves. */
export function planOverflow(pending: PendingBulk[], sendCounts: SendCounts, ignoreCeiling: boolean): ScheduledSend[] {
  const sends: ScheduledSend[] = [];
  for (const entry of pending) {
    if (entry.bulk.kind !== "overflow" || !entry.isDue) continue;
    if (!ignoreCeiling && !isWithinRateLimit(sendCounts, OVERFLOW, entry.policy.ceiling)) continue;
    countSend(sendCounts, OVERFLOW);
    sends.push([entry]);
  }
  return sends;
}
