// What follows a send. Each write is fenced by the claim, so a process that has lost its claim changes nothing.
import { type Bulk, computeRetryTime } from "../../policy/bulk.ts";
import { isWithinRateLimit, type SendCounts } from "../../policy/ceiling.ts";
import { loadSendCounts, saveBulks } from "../../store/bulks.ts";
import { PermanentSendError } from "../../transport/transport.ts";
import { describeError } from "../../util/errors.ts";
import type { Adapters } from "../adapters.ts";
import { Outbox, reloadClaimedBulk } from "./outbox.ts";
import { resolveBulkPolicy } from "./pending.ts";

export function recordSuccess({ store, now }: Adapters, claimed: Bulk): Promise<void> {
  return store.write(async (sql) => {
    const sentAt = now();
    const [outbox, bulk] = await Promise.all([new Outbox(sql, sentAt).loadCounters(), reloadClaimedBulk(sql, claimed)]);
    const countedAt = bulk.countedAt === null ? null : sentAt;
    const metadata = { ...bulk.metadata, isRefused: false, isWrapped: claimed.metadata.isWrapped };
    outbox.markChanged({ ...bulk, claim: null, dueAt: null, error: null, sentAt, countedAt, metadata });
    outbox.counters.heldBytes = Math.max(0, outbox.counters.heldBytes - bulk.bytes);
    outbox.counters.mailsOut++;
    outbox.save();
  });
}

export function recordFailure({ store, now }: Adapters, claimed: Bulk, error: unknown): Promise<void> {
  return store.write(async (sql) => {
    const bulk = await reloadClaimedBulk(sql, claimed);
    const metadata = { ...bulk.metadata, isRefused: error instanceof PermanentSendError };
    const failed = {
      ...bulk,
      claim: null,
      countedAt: null,
      attempts: bulk.attempts + 1,
      error: describeError(error),
      metadata,
    };
    saveBulks(sql, [{ ...failed, dueAt: computeRetryTime(failed, now()) }]);
  });
}

/** Counts the remainder of a split bulk towards the ceiling. False if it is over, and must wait for the next flush. */
export function reserveSendQuota(
  { store, settings, now }: Adapters,
  claimed: Bulk,
  ignoreCeiling: boolean,
): Promise<boolean> {
  return store.write(async (sql) => {
    const bulk = await reloadClaimedBulk(sql, claimed);
    const { recipient, origin, destination } = bulk;
    if (destination !== null) return true;
    const sendCounts = (await loadSendCounts(sql, [recipient], now())).get(recipient) as SendCounts;
    const isAllowed = ignoreCeiling || isWithinRateLimit(sendCounts, origin, resolveBulkPolicy(settings, bulk).ceiling);
    saveBulks(sql, [isAllowed ? { ...bulk, countedAt: now() } : { ...bulk, claim: null }]);
    return isAllowed;
  });
}
