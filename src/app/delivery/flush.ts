// Claims the bulks that are due, and records in the notification log what their digests will tell.
import { type Bulk, getMaxArchiveBytes, isFull } from "../../policy/bulk.ts";
import { recordBurstDigest } from "../../policy/burst.ts";
import type { SendCounts } from "../../policy/ceiling.ts";
import { markCheckReported } from "../../policy/check.ts";
import { computeQuietTime, recordDigest } from "../../policy/due-time.ts";
import { findMuteForRepeats } from "../../policy/mute.ts";
import {
  isOpenRepeats,
  isSummarized,
  type PendingBulk,
  planFlush,
  planOverflow,
  type ScheduledSend,
} from "../../policy/schedule.ts";
import { loadSendCounts, loadUnsentBulks } from "../../store/bulks.ts";
import { loadUnexpiredMutes, saveMutes } from "../../store/mutes.ts";
import { NotificationLogRepository } from "../../store/notification-log.ts";
import type { Sql } from "../../store/sql.ts";
import { DAY } from "../../util/time.ts";
import type { Services } from "../services.ts";
import type { DispatchResult } from "./dispatch.ts";
import { type ClaimedBulks, Outbox } from "./outbox.ts";
import { computeDueTimes, resolveBulkPolicy } from "./pending.ts";

/** Selects the bulks that go now, whatever their due time, the ceiling and the backoff. No others go with them. */
export type ForcedBulkFilter = (bulk: Bulk) => boolean;

/** Compresses the open bulks that look full by their last ratio, and returns their new ratios by id. */
async function measureCompression({ store, settings }: Services): Promise<Map<number, number>> {
  const ratios = new Map<number, number>();
  for (const bulk of (await loadUnsentBulks(store)).filter(isOpenRepeats)) {
    const { max_size } = resolveBulkPolicy(settings, bulk);
    if (!isFull(bulk, max_size, Infinity)) continue;
    const { compressBulk, CODECS } = await import("./compress.ts");
    // A bulk that cannot be read must not stop the others. It stays full, and its own send reports the cause.
    const result = await compressBulk(store, bulk.id, CODECS.zstd, getMaxArchiveBytes(max_size)).catch(() => undefined);
    if (result) ratios.set(bulk.id, result.size / bulk.bytes);
  }
  return ratios;
}

function logSend(log: NotificationLogRepository, send: ScheduledSend, now: number): void {
  const [first] = send;
  const { recipient, kind, openFor } = first.bulk;
  const burst = kind === "burst" && openFor ? log.getBurst(openFor) : undefined;
  if (burst && openFor) log.setBurst(openFor, recordBurstDigest(burst, now));
  if (isSummarized(first)) {
    const digests = recordDigest(log.getDigests(recipient), first.policy, now);
    log.setDigests(recipient, digests, 2 * Math.max(DAY, first.policy.digest_interval ?? 0));
  }
  // A bulk of one goes as the original, which cannot say that the mails have stopped. Nor can a redirected digest.
  const isDigest = (send.length > 1 || first.bulk.count > 1) && !first.policy.digest_to;
  for (const { bulk, policy } of send.filter((entry) => isOpenRepeats(entry.bulk))) {
    const group = log.getGroup(bulk.group);
    const isReportedStopped = group !== undefined && isDigest && computeQuietTime(group.lastAt, group, policy) <= now;
    if (group) log.setGroup({ ...group, digestCount: group.digestCount + 1, isReportedStopped });
    for (const key of bulk.metadata.flappingChecks) {
      const check = log.getCheck(key);
      if (check) log.setCheck(key, markCheckReported(check));
    }
  }
}

function combineSend(outbox: Outbox, [{ bulk, policy }, ...others]: ScheduledSend): Bulk {
  if (isOpenRepeats(bulk)) bulk.destination ??= policy.digest_to ?? null;
  if (others.length > 0) bulk.kind = "summary";
  outbox.merge(
    others.map((other) => other.bulk),
    bulk,
  );
  return bulk;
}

async function selectRecipientBulks(
  outbox: Outbox,
  log: NotificationLogRepository,
  pending: PendingBulk[],
  { sendCounts, isForced, now }: { sendCounts: SendCounts; isForced: boolean; now: number },
): Promise<Bulk[]> {
  const { sends, excess } = planFlush(pending, sendCounts, isForced);
  for (const send of [...sends, ...excess]) logSend(log, send, now);
  const [spilled] = excess.flat();
  if (spilled) {
    const overflow = await outbox.openOverflow(spilled.bulk.recipient);
    outbox.merge(
      excess.flat().map(({ bulk }) => bulk),
      overflow,
    );
    if (!pending.some(({ bulk }) => bulk === overflow))
      pending.push({ bulk: overflow, policy: spilled.policy, isDue: true });
  }
  return [...sends, ...planOverflow(pending, sendCounts, isForced)].map((send) => combineSend(outbox, send));
}

/** Moves the open repeats that an active mute matches into its bulk. */
async function applyMutes(sql: Sql, outbox: Outbox, bulks: Bulk[], now: number): Promise<void> {
  const mutes = await loadUnexpiredMutes(sql, now);
  for (const bulk of bulks.filter(isOpenRepeats)) {
    const mute = findMuteForRepeats(mutes, bulk, now);
    if (!mute) continue;
    mute.heldCount += bulk.count;
    saveMutes(sql, [mute]);
    outbox.merge([bulk], await outbox.openMuted(mute, bulk));
  }
}

export async function claimDueBulks(services: Services, forced?: ForcedBulkFilter): Promise<ClaimedBulks | undefined> {
  const { store, settings } = services;
  const isForced = forced !== undefined;
  const ratios = isForced ? undefined : await measureCompression(services);
  return store.write(async (sql) => {
    const now = services.now();
    const outbox = await new Outbox(sql, now).loadCounters();
    const log = new NotificationLogRepository(sql, now);
    if (!isForced) outbox.counters.flushedAt = now;
    const liveClaims = await sql.listLiveClaims();
    const unclaimed = outbox.track(await loadUnsentBulks(sql)).filter((bulk) => !liveClaims.has(bulk.claim ?? ""));
    if (!isForced) await applyMutes(sql, outbox, unclaimed, now);
    const bulks = unclaimed.filter(forced ?? (({ mergedInto }) => mergedInto === null));

    const pending = (await computeDueTimes(log, bulks, settings, now)).map(({ bulk, policy, dueAt }): PendingBulk => {
      const ratio = ratios?.get(bulk.id);
      if (ratio) outbox.markChanged(bulk).metadata.compressionRatio = ratio;
      if (dueAt !== bulk.dueAt) outbox.markChanged(bulk).dueAt = dueAt;
      const isOversized = isOpenRepeats(bulk) && isFull(bulk, policy.max_size, settings.max_held);
      return { bulk, policy, isDue: isForced || dueAt <= now || isOversized };
    });
    const byRecipient = Map.groupBy(pending, ({ bulk }) => bulk.recipient);
    const allSendCounts = await loadSendCounts(sql, [...byRecipient.keys()], now);
    const selectedBulks: Bulk[][] = [];
    for (const [recipient, own] of byRecipient) {
      const sendCounts = allSendCounts.get(recipient) as SendCounts;
      selectedBulks.push(await selectRecipientBulks(outbox, log, own, { sendCounts, isForced, now }));
    }

    const claimed = await outbox.claim(selectedBulks.flat());
    outbox.save();
    log.save(sql);
    return claimed && { ...claimed, ignoreCeiling: isForced };
  });
}

/** Sends the bulks that are due, or those that `forced` selects. */
export async function flushBulks(services: Services, forced?: ForcedBulkFilter): Promise<DispatchResult> {
  const claimed = await claimDueBulks(services, forced);
  return claimed ? services.dispatcher.dispatch(claimed) : { sentCount: 0, failedCount: 0 };
}
