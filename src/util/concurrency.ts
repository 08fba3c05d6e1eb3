/** Returns a mutex: a function that runs the jobs given to it one at a time, in order. */
export function createMutex(): <T>(job: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (job) => {
    const result = last.then(job);
    last = result.catch(() => {});
    return result;
  };
}

/** Parsing a mail takes about this many turns of the event loop. An idle turn costs microseconds, and a commit far more. */
const IDLE_TURNS = 10;
const MAX_BATCH_SIZE = 64;

/** Waits until the list has stopped growing, or is long enough. */
async function waitForIdle(items: unknown[]): Promise<void> {
  for (let idle = 0; idle < IDLE_TURNS && items.length < MAX_BATCH_SIZE; idle++) {
    const before = items.length;
    await new Promise(setImmediate);
    if (items.length > before) idle = 0;
  }
}

/**
 * Returns a function that takes one item. Items that arrive while a batch is being handled go together into the next.
 * `handle` returns results in the order of its items.
 */
export function createBatcher<In, Out>(handle: (items: In[]) => Promise<Out[]>): (item: In) => Promise<Out> {
  const runExclusive = createMutex();
  let next: { items: In[]; results: Promise<Out[]> } | undefined;
  return async (item) => {
    if (!next) {
      const items: In[] = [];
      const results = runExclusive(async () => {
        await waitForIdle(items);
        next = undefined;
        return handle(items);
      });
      next = { items, results };
    }
    const index = next.items.push(item) - 1;
    return (await next.results)[index] as Out;
  };
}

export type KeyedLimiter = <T>(key: string, job: () => Promise<T>) => Promise<T>;

/** Runs at most `maxConcurrency` jobs of each key at once, and starts them in order. */
export function createKeyedLimiter(maxConcurrency: number): KeyedLimiter {
  const queues = new Map<string, { runningCount: number; waiters: (() => void)[] }>();
  return async (key, job) => {
    const queue = queues.get(key) ?? { runningCount: 0, waiters: [] };
    queues.set(key, queue);
    if (queue.runningCount < maxConcurrency) queue.runningCount++;
    else await new Promise<void>((resolve) => queue.waiters.push(resolve));
    try {
      return await job();
    } finally {
      const next = queue.waiters.shift();
      if (next) next();
      else if (--queue.runningCount === 0) queues.delete(key);
    }
  };
}

/** Resolves to undefined after `timeoutMs`. The work behind `promise` goes on. */
export function waitWithTimeout<T>(promise: Promise<T>, timeoutMs: number): Promise<T | undefined> {
  if (timeoutMs === Infinity) return promise;
  const { promise: timeout, resolve } = Promise.withResolvers<undefined>();
  const timer = setTimeout(resolve, timeoutMs, undefined);
  return Promise.race([promise, timeout]).finally(() => clearTimeout(timer));
}
