// Deliver or hold: one pure function of the mail, the notification log and the time.
import { addNewsToBurst } from "./burst.ts";
import { isWithinRateLimit, type SendCounts } from "./ceiling.ts";
import { type CheckLog, isUnreported, markCheckReported, updateCheck } from "./check.ts";
import { updateMeasurements } from "./escalation.ts";
import type { BypassReason } from "./fail-open.ts";
import { addMailToGroup, createGroup, createGroupId, type Group } from "./group.ts";
import type { Mute } from "./mute.ts";
import {
  classifyNews,
  isNews,
  type NewsReason,
  type NotificationLog,
  type PeerState,
  type RepeatReason,
  type ResourceLog,
} from "./news.ts";
import type { Problem } from "./problem.ts";

export interface DecisionContext {
  recipient: string;
  messageId: string;
  peer: PeerState;
  sendCounts: SendCounts;
  ceiling: number;
  bypassReason: BypassReason | undefined;
  mute: Mute | undefined;
}

export type Verdict =
  | { action: "deliver"; reason: NewsReason | BypassReason }
  | { action: "hold"; reason: RepeatReason }
  | { action: "hold"; reason: "ceiling" }
  | { action: "hold"; reason: "burst"; dueAt: number }
  | { action: "hold"; reason: "muted"; mute: Mute };

export type Decision = Verdict & {
  /** True for news, whether it goes at once or in a digest. */
  isNews: boolean;
  next: NotificationLog & { group: Group; resource: ResourceLog; check: CheckLog };
};

/** Only a mute, a burst or the ceiling delays news, and nothing is held while holding fails open. */
function selectVerdict(
  reason: NewsReason | RepeatReason,
  burstDueAt: number | undefined,
  sender: string,
  { bypassReason, mute, sendCounts, ceiling }: DecisionContext,
): Verdict {
  if (bypassReason) return { action: "deliver", reason: isNews(reason) ? reason : bypassReason };
  if (mute) return { action: "hold", reason: "muted", mute };
  if (!isNews(reason)) return { action: "hold", reason };
  if (burstDueAt !== undefined) return { action: "hold", reason: "burst", dueAt: burstDueAt };
  return isWithinRateLimit(sendCounts, sender, ceiling)
    ? { action: "deliver", reason }
    : { action: "hold", reason: "ceiling" };
}

/** Another relay's report of the check is later than this store's. */
function mergePeerCheck({ check }: NotificationLog, { checkState }: PeerState, now: number): CheckLog | undefined {
  return checkState ? markCheckReported(updateCheck(check, checkState, check?.failureGroupId ?? "", now)) : check;
}

export function decideAction(problem: Problem, log: NotificationLog, context: DecisionContext, now: number): Decision {
  const { peer } = context;
  const groupId = log.group?.id ?? peer.groupId ?? createGroupId(problem.groupKey, now);
  const check = updateCheck(mergePeerCheck(log, peer, now), problem.state, groupId, now);
  const reason = classifyNews(problem, log, check, peer, now);
  const news = isNews(reason);
  const inBurst = news && problem.burstKey && !context.mute ? addNewsToBurst(log.burst, problem.resource, now) : null;
  const verdict = selectVerdict(reason, inBurst?.dueAt, problem.sender, context);

  // Every digest gives the current state, so news counts as reported even where a digest will carry it.
  const isReported = news || verdict.reason !== reason;
  const group = addMailToGroup(log.group ?? createGroup(groupId, problem.groupKey, context.recipient, now), now);
  if (news && verdict.action === "deliver") group.threadMessageId = context.messageId;
  // The worst value of an earlier failure says nothing about a relapse or a return.
  const earlier =
    isUnreported(check) || reason === "after-quiet" ? [] : (peer.measurements ?? log.resource?.measurements ?? []);
  const resource = {
    lastAt: now,
    isNotified: isReported || peer.notification === "sent" || Boolean(log.resource?.isNotified),
    measurements: updateMeasurements(earlier, problem.measurements, isReported),
  };
  const next = { group, resource, check: isReported ? markCheckReported(check) : check, burst: inBurst?.burst };
  return { ...verdict, isNews: news, next };
}
