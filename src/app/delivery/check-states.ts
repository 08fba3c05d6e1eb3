// The current state of checks, which every digest gives, so that the recipient's last mail never contradicts it.
import type { AlertState } from "../../grouping/result.ts";
import type { CheckLog } from "../../policy/check.ts";
import type { MailDetails } from "../../policy/mail-details.ts";
import { NotificationLogRepository } from "../../store/notification-log.ts";
import type { Adapters } from "../adapters.ts";

export type CheckReference = Pick<MailDetails, "checkKey"> & Partial<Pick<MailDetails, "peerCheckKey">>;

/** By `checkKey`. A check that the log has forgotten is missing. Another relay's later report replaces `state`. */
export async function loadCurrentChecks(
  { store, cache, now }: Adapters,
  references: CheckReference[],
): Promise<Map<string, CheckLog>> {
  const log = new NotificationLogRepository(store, now());
  const peerKeys = [...new Set(references.flatMap(({ peerCheckKey }) => peerCheckKey || []))];
  const [peerStates] = await Promise.all([
    cache && peerKeys.length > 0 ? cache.getPeerCheckStates(peerKeys) : new Map<string, AlertState>(),
    log.loadEntries({ keys: references.map(({ checkKey }) => checkKey) }),
  ]);
  const checks = new Map<string, CheckLog>();
  for (const { checkKey, peerCheckKey = "" } of references) {
    const check = checks.get(checkKey) ?? log.getCheck(checkKey);
    if (check) checks.set(checkKey, { ...check, state: peerStates.get(peerCheckKey) ?? check.state });
  }
  return checks;
}
