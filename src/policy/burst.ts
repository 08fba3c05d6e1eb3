// One outage trips many checks: after the first few, news that differs only in its resource leaves in digests.
import { computeHash32 } from "../util/hash.ts";
import { MINUTE, TIMER_SLACK_MS } from "../util/time.ts";

export interface BurstLog {
  lastNewsAt: number;
  /** Hashes of the resources whose news goes at once. */
  firstResources: number[];
  digestCount: number;
  lastDigestAt: number;
}

const MAX_NEWS_GAP_MS = 5 * MINUTE;
const IMMEDIATE_RESOURCE_COUNT = 3;
const DIGEST_DELAYS_MS = [0, 2 * MINUTE, 4 * MINUTE];
const MAX_DIGEST_DELAY_MS = 5 * MINUTE;

/** How long the store must keep a burst's entry after its last change. */
export const BURST_TTL_MS = MAX_NEWS_GAP_MS + MAX_DIGEST_DELAY_MS;

/** `dueAt` is present when the news is held for the burst's next digest. */
export function addNewsToBurst(
  previous: BurstLog | undefined,
  resource: string,
  now: number,
): { burst: BurstLog; dueAt?: number } {
  const isOngoing = previous && Math.abs(now - previous.lastNewsAt) < MAX_NEWS_GAP_MS;
  const burst = { firstResources: [], digestCount: 0, lastDigestAt: 0, ...(isOngoing && previous), lastNewsAt: now };
  const firstResources = [...new Set([...burst.firstResources, computeHash32(resource.toLowerCase())])];
  if (firstResources.length <= IMMEDIATE_RESOURCE_COUNT) return { burst: { ...burst, firstResources } };
  const delay = DIGEST_DELAYS_MS[burst.digestCount] ?? MAX_DIGEST_DELAY_MS;
  return { burst, dueAt: Math.max(now, Math.min(now, burst.lastDigestAt) + delay - TIMER_SLACK_MS) };
}

export function recordBurstDigest(burst: BurstLog, now: number): BurstLog {
  return { ...burst, digestCount: burst.digestCount + 1, lastDigestAt: now };
}
