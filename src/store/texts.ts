// The text that the index keeps, and its search terms. Their id is a variant's, or for a deferred doc its stored mail's.
import type { Reader, Sql } from "./sql.ts";

export interface IndexedText {
  id: number;
  /** Null for ingested text, which stays until `prune`. */
  filteredAt: number | null;
  /** Empty if it is too long to compare, or belongs to a deferred doc. */
  text: string;
  /** Separated by spaces. */
  terms: string;
}

type TextRow = Omit<IndexedText, "terms">;

export function loadTexts(sql: Reader, ids: number[]): Promise<TextRow[]> {
  return sql.all(`SELECT variant AS id, filtered_at AS "filteredAt", text FROM wording WHERE variant IN (?)`, ids);
}

/** Replaces stored texts. One ingested copy makes a text permanent. */
export function saveTexts(sql: Sql, texts: IndexedText[]): void {
  const rows = texts.map(({ id, filteredAt, text }) => ({ variant: id, filtered_at: filteredAt, text }));
  const update =
    "text = excluded.text, filtered_at = CASE WHEN wording.filtered_at IS NOT NULL THEN excluded.filtered_at END";
  sql.insert("wording", rows, `(variant) DO UPDATE SET ${update}`);
  sql.run(
    "DELETE FROM search_text WHERE rowid IN (?)",
    texts.map(({ id }) => id),
  );
  // FTS5 writes a new segment whenever a rowid is smaller than the previous one.
  sql.insert(
    "search_text",
    texts.map(({ id, terms }) => ({ rowid: id, terms })).sort((a, b) => a.rowid - b.rowid),
  );
}

export function deleteTexts(sql: Sql, ids: number[]): void {
  sql.run("DELETE FROM wording WHERE variant IN (?)", ids);
  sql.run("DELETE FROM search_text WHERE rowid IN (?)", ids);
}

/** Deletes one page of the texts of mail filtered before `cutoff`. Returns true if more may remain. */
export async function deleteFilteredTexts(sql: Sql, cutoff: number): Promise<boolean> {
  const rows = await sql.all<{ id: number }>(
    "SELECT variant AS id FROM wording WHERE filtered_at <= ? LIMIT 200",
    cutoff,
  );
  if (rows.length > 0)
    deleteTexts(
      sql,
      rows.map(({ id }) => id),
    );
  return rows.length > 0;
}
