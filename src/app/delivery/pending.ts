// The due time of each unsent bulk, for `flush` and `status` alike.
import type { Settings } from "../../config/settings.ts";
import type { Bulk } from "../../policy/bulk.ts";
import { isUnreported } from "../../policy/check.ts";
import { computeDueTime } from "../../policy/due-time.ts";
import { type EffectivePolicy, resolvePolicy } from "../../policy/rules.ts";
import type { NotificationLogRepository } from "../../store/notification-log.ts";

export interface TimedBulk {
  bulk: Bulk;
  policy: EffectivePolicy;
  dueAt: number;
}

export const resolveBulkPolicy = (settings: Settings, bulk: Bulk): EffectivePolicy =>
  resolvePolicy(settings, bulk.metadata.ruleInput);

/** Also loads into `log` the entries that sending these bulks changes. */
export async function computeDueTimes(
  log: NotificationLogRepository,
  bulks: Bulk[],
  settings: Settings,
  now: number,
): Promise<TimedBulk[]> {
  const open = bulks.filter(({ openFor }) => openFor !== null);
  await log.loadEntries({
    groupIds: open.map(({ group }) => group),
    recipients: open.map(({ recipient }) => recipient),
    keys: open.flatMap(({ kind, openFor, metadata }) => (kind === "burst" ? (openFor ?? []) : metadata.flappingChecks)),
  });
  return bulks.map((bulk) => {
    const policy = resolveBulkPolicy(settings, bulk);
    const checks = bulk.metadata.flappingChecks.flatMap((key) => log.getCheck(key) ?? []);
    const input = { policy, group: log.getGroup(bulk.group), digests: log.getDigests(bulk.recipient), checks };
    // A state that the recipient has not been told is news, which `digest_to` must not redirect.
    const { digest_to, ...unredirected } = policy;
    return { bulk, policy: checks.some(isUnreported) ? unredirected : policy, dueAt: computeDueTime(bulk, input, now) };
  });
}
