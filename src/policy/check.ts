// The notification log's entry for one check on one resource: its state, and whether it flaps.
import type { AlertState } from "../grouping/result.ts";
import { DAY, MINUTE } from "../util/time.ts";

export interface CheckLog {
  state: AlertState;
  changedAt: number;
  /** What the recipient was last told. It differs from `state` only while the check flaps. */
  reportedState: AlertState;
  /** The group of its latest failure, or empty. */
  failureGroupId: string;
  /** When the current failure began. */
  failedAt: number | null;
  /** The latest failures that have ended. */
  failures: { endedAt: number; duration: number }[];
}

const FLAP_WINDOW_MS = 7 * DAY;
const MIN_FLAP_COUNT = 3;
const MAX_FLAP_MEDIAN_MS = 15 * MINUTE;
const MIN_SETTLE_MS = 5 * MINUTE;
const MAX_FAILURE_COUNT = 15;

/** A mail that names no failure may have been a recovery, so the failure after it is a relapse. */
const SEVERITY: Record<AlertState, number> = { ok: 0, unknown: 0, warning: 1, critical: 2 };

export const isFailure = (state: AlertState): boolean => SEVERITY[state] > 0;

export const isSameSeverity = (a: AlertState, b: AlertState): boolean => SEVERITY[a] === SEVERITY[b];

export const isUnreported = (check: CheckLog): boolean => !isSameSeverity(check.state, check.reportedState);

export function markCheckReported(check: CheckLog): CheckLog {
  return { ...check, reportedState: check.state };
}

export function updateCheck(check: CheckLog | undefined, state: AlertState, groupId: string, now: number): CheckLog {
  const failureGroupId = isFailure(state) ? groupId : (check?.failureGroupId ?? "");
  if (!check) {
    const failedAt = isFailure(state) ? now : null;
    return { state, changedAt: now, reportedState: state, failureGroupId, failedAt, failures: [] };
  }
  const next = { ...check, state, failureGroupId };
  if (isSameSeverity(state, check.state)) return next;
  const failures = check.failures.filter(({ endedAt }) => Math.abs(now - endedAt) < FLAP_WINDOW_MS);
  if (SEVERITY[state] > SEVERITY[check.state])
    return { ...next, changedAt: now, failedAt: check.failedAt ?? now, failures };
  // Any improvement ends a failure, so that a check which alternates between warning and critical flaps too.
  if (check.failedAt !== null) failures.push({ endedAt: now, duration: Math.max(0, now - check.failedAt) });
  return { ...next, changedAt: now, failedAt: null, failures: failures.slice(-MAX_FAILURE_COUNT) };
}

function getMedianDuration({ failures }: CheckLog): number {
  return failures.map(({ duration }) => duration).sort((a, b) => a - b)[failures.length >> 1] ?? 0;
}

/** When the current state of a flapping check has lasted long enough to be reported. */
export function getSettleTime(check: CheckLog): number {
  return check.changedAt + Math.max(MIN_SETTLE_MS, 2 * Math.min(getMedianDuration(check), MAX_FLAP_MEDIAN_MS));
}

export function isFlapping(check: CheckLog): boolean {
  return check.failures.length >= MIN_FLAP_COUNT && getMedianDuration(check) <= MAX_FLAP_MEDIAN_MS;
}
