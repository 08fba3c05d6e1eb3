// Sends stored mail on request, to its recipient or to another address, or discards it.
import type { Bulk } from "../../policy/bulk.ts";
import { isBulkKept } from "../../store/bulks.ts";
import { discardBulks } from "../../store/mail-retention.ts";
import { countBulkMailsByGroup, getBulkTotals } from "../../store/mails.ts";
import type { Reader } from "../../store/sql.ts";
import { linkAllPending } from "../index/lookup.ts";
import { resolveBulks, resolveId } from "../resolve-id.ts";
import type { Services } from "../services.ts";
import type { DispatchResult } from "./dispatch.ts";
import { flushBulks } from "./flush.ts";
import { Outbox } from "./outbox.ts";
import { resolveBulkPolicy } from "./pending.ts";

/** Sends the bulks that `id` names now, to `destination` if given. One that was sent before is sent again. */
export async function releaseBulks(services: Services, id: string, destination?: string): Promise<DispatchResult> {
  const ids = await services.store.write(async (sql) => {
    const now = services.now();
    const outbox = await new Outbox(sql, now).loadCounters();
    const liveClaims = await sql.listLiveClaims();
    const bulks = (await resolveBulks(sql, id)).filter(({ claim }) => !liveClaims.has(claim ?? ""));
    for (const bulk of bulks) {
      if (destination) {
        await assertNamesWholeBulk(sql, id, bulk);
        outbox.markChanged(bulk).destination = destination;
      }
      if (bulk.dueAt !== null) continue;
      // An earlier `--to` applied to that send alone.
      const isRepeats = bulk.kind === "repeats" || bulk.kind === "summary";
      bulk.destination =
        destination ?? (isRepeats ? resolveBulkPolicy(services.settings, bulk).digest_to : null) ?? null;
      if (!(await isBulkKept(sql, bulk.id)))
        throw new Error(`bulk ${bulk.id} was sent longer ago than keep, and its mail is deleted`);
      // Some of its mails may have been pruned, so its totals are counted again.
      Object.assign(outbox.markChanged(bulk), await getBulkTotals(sql, bulk.id), { dueAt: now, attempts: 0 });
      outbox.counters.heldBytes += bulk.bytes;
    }
    outbox.save();
    return new Set(bulks.map((bulk) => bulk.id));
  });
  return flushBulks(services, (bulk) => ids.has(bulk.id));
}

/** A group or a doc may share its bulk with other mail, which the operator has not asked to delete or redirect. */
async function assertNamesWholeBulk(sql: Reader, id: string, bulk: Bulk): Promise<void> {
  const type = (await resolveId(sql, id))?.type;
  const isShared =
    type === "group" ? (await countBulkMailsByGroup(sql, bulk.id)).length > 1 : type === "mail" && bulk.count > 1;
  if (isShared)
    throw new Error(`bulk ${bulk.id} has other mail besides ${id}: to select all of it, give the id ${bulk.id}`);
}

/** Deletes those of the unsent bulks that `id` names whose last send failed, and returns them. */
export async function discardFailedBulks({ store, now }: Services, id: string): Promise<Bulk[]> {
  await linkAllPending(store, () => {});
  return store.write(async (sql) => {
    const outbox = await new Outbox(sql, now()).loadCounters();
    const liveClaims = await sql.listLiveClaims();
    const failed = (await resolveBulks(sql, id)).filter(
      ({ error, claim }) => error !== null && !liveClaims.has(claim ?? ""),
    );
    if (failed.length === 0) throw new Error(`${id} has no mail whose send failed, and no other mail can be discarded`);
    for (const bulk of failed) await assertNamesWholeBulk(sql, id, bulk);
    for (const { bytes } of failed) outbox.counters.heldBytes = Math.max(0, outbox.counters.heldBytes - bytes);
    await discardBulks(
      sql,
      failed.map((bulk) => bulk.id),
    );
    outbox.save();
    return failed;
  });
}
