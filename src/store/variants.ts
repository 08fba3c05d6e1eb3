// A variant is one form of a message: the docs with the same features, or a placeholder. Links are found between
// variants, and a thread's parent follows from them. The table `clue` has the postings of their index keys.
import type { Features } from "../threading/features.ts";
import type { Role } from "../threading/index-keys.ts";
import type { Link } from "../threading/parent.ts";
import { decodeFeatures, encodeFeatures } from "./feature-codec.ts";
import { buildUpsertClause, type Parameter, type Reader, type Sql } from "./sql.ts";
import { deleteTexts } from "./texts.ts";

export interface Variant extends Link {
  id: number;
  key: string;
  thread: string;
  /** Null once its docs are pruned. It then only connects its children to its parent. */
  features: Features | null;
}

export type Posting = { key: number; role: Role; variant: number };
type VariantRow = Omit<Variant, "features"> & { features: string | null };

const COLUMNS = "id, signature AS key, thread, link, score, features";

async function selectVariants(sql: Reader, condition: string, values: Parameter): Promise<Variant[]> {
  const rows = await sql.all<VariantRow>(`SELECT ${COLUMNS} FROM variant WHERE ${condition}`, values);
  return rows.map((row) => ({ ...row, features: decodeFeatures(row.features) }));
}

export const loadVariantsById = (sql: Reader, ids: number[]): Promise<Variant[]> =>
  selectVariants(sql, "id IN (?)", ids);
export const loadVariantsByKey = (sql: Reader, keys: string[]): Promise<Variant[]> =>
  selectVariants(sql, "signature IN (?)", keys);
export const loadThreadVariants = (sql: Reader, threads: string[]): Promise<Variant[]> =>
  selectVariants(sql, "thread IN (?) ORDER BY signature", threads);

/** The variants below the id `position`, in descending order and with their features undecoded. */
export function loadVariantRows(sql: Reader, position: number, limit: number): Promise<VariantRow[]> {
  return sql.all(`SELECT ${COLUMNS} FROM variant WHERE id < ? ORDER BY id DESC LIMIT ?`, position, limit);
}

export function saveVariants(sql: Sql, variants: Variant[]): void {
  const rows = variants.map(({ id, key, thread, link, score, features }) => ({
    id,
    signature: key,
    thread,
    link,
    score,
    features: features && encodeFeatures(features),
  }));
  sql.insert("variant", rows, buildUpsertClause("id", ["thread", "link", "score", "features"]));
}

export function loadPostings(sql: Reader, keys: number[]): Promise<Posting[]> {
  return sql.all("SELECT key, role, variant FROM clue WHERE key IN (?)", keys);
}

export function savePostings(sql: Sql, postings: Posting[]): void {
  sql.insert("clue", postings);
}

/** Deletes everything that these variants store about their text. */
function clearVariants(sql: Sql, ids: number[]): void {
  if (ids.length === 0) return;
  sql.run("DELETE FROM clue WHERE variant IN (?)", ids);
  sql.run("UPDATE variant SET features = NULL WHERE id IN (?)", ids);
  deleteTexts(sql, ids);
}

/** Deletes those of the variants that have neither docs nor children, and then their parents likewise. Returns their threads. */
export async function deleteUnusedVariants(sql: Sql, keys: string[]): Promise<string[]> {
  const threads: string[] = [];
  for (let candidates = keys; candidates.length > 0;) {
    const deleted = await sql.all<Pick<Variant, "id" | "thread" | "link">>(
      `DELETE FROM variant WHERE signature IN (?) AND NOT EXISTS (SELECT 1 FROM doc WHERE doc.variant = variant.id)
        AND NOT EXISTS (SELECT 1 FROM variant child WHERE child.link = variant.signature) RETURNING id, thread, link`,
      candidates,
    );
    clearVariants(
      sql,
      deleted.map(({ id }) => id),
    );
    for (const { thread } of deleted) threads.push(thread);
    candidates = deleted.flatMap(({ link }) => link ?? []);
  }
  return threads;
}

/** Clears those of the variants that no doc has or quotes any more, and then their ancestors likewise. */
export async function clearOrphanedVariants(sql: Sql, ids: number[]): Promise<string[]> {
  const query = `SELECT id, signature AS key, link FROM variant
    WHERE features IS NOT NULL AND NOT EXISTS (SELECT 1 FROM doc WHERE doc.variant = variant.id)`;
  const unquoted =
    "NOT EXISTS (SELECT 1 FROM variant child WHERE child.link = variant.signature AND child.features IS NOT NULL)";
  const keys: string[] = [];
  let orphans = await sql.all<Pick<Variant, "id" | "key" | "link">>(`${query} AND id IN (?)`, ids);
  while (orphans.length > 0) {
    clearVariants(
      sql,
      orphans.map(({ id }) => id),
    );
    for (const { key } of orphans) keys.push(key);
    orphans = await sql.all(
      `${query} AND ${unquoted} AND signature IN (?)`,
      orphans.flatMap(({ link }) => link ?? []),
    );
  }
  return keys;
}
