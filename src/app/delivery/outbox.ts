import { addMails, type Bulk, type BulkOptions, createBulk, createMetadata } from "../../policy/bulk.ts";
import { OVERFLOW } from "../../policy/ceiling.ts";
import { getMuteKeyPrefix, type Mute } from "../../policy/mute.ts";
import { loadBulks, loadOpenBulks, mergeBulks, saveBulks } from "../../store/bulks.ts";
import { loadCounters, type StoreCounters, saveCounters } from "../../store/counters.ts";
import type { Claim, Reader, Transaction } from "../../store/sql.ts";
import { computeHash } from "../../util/hash.ts";

/** Bulks that this process has claimed. Those of one recipient are sent in this order. */
export interface ClaimedBulks {
  bulks: Bulk[];
  claim: Claim;
  ignoreCeiling?: boolean;
}

/** A claim ends with its database connection, and another process has taken the bulk since. */
export class ClaimLostError extends Error {}

/** The stored row of a claimed bulk. Every write under a claim starts from it, never from the copy in memory. */
export async function reloadClaimedBulk(sql: Reader, { id, claim }: Bulk): Promise<Bulk> {
  const [stored] = await loadBulks(sql, [id]);
  if (!stored || stored.claim !== claim) throw new ClaimLostError(`bulk ${id} was taken over by another process`);
  return stored;
}

/** The bulks that one transaction reads and changes, written back together. */
export class Outbox {
  /** Set by `loadCounters`. */
  counters!: StoreCounters;
  readonly #sql: Transaction;
  readonly #now: number;
  readonly #bulks = new Map<number, Bulk>();
  readonly #openBulks = new Map<string, Bulk>();
  readonly #changedBulks = new Set<Bulk>();
  readonly #merges: { ids: number[]; targetId: number }[] = [];

  constructor(sql: Transaction, now: number) {
    this.#sql = sql;
    this.#now = now;
  }

  async loadCounters(): Promise<this> {
    this.counters = await loadCounters(this.#sql);
    return this;
  }

  get(id: number): Bulk | undefined {
    return this.#bulks.get(id);
  }

  /** Returns this transaction's own objects for bulks that were just read, since it may have changed them. */
  track(bulks: Bulk[]): Bulk[] {
    for (const bulk of bulks) if (!this.#bulks.has(bulk.id)) this.#bulks.set(bulk.id, bulk);
    return bulks.map(({ id }) => this.#bulks.get(id) as Bulk);
  }

  create(options: BulkOptions): Bulk {
    const bulk = createBulk(this.counters.nextId++, this.#now, options);
    this.#bulks.set(bulk.id, bulk);
    return this.markChanged(bulk);
  }

  markChanged(bulk: Bulk): Bulk {
    this.#changedBulks.add(bulk);
    return bulk;
  }

  /** The bulk that takes mail under `options.openFor`, created from `options` if there is none. */
  async open(options: BulkOptions & { openFor: string }): Promise<Bulk> {
    const { openFor } = options;
    const existing = this.#openBulks.get(openFor) ?? this.track(await loadOpenBulks(this.#sql, [openFor]))[0];
    const bulk = existing?.openFor === openFor ? existing : this.create(options);
    this.#openBulks.set(openFor, bulk);
    return this.markChanged(bulk);
  }

  openOverflow(recipient: string): Promise<Bulk> {
    return this.open({
      kind: "overflow",
      recipient,
      origin: OVERFLOW,
      group: OVERFLOW,
      openFor: computeHash([OVERFLOW, recipient]),
    });
  }

  openMuted(
    mute: Mute,
    { recipient, origin, group, metadata }: Pick<Bulk, "recipient" | "origin" | "group" | "metadata">,
  ): Promise<Bulk> {
    const openFor = getMuteKeyPrefix(mute.id) + computeHash([recipient]);
    return this.open({ kind: "muted", recipient, origin, group, metadata, openFor, dueAt: mute.endsAt });
  }

  /** Moves the mails of `sources` into `target`. */
  merge(sources: Bulk[], target: Bulk): void {
    if (sources.length === 0) return;
    for (const source of sources) {
      addMails(this.markChanged(target), source);
      const emptied = { count: 0, bytes: 0, openFor: null, dueAt: null, countedAt: null, claim: null, error: null };
      Object.assign(this.markChanged(source), emptied, {
        mergedInto: target.id,
        metadata: createMetadata(source.recipient),
      });
    }
    this.#merges.push({ ids: sources.map(({ id }) => id), targetId: target.id });
  }

  /** A claimed bulk takes no more mail, so that it is the same on every attempt. */
  async claim(bulks: Bulk[]): Promise<ClaimedBulks | undefined> {
    if (bulks.length === 0) return undefined;
    const claim = await this.#sql.claim();
    for (const bulk of bulks) {
      Object.assign(this.markChanged(bulk), { openFor: null, claim: claim.token, dueAt: this.#now });
      if (bulk.kind !== "exempt" && bulk.destination === null) bulk.countedAt = this.#now;
    }
    return { bulks, claim };
  }

  /** Call it after new mails are inserted, since a merge moves them too. */
  save(): void {
    saveBulks(this.#sql, this.#changedBulks);
    for (const { ids, targetId } of this.#merges) mergeBulks(this.#sql, ids, targetId);
    saveCounters(this.#sql, this.counters);
  }
}
