// One mail's exchange with the relays that share the cache. It uses the keys that need no learnt state.
import type { CachedState } from "../../cache/cache.ts";
import { isFailure } from "../../policy/check.ts";
import { computeQuietTime } from "../../policy/due-time.ts";
import { createGroupId } from "../../policy/group.ts";
import { REPORT_INTERVAL_MS } from "../../policy/news.ts";
import { identifyProblem } from "../../policy/problem.ts";
import type { Services } from "../services.ts";
import type { Classification } from "./classify.ts";
import type { IntakeResult } from "./types.ts";

export interface PeerExchange extends CachedState {
  checkKey: string;
  /** A failed send still publishes the check's state. Without `evaluation`, the mail was passed on without the store. */
  publish(exactHash: string, evaluation?: IntakeResult["evaluation"], isSent?: boolean): Promise<number | undefined>;
}

/** Undefined without a cache, when it does not answer, and for exempt mail. */
export async function consultPeers(
  { cache, settings, now }: Services,
  { analysis, exemption, ruleInput, splitValues }: Classification,
): Promise<PeerExchange | undefined> {
  if (!cache || !analysis || exemption) return undefined;
  const { problem, policy } = identifyProblem(analysis.initial, ruleInput, settings, splitValues);
  const cached = await cache.getPeerState(problem);
  if (!cached) return undefined;
  return {
    ...cached,
    checkKey: problem.checkKey,
    publish(exactHash, evaluation, isSent = true) {
      const next = evaluation?.decision.next;
      // Once the group is quiet, a digest may say so, and its return is then news on every relay.
      const quietPeriod = computeQuietTime(0, next?.group, policy);
      return cache.publishDecision(problem, cached, {
        groupId: next?.group.id ?? cached.groupId ?? createGroupId(problem.groupKey, now()),
        isNotified: isSent && (next?.resource.isNotified ?? true),
        reportedState: next?.check.reportedState ?? problem.state,
        measurements: next?.resource.measurements ?? [],
        exactHash,
        notificationTtlMs: Math.min(quietPeriod, isFailure(problem.state) ? policy.remember : REPORT_INTERVAL_MS),
        remember: policy.remember,
        now: now(),
      });
    },
  };
}
