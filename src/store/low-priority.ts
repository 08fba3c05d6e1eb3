import { setTimeout as sleep } from "node:timers/promises";
import type { Store } from "./sql.ts";

const TIME_SLICE_MS = 3;
/** Under constant load, the job still gets one time slice or one query after each pause of this length. */
const MAX_PAUSE_MS = 30;

/**
 * The store for a job that shares its process with the intake. Between queries, the job pauses until the event loop has
 * been idle. A mail takes dozens of turns of the loop, so yielding for a single turn would let the job starve it.
 */
export function createLowPriorityStore(store: Store): Store {
  let resumedAt = 0;

  async function runWhenIdle<T>(action: () => Promise<T>): Promise<T> {
    const pausedAt = performance.now();
    if (pausedAt - resumedAt >= TIME_SLICE_MS) {
      const { idleTime } = performance.nodeTiming;
      do await sleep(1);
      while (performance.nodeTiming.idleTime - idleTime < 0.5 && performance.now() - pausedAt < MAX_PAUSE_MS);
      resumedAt = performance.now();
    }
    return action();
  }

  return {
    ...store,
    all: (query, ...parameters) => runWhenIdle(() => store.all(query, ...parameters)),
    write: (work) => runWhenIdle(() => store.write(work)),
    reclaimSpace: () => runWhenIdle(() => store.reclaimSpace()),
  };
}
