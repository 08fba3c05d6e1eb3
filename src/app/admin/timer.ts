import { assertNoProblems } from "../../config/load.ts";
import { waitWithTimeout } from "../../util/concurrency.ts";
import { MINUTE } from "../../util/time.ts";
import { isStoreKnown } from "../adapters.ts";
import type { DispatchResult } from "../delivery/dispatch.ts";
import { claimDueBulks, type ForcedBulkFilter } from "../delivery/flush.ts";
import type { Services } from "../services.ts";
import { runMaintenance } from "./maintenance.ts";

/**
 * One run of `flush`. systemd starts no second run while one is sending to a slow recipient, so this one flushes again
 * each minute until its sends have ended.
 */
export async function runFlush(services: Services, forced?: ForcedBulkFilter): Promise<DispatchResult[]> {
  if (!isStoreKnown(services)) assertNoProblems(services.settingProblems);
  const sends: Promise<DispatchResult>[] = [];
  for (let filter = forced; ; filter = undefined) {
    const claimed = await claimDueBulks(services, filter).catch(async (error) => {
      // Exiting before a send is recorded would repeat it.
      await Promise.all(sends);
      throw error;
    });
    if (claimed) sends.push(services.dispatcher.dispatch(claimed));
    const results = await waitWithTimeout(Promise.all(sends), MINUTE);
    if (results) {
      await runMaintenance(services);
      assertNoProblems(services.settingProblems);
      return results;
    }
  }
}
