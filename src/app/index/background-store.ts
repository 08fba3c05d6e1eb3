import { setTimeout as sleep } from "node:timers/promises";
import { loadCounters } from "../../store/counters.ts";
import { type Store, StoreBusyError } from "../../store/sql.ts";
import { SECOND } from "../../util/time.ts";

/** A waiting SQLite writer polls for the lock up to 100 ms apart, so a shorter pause may admit none. */
const PAUSE_MS = 110;
const MAX_PAUSE_MS = 5 * SECOND;
const MAX_TIME_BETWEEN_PAUSES_MS = 2 * SECOND;

/**
 * The store for a long job that shares it with filters. A write waits for the lock however long that takes. On SQLite,
 * whose lock has no queue, it pauses every two seconds, and while mail arrives for as long as its last write took.
 */
export function createBackgroundStore(store: Store): Store {
  let mailCount: number | undefined;
  let lastWriteMs = 0;
  let lastPauseAt = performance.now();

  async function yieldToFilters(): Promise<void> {
    const { mailsIn } = await loadCounters(store);
    const isMailArriving = mailsIn !== (mailCount ?? mailsIn);
    mailCount = mailsIn;
    if (!isMailArriving && performance.now() - lastPauseAt < MAX_TIME_BETWEEN_PAUSES_MS) return;
    await sleep(Math.max(PAUSE_MS, isMailArriving ? lastWriteMs : 0));
    lastPauseAt = performance.now();
  }

  async function retryWhileBusy<T>(action: () => Promise<T>): Promise<T> {
    while (true) {
      try {
        return await action();
      } catch (error) {
        if (!(error instanceof StoreBusyError)) throw error;
      }
    }
  }

  return {
    ...store,
    // The first query opens the store, which may have to wait for a migration.
    all: (query, ...parameters) => retryWhileBusy(() => store.all(query, ...parameters)),
    write: (work) =>
      retryWhileBusy(async () => {
        if (store.dialect === "sqlite") await yieldToFilters();
        const startedAt = performance.now();
        return store.write(work).finally(() => (lastWriteMs = Math.min(performance.now() - startedAt, MAX_PAUSE_MS)));
      }),
  };
}
