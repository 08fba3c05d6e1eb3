import Memcached from "memcached";
import type { Endpoint } from "../config/values.ts";
import { DAY, SECOND } from "../util/time.ts";

/** After a failure, calls fail at once for this long, so that a dead server costs a resident filter nothing. */
const CIRCUIT_OPEN_MS = 2 * SECOND;
/** The minimum timeout of a call, so that time which this process spent on other mail does not count against the server. */
const GRACE_PERIOD_MS = 10;
const MAX_TTL_MS = 30 * DAY;

type Callback<T> = (error: (Error & { notStored?: boolean }) | undefined, value: T) => void;

/** memcached reads a TTL of 0 as for ever, and one over 30 days as a date in 1970. */
function toTtlSeconds(ttlMs: number): number {
  return Math.max(1, Math.ceil(Math.min(ttlMs, MAX_TTL_MS) / SECOND));
}

/** The client throws outside any call at an answer that it cannot parse. That would end the process, not just the call. */
function createClient(address: string): Memcached {
  const options = { poolSize: 1, retries: 0, failures: 0, remove: true, idle: 0, timeout: SECOND };
  const client = new Memcached(address, options) as Memcached & { rawDataReceived(...args: unknown[]): void };
  const parse = client.rawDataReceived.bind(client);
  client.rawDataReceived = (...args) => {
    try {
      parse(...args);
    } catch {
      client.end();
    }
  };
  return client;
}

/**
 * One memcached. No option of the client bounds a call, and a lost connection loses its callbacks, so each call has a
 * deadline here and a client that failed is replaced. A call that fails returns undefined.
 */
export class CacheServer {
  readonly address: string;
  #client: Memcached | undefined;
  /** The client refuses calls while its one connection is opening, so they wait for the first. */
  #firstCall: Promise<unknown> | undefined;
  #failedAt = -Infinity;

  constructor({ host, port }: Endpoint) {
    this.address = `${host}:${port}`;
  }

  get isAvailable(): boolean {
    return performance.now() - this.#failedAt > CIRCUIT_OPEN_MS;
  }

  #call<T>(deadline: number, send: (client: Memcached, callback: Callback<T>) => void): Promise<T | false | undefined> {
    if (!this.isAvailable) return Promise.resolve(undefined);
    this.#client ??= createClient(this.address);
    const client = this.#client;
    const result = new Promise<T | false | undefined>((resolve) => {
      let settled = false;
      const settle = (value: T | false | undefined, failed: boolean) => {
        if (settled) return;
        settled = true;
        clearTimeout(timer);
        if (failed && client === this.#client) {
          this.close();
          this.#failedAt = performance.now();
        }
        resolve(value);
      };
      // An answer that arrived while this process was busy is read before the call times out.
      const expire = () => setImmediate(settle, undefined, true);
      const wait = Math.max(GRACE_PERIOD_MS, deadline - performance.now());
      const dueAt = performance.now() + wait;
      let timer = setTimeout(() => {
        // A late timer shows a busy process, which may not even have sent the call yet.
        if (performance.now() - dueAt > GRACE_PERIOD_MS) timer = setTimeout(expire, GRACE_PERIOD_MS);
        else expire();
      }, wait);
      const start = () => {
        if (client !== this.#client) return settle(undefined, false);
        send(client, (error, value) => {
          // A connection that opened after its client was discarded would stay open for ever.
          if (client !== this.#client) client.end();
          settle(error ? (error.notStored ? false : undefined) : value, Boolean(error && !error.notStored));
        });
      };
      if (this.#firstCall) void this.#firstCall.then(start);
      else start();
    });
    this.#firstCall ??= result;
    return result;
  }

  async get(keys: string[], deadline: number): Promise<Record<string, unknown> | undefined> {
    return (
      (await this.#call<Record<string, unknown>>(deadline, (client, done) => client.getMulti(keys, done))) || undefined
    );
  }

  /** False if the key is taken. */
  add(key: string, value: string, ttlMs: number, deadline: number): Promise<boolean | undefined> {
    return this.#call<boolean>(deadline, (client, done) => client.add(key, value, toTtlSeconds(ttlMs), done));
  }

  async set(key: string, value: string, ttlMs: number, deadline: number): Promise<void> {
    await this.#call<boolean>(deadline, (client, done) => client.set(key, value, toTtlSeconds(ttlMs), done));
  }

  async increment(key: string, ttlMs: number, deadline: number): Promise<number | undefined> {
    const tryIncrement = () => this.#call<number | boolean>(deadline, (client, done) => client.incr(key, 1, done));
    let count = await tryIncrement();
    if (count === false) count = (await this.add(key, "1", ttlMs, deadline)) ? 1 : await tryIncrement();
    return typeof count === "number" ? count : undefined;
  }

  close(): void {
    this.#client?.end();
    this.#client = undefined;
    this.#firstCall = undefined;
  }
}
