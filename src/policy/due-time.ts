// When a digest is due.
import { DAY, HOUR, MINUTE, TIMER_SLACK_MS } from "../util/time.ts";
import { type Bulk, CLOCK_SLACK_MS, computeRetryTime } from "./bulk.ts";
import { type CheckLog, getSettleTime, isUnreported } from "./check.ts";
import { type Group, getQuietPeriod } from "./group.ts";
import type { Policy } from "./rules.ts";

/** The notification log's entry for a recipient's digests of repeats. */
export interface DigestLog {
  lastDigestAt: number;
  /** How often `digest_interval` has doubled. */
  backoffExponent: number;
}

/** What the due time of one bulk depends on. A bulk from format 1 has no `group`. */
export interface ScheduleInput {
  policy: Policy;
  group: Group | undefined;
  digests: DigestLog | undefined;
  /** Those of `bulk.metadata.flappingChecks`. */
  checks: CheckLog[];
}

export const SCHEDULE_DEFAULTS = {
  quiet: 5 * MINUTE,
  max_wait: 15 * MINUTE,
  digest_interval: 15 * MINUTE,
  summary_at: 8 * 60,
} satisfies Partial<Policy>;

const MAX_DIGEST_INTERVAL_MS = HOUR;
/** One timer period short of a day, so that the flush which sends the mail is within it. */
const MAX_HOLD_MS = DAY - MINUTE;
const MAX_EXPLICIT_WAIT_MS = 4 * HOUR;

function computeBackoff(base: number, exponent: number, limit: number): number {
  return Math.max(base, Math.min(base * 2 ** Math.min(exponent, 30), limit));
}

function getDigestInterval(policy: Policy, digests: DigestLog): number {
  const base = policy.digest_interval ?? SCHEDULE_DEFAULTS.digest_interval;
  return computeBackoff(base, digests.backoffExponent, MAX_DIGEST_INTERVAL_MS);
}

/** The interval doubles while each digest follows the last within twice the interval. */
export function recordDigest(digests: DigestLog | undefined, policy: Policy, now: number): DigestLog {
  const isOngoing = digests && now - digests.lastDigestAt < 2 * getDigestInterval(policy, digests);
  return { lastDigestAt: now, backoffExponent: isOngoing ? digests.backoffExponent + 1 : 0 };
}

/** The first time after `after` at which the local clock shows `minuteOfDay`. */
function findNextLocalTime(minuteOfDay: number, after: number): number {
  const date = new Date(after);
  const onDay = (offset: number) =>
    new Date(date.getFullYear(), date.getMonth(), date.getDate() + offset, 0, minuteOfDay).getTime();
  return onDay(0) > after ? onDay(0) : onDay(1);
}

export function computeQuietTime(lastAt: number, group: Group | undefined, policy: Policy): number {
  const quiet = policy.quiet ?? SCHEDULE_DEFAULTS.quiet;
  return lastAt + (group ? getQuietPeriod(group, quiet) : quiet);
}

/** The due time of an open bulk of repeats, unless more mail comes. */
export function computeRepeatsDueTime(bulk: Bulk, { policy, group, digests, checks }: ScheduleInput): number {
  const { quiet, max_wait, digest_interval, summary_at } = policy;
  const summaryMinute = summary_at ?? SCHEDULE_DEFAULTS.summary_at;
  const isOld = group !== undefined && bulk.firstAt - group.youngSince > DAY;
  const summaryAt = isOld && summaryMinute !== "off" ? findNextLocalTime(summaryMinute, bulk.firstAt) : undefined;
  const intervalEndsAt = digests ? digests.lastDigestAt + getDigestInterval(policy, digests) - TIMER_SLACK_MS : 0;

  /** The defaults of `summary_at` and `digest_interval` never postpone a deadline that the operator has set. */
  function postpone(deadline: number, isExplicit: boolean): number {
    const due = isExplicit && summary_at === undefined ? deadline : (summaryAt ?? deadline);
    const ignoresInterval = digest_interval === 0 || (isExplicit && digest_interval === undefined);
    return ignoresInterval ? due : Math.max(due, intervalEndsAt);
  }

  const waitLimit = max_wait === undefined ? DAY : MAX_EXPLICIT_WAIT_MS;
  const wait = computeBackoff(max_wait ?? SCHEDULE_DEFAULTS.max_wait, group?.digestCount ?? 0, waitLimit);
  return Math.min(
    postpone(computeQuietTime(bulk.lastAt, group, policy), quiet !== undefined),
    postpone(bulk.firstAt + wait, max_wait !== undefined),
    bulk.firstAt + Math.max(MAX_HOLD_MS, max_wait ?? 0, digest_interval ?? 0),
    ...checks.filter(isUnreported).map(getSettleTime),
  );
}

/** The due time of any unsent bulk. One that was scheduled before the clock was set back is due now. */
export function computeDueTime(bulk: Bulk, input: ScheduleInput, now: number): number {
  const storedDueAt = bulk.dueAt ?? now;
  if (bulk.openFor === null) {
    const isBackingOff = bulk.attempts > 0 && storedDueAt <= computeRetryTime(bulk, now) + CLOCK_SLACK_MS;
    return isBackingOff ? storedDueAt : Math.min(storedDueAt, now);
  }
  if (bulk.kind === "muted") return storedDueAt;
  if (bulk.lastAt > now + CLOCK_SLACK_MS) return now;
  if (bulk.kind === "overflow") return Math.min(storedDueAt, now);
  if (bulk.kind === "burst") return storedDueAt;
  const digests = input.digests && input.digests.lastDigestAt <= now + CLOCK_SLACK_MS ? input.digests : undefined;
  return computeRepeatsDueTime(bulk, { ...input, digests });
}
