// The postings of the index keys that one transaction uses.
import type { Sql } from "../../store/sql.ts";
import { loadPostings, type Posting, savePostings } from "../../store/variants.ts";
import { getMaxPostings, type IndexKey, ROLE } from "../../threading/index-keys.ts";

export interface KeyedVariant {
  id: number;
  keys: IndexKey[];
}

/** The ids of the variants that share a key with one. A value is true if that key is a Message-ID. */
interface Candidates {
  parents: Map<number, boolean>;
  children: Map<number, boolean>;
  copies: Set<number>;
}

export class PostingIndex {
  readonly #sql: Sql;
  readonly #postings = new Map<number, Posting[]>();
  readonly #added: Posting[] = [];
  readonly #incompleteIds = new Set<number>();

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async add(variants: KeyedVariant[]): Promise<void> {
    const missingKeys: number[] = [];
    for (const { key } of variants.flatMap(({ keys }) => keys)) {
      if (this.#postings.has(key)) continue;
      this.#postings.set(key, []);
      missingKeys.push(key);
    }
    for (const posting of await loadPostings(this.#sql, missingKeys)) this.#postings.get(posting.key)?.push(posting);
    for (const { id, keys } of variants) for (const key of keys) this.#addPosting(id, key);
  }

  #addPosting(variant: number, indexKey: IndexKey): void {
    const { key, role } = indexKey;
    const postings = this.#postings.get(key) as Posting[];
    const sameRole = postings.filter((posting) => posting.role === role);
    if (sameRole.some((posting) => posting.variant === variant)) return;
    if (sameRole.length >= getMaxPostings(indexKey)) {
      this.#incompleteIds.add(variant);
      return;
    }
    postings.push({ key, role, variant });
    this.#added.push({ key, role, variant });
  }

  /** Whether the variant is stored under all of its keys. */
  isComplete(id: number): boolean {
    return !this.#incompleteIds.has(id);
  }

  findCandidates({ id, keys }: KeyedVariant): Candidates {
    const found: Candidates = { parents: new Map(), children: new Map(), copies: new Set() };
    for (const { key, type, role } of keys) {
      const relatives = role === ROLE.child ? found.parents : found.children;
      const findsCopies = role === ROLE.parent && (type === "id" || type === "text" || type === "typo");
      for (const posting of this.#postings.get(key) ?? []) {
        if (posting.variant === id) continue;
        if (posting.role !== role)
          relatives.set(posting.variant, type === "id" || relatives.get(posting.variant) === true);
        else if (findsCopies) found.copies.add(posting.variant);
      }
    }
    return found;
  }

  save(): void {
    savePostings(this.#sql, this.#added);
  }
}
