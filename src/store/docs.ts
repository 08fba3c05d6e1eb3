import { type Doc, findSameSending, listCandidateIds } from "../threading/doc.ts";
import { buildUpsertClause, type Reader, type Sql } from "./sql.ts";

/** Assigns ids to the docs of one transaction. */
export class DocRegistry {
  readonly #docs: Map<string, Doc>;
  readonly #changed = new Set<Doc>();

  private constructor(docs: Doc[]) {
    this.#docs = new Map(docs.map((doc) => [doc.id, doc]));
  }

  static async load(sql: Reader, drafts: Doc[]): Promise<DocRegistry> {
    return new DocRegistry(await loadDocs(sql, drafts.flatMap(listCandidateIds)));
  }

  find(draft: Doc): Doc | undefined {
    return findSameSending(
      draft,
      listCandidateIds(draft).flatMap((id) => this.#docs.get(id) ?? []),
    );
  }

  /** Returns the new or known doc of `draft`, and marks it to be saved. */
  registerDoc(draft: Doc): Doc {
    const doc = this.find(draft) ?? {
      ...draft,
      id: listCandidateIds(draft).find((id) => !this.#docs.has(id)) as string,
    };
    const { sending, recipients, id_key, author, subject } = draft;
    if (doc.sending === null) Object.assign(doc, { sending, recipients, id_key, author, subject });
    doc.seen_at = draft.seen_at;
    doc.ingested ||= draft.ingested;
    this.#docs.set(doc.id, doc);
    this.#changed.add(doc);
    return doc;
  }

  save(sql: Sql): void {
    saveDocs(sql, [...this.#changed]);
  }
}

const UPSERT_CLAUSE = buildUpsertClause(
  "id",
  "sending thread variant pending_mail id_key deferred_key author recipients subject sent_at seen_at ingested".split(
    " ",
  ),
);

export function saveDocs(sql: Sql, docs: Doc[]): void {
  const unlinked = docs.filter((doc) => doc.variant === null);
  sql.insert(
    "canonical_thread",
    unlinked.map((doc) => ({ signature: doc.thread })),
    "DO NOTHING",
  );
  sql.insert(
    "doc",
    docs.map((doc) => ({ ...doc })),
    UPSERT_CLAUSE,
  );
}

export function loadDocs(sql: Reader, ids: string[]): Promise<Doc[]> {
  return sql.all("SELECT * FROM doc WHERE id IN (?)", ids);
}

export function loadThreadDocs(sql: Reader, threads: string[]): Promise<Doc[]> {
  return sql.all("SELECT * FROM doc WHERE thread IN (?) ORDER BY id", threads);
}

export function loadVariantDocs(sql: Reader, variantIds: number[]): Promise<Doc[]> {
  return sql.all("SELECT * FROM doc WHERE variant IN (?) ORDER BY id", variantIds);
}

/** The ids that sort next to `id`. */
export async function listAdjacentIds(sql: Reader, id: string): Promise<string[]> {
  const after = await sql.all<{ id: string }>("SELECT id FROM doc WHERE id >= ? ORDER BY id LIMIT 3000", id);
  const before = await sql.all<{ id: string }>("SELECT id FROM doc WHERE id < ? ORDER BY id DESC LIMIT 3000", id);
  return [...after, ...before].map((doc) => doc.id);
}
