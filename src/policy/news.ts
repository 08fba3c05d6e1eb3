// Whether a mail tells its recipient anything new, and what.
import type { AlertState } from "../grouping/result.ts";
import { HOUR } from "../util/time.ts";
import type { BurstLog } from "./burst.ts";
import { type CheckLog, isFailure, isFlapping, isUnreported } from "./check.ts";
import { hasEscalated, type MeasurementLog } from "./escalation.ts";
import { type Group, isReturnAfterSilence } from "./group.ts";
import type { Problem } from "./problem.ts";

/** The notification log's entry for one resource of one group. */
export interface ResourceLog {
  lastAt: number;
  /** False while only another relay has claimed to send its first mail. If that send fails, this relay must. */
  isNotified: boolean;
  measurements: MeasurementLog[];
}

/** The entries of one recipient's notification log that concern one mail. */
export interface NotificationLog {
  group?: Group | undefined;
  resource?: ResourceLog | undefined;
  check?: CheckLog | undefined;
  burst?: BurstLog | undefined;
}

/** What other relays have written to the cache. */
export interface PeerState {
  groupId?: string | undefined;
  /** Another relay is sending, or has sent, the news of this problem on this resource, and its mails go on. */
  notification?: "claimed" | "sent" | undefined;
  checkState?: AlertState | undefined;
  measurements?: MeasurementLog[] | undefined;
}

export type NewsReason = "first" | "new-resource" | "state-change" | "escalation" | "after-quiet";
export type RepeatReason = "repeat" | "flapping" | "other-relay";

/** A report that names no failure is news again after this long. */
export const REPORT_INTERVAL_MS = 12 * HOUR;

const REPEAT_REASONS: ReadonlySet<string> = new Set<RepeatReason>(["repeat", "flapping", "other-relay"]);

export const isNews = (reason: NewsReason | RepeatReason): reason is NewsReason => !REPEAT_REASONS.has(reason);

/** `check` already includes this mail, and `log` does not. */
export function classifyNews(
  problem: Problem,
  { group, resource }: NotificationLog,
  check: CheckLog,
  peer: PeerState,
  now: number,
): NewsReason | RepeatReason {
  const isKnown = resource?.isNotified || peer.notification;
  if (!group && !peer.groupId && !peer.notification) return "first";
  if (isUnreported(check)) return isKnown && isFlapping(check) ? "flapping" : "state-change";
  if (!isKnown) return problem.resource && !resource ? "new-resource" : "first";
  if (check.changedAt === now && isFlapping(check)) return "flapping";
  if (hasEscalated(peer.measurements ?? resource?.measurements ?? [], problem.measurements)) return "escalation";
  if (!group || !resource?.isNotified) return "other-relay";
  const isReportDue = !isFailure(problem.state) && now - resource.lastAt >= REPORT_INTERVAL_MS;
  if (!isReportDue && !isReturnAfterSilence(group, resource.lastAt, now)) return "repeat";
  return peer.notification ? "other-relay" : "after-quiet";
}
