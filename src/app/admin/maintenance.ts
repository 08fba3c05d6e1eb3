// What follows sending in each flush: link new docs, and delete what has outlived its setting.
import { deleteOldBulks, deleteSentBodies } from "../../store/mail-retention.ts";
import { deleteEndedMutes } from "../../store/mutes.ts";
import { deleteExpiredState } from "../../store/state.ts";
import { deleteFilteredTexts } from "../../store/texts.ts";
import { SECOND } from "../../util/time.ts";
import type { Adapters } from "../adapters.ts";
import { linkPendingDocs } from "../index/pending.ts";
import { deleteOldDocs } from "../index/retention.ts";

/** Maintenance stops after this long, so that a backlog never delays the next minute's digests. */
const TIME_BUDGET_MS = 40 * SECOND;

export async function runMaintenance(
  { store, settings, settingProblems, now }: Adapters,
  stop?: AbortSignal,
): Promise<void> {
  // The default in place of a mistyped `keep` could delete what the operator wants to keep.
  if (settingProblems.length > 0) return;
  const deadline = performance.now() + TIME_BUDGET_MS;
  // A mail's bytes can go only once its doc is linked, and its doc only once its bytes are gone.
  // Each step handles one page, and resolves to a truthy value while more may remain.
  const steps = [
    () =>
      store.write((sql) => {
        deleteEndedMutes(sql, now() - settings.keep_index);
        return deleteExpiredState(sql, now());
      }),
    () => linkPendingDocs(store),
    () => store.write((sql) => deleteSentBodies(sql, now() - settings.keep)),
    () => store.write((sql) => deleteFilteredTexts(sql, now() - settings.keep)),
    () => deleteOldDocs(store, "flush", now() - settings.keep_index),
    () => store.write((sql) => deleteOldBulks(sql, now() - settings.keep_index)),
    () => store.reclaimSpace(),
  ];
  // Each step runs at least once, so that one backlog or one failure cannot starve the others.
  const errors: unknown[] = [];
  for (const step of steps) {
    while (true) {
      const hasMore = await step().catch((error) => void errors.push(error));
      if (!hasMore || performance.now() >= deadline || stop?.aborted) break;
      await new Promise(setImmediate);
    }
  }
  if (errors.length > 0) throw errors[0];
}
