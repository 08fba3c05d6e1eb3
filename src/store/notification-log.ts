// The notification log within one transaction: it loads entries in batches, and writes back those that changed.
import { BURST_TTL_MS, type BurstLog } from "../policy/burst.ts";
import { type CheckLog, isFailure } from "../policy/check.ts";
import type { Decision } from "../policy/decide.ts";
import type { DigestLog } from "../policy/due-time.ts";
import type { Group } from "../policy/group.ts";
import type { NotificationLog } from "../policy/news.ts";
import type { Problem } from "../policy/problem.ts";
import { computeHash } from "../util/hash.ts";
import { DAY, HOUR } from "../util/time.ts";
import { BURST_CODEC, CHECK_CODEC, type Codec, DIGEST_CODEC, RESOURCE_CODEC } from "./codecs.ts";
import { type GroupResource, loadGroups, loadGroupsByKey, saveGroupResources, saveGroups } from "./groups.ts";
import type { Reader, Sql } from "./sql.ts";
import { StateRepository } from "./state.ts";

const getDigestKey = (recipient: string): string => `digests:${computeHash([recipient])}`;

export class NotificationLogRepository {
  readonly states: StateRepository;
  readonly #sql: Reader;
  readonly #now: number;
  readonly #groups = new Map<string, Group>();
  readonly #latestGroupIds = new Map<string, string>();
  readonly #changedGroups = new Map<string, Group>();
  readonly #changedResources = new Map<string, GroupResource>();

  constructor(sql: Reader, now: number) {
    this.states = new StateRepository(sql);
    this.#sql = sql;
    this.#now = now;
  }

  /** Loads what `getEntries` needs for each of `problems`. */
  async loadProblems(problems: Problem[]): Promise<void> {
    if (problems.length === 0) return;
    const [groups] = await Promise.all([
      loadGroupsByKey(this.#sql, [...new Set(problems.map(({ groupKey }) => groupKey))]),
      this.states.load(
        problems.flatMap(({ resourceKey, checkKey, burstKey }) => [resourceKey, checkKey, burstKey ?? []].flat()),
      ),
    ]);
    for (const group of groups.sort((a, b) => a.lastAt - b.lastAt)) this.#cacheGroup(group);
  }

  /** Loads entries for `getGroup`, `getDigests`, `getCheck` and `getBurst`. */
  async loadEntries({
    groupIds = [],
    recipients = [],
    keys = [],
  }: Partial<Record<"groupIds" | "recipients" | "keys", string[]>>): Promise<void> {
    const missing = [...new Set(groupIds)].filter((id) => !this.#groups.has(id));
    const [groups] = await Promise.all([
      missing.length > 0 ? loadGroups(this.#sql, missing) : [],
      this.states.load([...keys, ...recipients.map(getDigestKey)]),
    ]);
    for (const group of groups) this.#groups.set(group.id, group);
  }

  /** A group that has had no mail for `remember` is absent. */
  getEntries({ groupKey, resourceKey, checkKey, burstKey }: Problem, remember: number): NotificationLog {
    const latest = this.getGroup(this.#latestGroupIds.get(groupKey) ?? "");
    const group = latest && this.#now - latest.lastAt < remember ? latest : undefined;
    return {
      group,
      resource: group && this.#getDecoded(RESOURCE_CODEC, resourceKey),
      check: this.getCheck(checkKey),
      burst: burstKey ? this.getBurst(burstKey) : undefined,
    };
  }

  setEntries(problem: Problem, { group, resource, check, burst }: Decision["next"], remember: number): void {
    const { resourceKey, checkKey, burstKey, state } = problem;
    // Rounded up, so that most mails change neither an entry's expiry index nor a check's row.
    const expiresAt = (Math.floor((this.#now + remember) / HOUR) + 1) * HOUR;
    // With a `remember` under a day, a problem can return under the same id. Its history then continues.
    const earlier = group.count === 1 ? this.getGroup(group.id) : undefined;
    this.setGroup(earlier ? { ...group, count: earlier.count + 1, firstAt: earlier.firstAt } : group);
    this.states.setState(resourceKey, RESOURCE_CODEC.encode(resource), expiresAt);
    // Held mail can wait for a day, and its digest needs the state of its check.
    this.states.setState(checkKey, CHECK_CODEC.encode(check), expiresAt + (remember < DAY ? DAY : 0));
    if (burst && burstKey) this.setBurst(burstKey, burst);
    const row = {
      groupId: group.id,
      checkKey,
      burstKey: isFailure(state) ? burstKey : null,
      name: problem.resource,
      state,
      lastAt: this.#now,
    };
    this.#changedResources.set(group.id + checkKey, row);
  }

  getGroup(id: string): Group | undefined {
    return this.#groups.get(id);
  }

  setGroup(group: Group): void {
    this.#cacheGroup(group);
    this.#changedGroups.set(group.id, group);
  }

  getCheck(key: string): CheckLog | undefined {
    return this.#getDecoded(CHECK_CODEC, key);
  }

  /** Keeps the expiry time of the loaded entry. */
  setCheck(key: string, check: CheckLog): void {
    this.states.setState(key, CHECK_CODEC.encode(check));
  }

  getBurst(key: string): BurstLog | undefined {
    return this.#getDecoded(BURST_CODEC, key);
  }

  setBurst(key: string, burst: BurstLog): void {
    this.states.setState(key, BURST_CODEC.encode(burst), this.#now + BURST_TTL_MS);
  }

  getDigests(recipient: string): DigestLog | undefined {
    return this.#getDecoded(DIGEST_CODEC, getDigestKey(recipient));
  }

  setDigests(recipient: string, digests: DigestLog, ttlMs: number): void {
    this.states.setState(getDigestKey(recipient), DIGEST_CODEC.encode(digests), this.#now + ttlMs);
  }

  save(sql: Sql): void {
    this.states.save(sql);
    saveGroups(sql, this.#changedGroups.values());
    saveGroupResources(sql, this.#changedResources.values());
  }

  #cacheGroup(group: Group): void {
    this.#groups.set(group.id, group);
    this.#latestGroupIds.set(group.key, group.id);
  }

  #getDecoded<Value, Stored>(codec: Codec<Value, Stored>, key: string): Value | undefined {
    const stored = this.states.getState<Stored>(key, this.#now);
    return stored === undefined ? undefined : codec.decode(stored);
  }
}
