// The part of the notification log that relays share through memcached: hashes and numbers only. TTLs take the place
// of comparing times, so the relays' clocks need not agree.
import { hostname } from "node:os";
import type { Settings } from "../config/settings.ts";
import type { AlertState } from "../grouping/result.ts";
import type { MeasurementLog } from "../policy/escalation.ts";
import type { PeerState } from "../policy/news.ts";
import type { Problem } from "../policy/problem.ts";
import { computeHash, computeHash32 } from "../util/hash.ts";
import { SECOND } from "../util/time.ts";
import { CacheServer } from "./server.ts";

/** Each mail waits twice for the cache, before and after the store. With each call's grace period, 200 ms at most. */
const CACHE_TIMEOUT_MS = 80;
const CLAIM_TTL_MS = 5 * SECOND;
/** Stored as their indexes. */
const STATES: AlertState[] = ["ok", "warning", "critical", "unknown"];

export interface CachedState {
  peer: PeerState;
  /** Some relay, this one included, has sent this problem's news, and the state has not changed since. */
  isSent: boolean;
  groupId: string | undefined;
  count: number;
}

export interface Publication {
  groupId: string;
  /** Whether the recipient knows of this problem on this resource. */
  isNotified: boolean;
  reportedState: AlertState;
  measurements: MeasurementLog[];
  exactHash: string;
  /** How long the notification outlives this mail. */
  notificationTtlMs: number;
  remember: number;
  now: number;
}

const getKeys = ({ groupKey, resourceKey, checkKey }: Problem) => ({
  group: `bulkdozer:group:${groupKey}`,
  resource: `bulkdozer:${resourceKey}`,
  check: `bulkdozer:${checkKey}`,
});

/** Anyone on memcached's network can write to it, so every value is validated. */
const parseFields = (pattern: RegExp, value: unknown): (string | undefined)[] =>
  pattern.exec(String(value))?.slice(1) ?? [];

function encodeMeasurements(logs: MeasurementLog[]): string {
  return logs.map(({ key, worstReported, recent }) => ` ${[key, worstReported, ...recent]}`).join("");
}

function decodeMeasurements(text: string): MeasurementLog[] {
  return text.split(" ").flatMap((entry) => {
    const [key, ...fields] = entry.split(",");
    const [worstReported, ...recent] = fields.map(Number).filter(Number.isFinite);
    return key && worstReported !== undefined ? [{ key, worstReported, recent }] : [];
  });
}

export class Cache {
  readonly servers: CacheServer[];
  /** Identifies our store. Entries with this id are ignored, since the store already has what they say. */
  readonly #relayId: string;

  constructor({ memcached, database }: Settings) {
    this.servers = memcached.map((endpoint) => new CacheServer(endpoint));
    const store = database.includes("://") ? [database.replace(/\/\/.*@|\?.*/g, "")] : [hostname(), database];
    this.#relayId = computeHash(store).slice(0, 12);
  }

  /** Undefined if memcached does not answer. If no relay has sent the news, this claims it for a few seconds. */
  async getPeerState(problem: Problem): Promise<CachedState | undefined> {
    const deadline = performance.now() + CACHE_TIMEOUT_MS;
    const keys = getKeys(problem);
    const server = this.#selectServer(keys.resource);
    const values = await this.#getValues(Object.values(keys), deadline);
    if (!server.isAvailable) return undefined;
    let resource = values[keys.resource];
    if (
      resource === undefined &&
      (await server.add(keys.resource, `claimed ${this.#relayId}`, CLAIM_TTL_MS, deadline)) === false
    ) {
      resource = (await server.get([keys.resource], deadline))?.[keys.resource];
    }
    const [status, relayId, measurements = ""] = parseFields(
      /^(claimed|sent) ([\da-f]{12})((?: [\w,.+-]+){0,8})$/,
      resource,
    );
    const [groupId, count = 0, groupRelayId] = parseFields(
      /^([\da-f]{12}) (\d{1,15}) \d+ ([\da-f]{12})$/,
      values[keys.group],
    );
    const [checkRelayId, checkState] = this.#parseCheck(values[keys.check]);
    const isPeer = (id: string | undefined) => id !== undefined && id !== this.#relayId;
    const peer: PeerState = {
      groupId: isPeer(groupRelayId) ? groupId : undefined,
      notification: isPeer(relayId) ? (status as "claimed" | "sent") : undefined,
      measurements: isPeer(relayId) && status === "sent" ? decodeMeasurements(measurements) : undefined,
      checkState: isPeer(checkRelayId) ? checkState : undefined,
    };
    return {
      peer,
      isSent: status === "sent" && (checkState ?? problem.state) === problem.state,
      groupId,
      count: Number(count),
    };
  }

  /** The states of those of `checkKeys` that another relay has reported last. */
  async getPeerCheckStates(checkKeys: string[]): Promise<Map<string, AlertState>> {
    const values = await this.#getValues(
      checkKeys.map((key) => `bulkdozer:${key}`),
      performance.now() + CACHE_TIMEOUT_MS,
    );
    const states = new Map<string, AlertState>();
    for (const key of checkKeys) {
      const [relayId, state] = this.#parseCheck(values[`bulkdozer:${key}`]);
      if (state && relayId !== this.#relayId) states.set(key, state);
    }
    return states;
  }

  /** Records a mail once it is held or sent. Returns the number of its exact copies among all relays. */
  async publishDecision(problem: Problem, cached: CachedState, publication: Publication): Promise<number | undefined> {
    const { groupId, remember, now } = publication;
    const deadline = performance.now() + CACHE_TIMEOUT_MS;
    const keys = getKeys(problem);
    const set = (key: string, value: string, ttlMs: number) => this.#selectServer(key).set(key, value, ttlMs, deadline);
    const copiesKey = `bulkdozer:copies:${computeHash([problem.groupKey, publication.exactHash])}`;
    const [copyCount] = await Promise.all([
      this.#selectServer(copiesKey).increment(copiesKey, remember, deadline),
      set(keys.group, `${groupId} ${cached.count + 1} ${now} ${this.#relayId}`, remember),
      set(keys.check, `${this.#relayId} ${STATES.indexOf(publication.reportedState)}`, remember),
      publication.isNotified &&
        set(
          keys.resource,
          `sent ${this.#relayId}${encodeMeasurements(publication.measurements)}`,
          publication.notificationTtlMs,
        ),
    ]);
    return copyCount;
  }

  close(): void {
    for (const server of this.servers) server.close();
  }

  /** Rendezvous hashing: every relay picks the same server, and a change to the list moves only that server's keys. */
  #selectServer(key: string): CacheServer {
    return this.servers.reduce((best, server) =>
      computeHash32(server.address + key) > computeHash32(best.address + key) ? server : best,
    );
  }

  async #getValues(keys: string[], deadline: number): Promise<Record<string, unknown>> {
    const byServer = Map.groupBy(keys, (key) => this.#selectServer(key));
    return Object.assign(
      {},
      ...(await Promise.all(Array.from(byServer, ([server, own]) => server.get(own, deadline)))),
    );
  }

  #parseCheck(value: unknown): [relayId: string | undefined, state: AlertState | undefined] {
    const [relayId, index] = parseFields(/^([\da-f]{12}) (\d)$/, value);
    return [relayId, STATES[Number(index)]];
  }
}
