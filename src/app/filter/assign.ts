// Which bulk a decided mail joins.
import { type Bulk, createMetadata } from "../../policy/bulk.ts";
import type { Decision } from "../../policy/decide.ts";
import { computeRepeatsDueTime } from "../../policy/due-time.ts";
import type { IdentifiedProblem } from "../../policy/problem.ts";
import type { Outbox } from "../delivery/outbox.ts";

export async function selectBulk(
  outbox: Outbox,
  { problem, policy, ruleInput }: IdentifiedProblem,
  decision: Decision,
): Promise<Bulk> {
  const { recipient } = ruleInput;
  const common = {
    recipient,
    group: decision.next.group.id,
    origin: problem.sender,
    metadata: createMetadata(recipient, ruleInput),
  };
  if (decision.action === "deliver") return outbox.create({ ...common, kind: "first" });
  switch (decision.reason) {
    case "ceiling":
      return outbox.openOverflow(recipient);
    case "burst":
      return outbox.open({ ...common, kind: "burst", openFor: problem.burstKey as string, dueAt: decision.dueAt });
    case "muted":
      return outbox.openMuted(decision.mute, common);
    default: {
      // A bulk has one policy, and a rule may match only some of a group's mails.
      const { digest_to, quiet, max_wait, digest_interval, summary_at, max_size } = policy;
      const openFor = [common.group, digest_to, quiet, max_wait, digest_interval, summary_at, max_size].join();
      return outbox.open({ ...common, kind: "repeats", openFor });
    }
  }
}

/** Stores the earliest time at which a bulk of repeats can be due. Each flush computes the exact one. */
export function scheduleRepeats(bulk: Bulk, { problem, policy }: IdentifiedProblem, { reason, next }: Decision): void {
  const { metadata } = bulk;
  if (reason === "flapping") metadata.flappingChecks = [...new Set([...metadata.flappingChecks, problem.checkKey])];
  const dueAt = computeRepeatsDueTime(bulk, { policy, group: next.group, digests: undefined, checks: [next.check] });
  // Another of its checks may be waiting to be reported.
  const hasOtherChecks = metadata.flappingChecks.some((key) => key !== problem.checkKey);
  bulk.dueAt = hasOtherChecks ? Math.min(dueAt, bulk.dueAt ?? dueAt) : dueAt;
}
