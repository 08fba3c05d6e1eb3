// Adds a batch of messages to the thread index within one transaction: each gets its variant, copies join one thread,
// and every link that the batch can improve is improved.
import type { StoreCounters } from "../../store/counters.ts";
import type { Sql } from "../../store/sql.ts";
import { loadTexts } from "../../store/texts.ts";
import { loadAliases, mergeThread, reconcileThreads } from "../../store/threads.ts";
import {
  deleteUnusedVariants,
  loadVariantsById,
  loadVariantsByKey,
  saveVariants,
  type Variant,
} from "../../store/variants.ts";
import { areTextsCopies, matchCopies } from "../../threading/copies.ts";
import type { Features } from "../../threading/features.ts";
import { DisjointSet } from "../../threading/forest.ts";
import { listIndexKeys } from "../../threading/index-keys.ts";
import { createPlaceholder, getComparableText, type Message } from "../../threading/message.ts";
import { isBetterLink, type Link, MIN_SCORES, scoreQuotation } from "../../threading/parent.ts";
import { ComparableText } from "../../threading/typos.ts";
import { type KeyedVariant, PostingIndex } from "./postings.ts";

type VariantPair = [Variant & { features: Features }, Variant & { features: Features }];

export class Linker {
  readonly #sql: Sql;
  readonly #counters: StoreCounters;
  readonly #postings: PostingIndex;
  readonly #variantsById = new Map<number, Variant>();
  readonly #variantsByKey = new Map<string, Variant>();
  readonly #texts = new Map<number, string>();
  readonly #threads = new DisjointSet();
  readonly #changed = new Set<Variant>();
  /** The keys of variants that have lost a child or a doc, and may now be unused. */
  readonly #releasedKeys: string[] = [];

  constructor(sql: Sql, counters: StoreCounters) {
    this.#sql = sql;
    this.#counters = counters;
    this.#postings = new PostingIndex(sql);
  }

  async add(messages: Message[]): Promise<void> {
    for (let round = messages; round.length > 0;) {
      const added = await this.#createVariants(round);
      const entries = added.map((message) => ({
        id: this.getVariant(message).id,
        keys: listIndexKeys(message.features, message.content.references.at(-1)),
      }));
      await this.#postings.add(entries);
      await this.#compareCandidates(entries);
      round = added.flatMap((message) => this.#linkToPlaceholder(message) ?? []);
    }
  }

  getVariant({ variantKey }: Message): Variant {
    return this.#variantsByKey.get(variantKey) as Variant;
  }

  mergeThreads(one: string, other: string): void {
    this.#threads.union(one, other);
  }

  /** Call it after the docs are saved, with the threads and variants that they had before. */
  async save(previousThreads: string[], previousVariantIds: number[]): Promise<void> {
    const sql = this.#sql;
    saveVariants(sql, [...this.#changed]);
    this.#postings.save();
    const merged = this.#threads.listMerged();
    for (const thread of merged) mergeThread(sql, thread, this.#threads.find(thread));
    const previousKeys = (await loadVariantsById(sql, previousVariantIds)).map(({ key }) => key);
    const emptied = await deleteUnusedVariants(sql, [...this.#releasedKeys, ...previousKeys]);
    const changed = [...merged, ...previousThreads, ...Array.from(this.#changed, ({ thread }) => thread)];
    await reconcileThreads(sql, [...emptied, ...merged, ...changed.map((thread) => this.#threads.find(thread))]);
  }

  #cache(variants: Variant[]): void {
    for (const variant of variants) {
      this.#variantsById.set(variant.id, variant);
      this.#variantsByKey.set(variant.key, variant);
    }
  }

  /** Returns the messages that the index did not have. */
  async #createVariants(messages: Message[]): Promise<Message[]> {
    const uncachedKeys = messages.map(({ variantKey }) => variantKey).filter((key) => !this.#variantsByKey.has(key));
    const [variants, aliases] = await Promise.all([
      loadVariantsByKey(this.#sql, uncachedKeys),
      loadAliases(
        this.#sql,
        messages.map(({ features }) => features.signature),
      ),
    ]);
    this.#cache(variants);
    return messages.filter((message) => {
      const { variantKey: key, features } = message;
      if (!this.#variantsByKey.has(key)) {
        const thread = aliases.get(features.signature) ?? features.signature;
        this.#cache([{ id: this.#counters.nextId++, key, thread, link: null, score: 0, features: null }]);
      }
      const variant = this.getVariant(message);
      if (variant.features) return false;
      this.#changed.add(Object.assign(variant, { features }));
      if (features.format !== "placeholder") this.#texts.set(variant.id, getComparableText(message));
      return true;
    });
  }

  async #compareCandidates(entries: KeyedVariant[]): Promise<void> {
    const candidates = entries.map((entry) => ({ id: entry.id, ...this.#postings.findCandidates(entry) }));
    const ids = new Set(
      candidates.flatMap(({ parents, children, copies }) => [...parents.keys(), ...children.keys(), ...copies]),
    );
    this.#cache(await loadVariantsById(this.#sql, [...ids.values().filter((id) => !this.#variantsById.has(id))]));
    const batchIds = new Set(entries.map(({ id }) => id));
    const pairs: VariantPair[] = [];
    for (const { id, parents, children, copies } of candidates) {
      const variant = this.#variantsById.get(id) as Variant;
      for (const [other, isById] of parents) this.#scoreLink(variant, this.#variantsById.get(other), isById);
      for (const [other, isById] of children) {
        // A child in this batch has already found this parent, unless the parent's key was full.
        const isFound = batchIds.has(other) && this.#postings.isComplete(id);
        if (!isFound) this.#scoreLink(this.#variantsById.get(other), variant, isById);
      }
      for (const other of copies) {
        const copy = this.#variantsById.get(other);
        if (!variant.features || !copy?.features || this.#isSameThread(variant, copy)) continue;
        const match = matchCopies(variant.features, copy.features);
        if (match === "copies") this.#threads.union(variant.thread, copy.thread);
        else if (match === "compare-texts") pairs.push([variant, copy] as VariantPair);
      }
    }
    await this.#compareTexts(pairs);
  }

  #isSameThread(one: Variant, other: Variant): boolean {
    return this.#threads.find(one.thread) === this.#threads.find(other.thread);
  }

  async #compareTexts(pairs: VariantPair[]): Promise<void> {
    const missingIds = [...new Set(pairs.map(([, copy]) => copy.id))].filter((id) => !this.#texts.has(id));
    if (missingIds.length > 0)
      for (const { id, text } of await loadTexts(this.#sql, missingIds)) this.#texts.set(id, text);
    const prepared = new Map<number, ComparableText>();
    const prepareText = ({ id }: Variant) => {
      const text = this.#texts.get(id);
      return text ? prepared.getOrInsertComputed(id, () => new ComparableText(text)) : undefined;
    };
    for (const [one, other] of pairs) {
      if (this.#isSameThread(one, other)) continue;
      const [textA, textB] = [prepareText(one), prepareText(other)];
      if (textA && textB && areTextsCopies(one.features, textA, other.features, textB))
        this.#threads.union(one.thread, other.thread);
    }
  }

  #scoreLink(child: Variant | undefined, parent: Variant | undefined, isById: boolean): void {
    if (!child?.features || !parent?.features || (!isById && child.score >= MIN_SCORES["message-id"])) return;
    const score = (isById ? MIN_SCORES["message-id"] : 0) + scoreQuotation(child.features, parent.features);
    if (score > 0) this.#improveLink(child, { score, link: parent.key });
  }

  #improveLink(child: Variant, link: Link): void {
    if (!isBetterLink(link, child)) return;
    if (child.link !== null) this.#releasedKeys.push(child.link);
    this.#changed.add(Object.assign(child, link));
  }

  /** Returns the placeholder if `message` has no better parent. */
  #linkToPlaceholder(message: Message): Message | undefined {
    const variant = this.getVariant(message);
    const score = MIN_SCORES[message.content.references.length > 0 ? "header-only" : "quotation-only"];
    const placeholder = variant.score <= score ? createPlaceholder(message) : undefined;
    if (placeholder) this.#improveLink(variant, { score, link: placeholder.variantKey });
    return placeholder?.variantKey === variant.link ? placeholder : undefined;
  }
}
