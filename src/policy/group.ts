// The notification log's entry for a group.
import { computeHash } from "../util/hash.ts";
import { DAY, HOUR } from "../util/time.ts";
import { addToHistogram, EMPTY_HISTOGRAM, type Histogram, hasReachedTenfoldRate } from "./histogram.ts";
import { GROUP_PREFIX_LENGTH } from "./rules.ts";

/** One problem for one recipient. It holds no text of any mail. */
export interface Group {
  id: string;
  key: string;
  recipient: string;
  count: number;
  firstAt: number;
  lastAt: number;
  longestGap: number;
  histogram: Histogram;
  /** The start of its age for the daily summary: its first mail, or its last tenfold rise in rate. */
  youngSince: number;
  /** `max_wait` doubles with each. */
  digestCount: number;
  /** The latest digest said that its mails had stopped, and none has come since. */
  isReportedStopped: boolean;
  /** When it last came back after a silence. */
  returnedAt: number;
  /** The latest mail that was news, under which digests thread. */
  threadMessageId: string;
}

const GROUP_ID_LENGTH = 12;
const MIN_SILENCE_MS = 4 * HOUR;
const GAP_FACTOR = 4;
const RETURN_PERIOD_MS = HOUR;

/** The day makes the id of a forgotten problem differ when it returns. */
export function createGroupId(key: string, now: number): string {
  return (key.slice(0, GROUP_PREFIX_LENGTH) + computeHash([key, Math.floor(now / DAY)])).slice(0, GROUP_ID_LENGTH);
}

/** Mail that is never held has no group, but each still gets an id that `show` accepts. */
export function createExemptGroupId(mailId: number, now: number): string {
  return computeHash(["exempt", mailId, now]).slice(0, GROUP_ID_LENGTH);
}

export function createGroup(id: string, key: string, recipient: string, now: number): Group {
  return {
    id,
    key,
    recipient,
    count: 0,
    firstAt: now,
    lastAt: now,
    longestGap: 0,
    histogram: EMPTY_HISTOGRAM,
    youngSince: now,
    digestCount: 0,
    isReportedStopped: false,
    returnedAt: 0,
    threadMessageId: "",
  };
}

export function addMailToGroup(group: Group, now: number): Group {
  const histogram = addToHistogram(group.histogram, group.lastAt, now);
  const isYoungAgain = now - group.youngSince > HOUR && hasReachedTenfoldRate(histogram);
  return {
    ...group,
    count: group.count + 1,
    lastAt: now,
    longestGap: Math.max(group.longestGap, now - group.lastAt),
    histogram,
    isReportedStopped: false,
    returnedAt: group.count > 0 && hasBeenSilent(group, now) ? now : group.returnedAt,
    ...(isYoungAgain && { youngSince: now, digestCount: 0 }),
  };
}

/** The silence after which the group counts as quiet, given the least silence that does. */
export function getQuietPeriod(group: Group, minSilence: number): number {
  return Math.max(minSilence, GAP_FACTOR * group.longestGap);
}

function hasBeenSilent(group: Group, now: number): boolean {
  return group.isReportedStopped || now - group.lastAt >= getQuietPeriod(group, MIN_SILENCE_MS);
}

/** The other resources that come back with the first are news too. `resourceLastAt` is this resource's last mail. */
export function isReturnAfterSilence(group: Group, resourceLastAt: number, now: number): boolean {
  return hasBeenSilent(group, now) || (resourceLastAt < group.returnedAt && now - group.returnedAt < RETURN_PERIOD_MS);
}
