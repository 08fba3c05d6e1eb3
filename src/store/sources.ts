// The files from which each doc was ingested.
import type { Reader, Sql } from "./sql.ts";

export type Source = {
  /** Absolute. */
  path: string;
  /** The mail's number in an mbox, from 1, or 0 for a file that is one mail. */
  position: number;
  doc: string;
  /** Of the mail's bytes. */
  hash: string;
};

export const formatSource = ({ path, position }: Source): string => (position > 0 ? `${path}#${position}` : path);

export function saveSources(sql: Sql, sources: Source[]): void {
  const distinct = new Map(sources.map((source) => [`${source.position} ${source.path}\0${source.doc}`, source]));
  sql.insert("doc_source", [...distinct.values()], "(path, position, doc) DO UPDATE SET hash = excluded.hash");
}

/** By doc id. */
export async function loadSources(sql: Reader, docIds: string[]): Promise<Map<string, Source[]>> {
  const rows = await sql.all<Source>("SELECT * FROM doc_source WHERE doc IN (?) ORDER BY doc, path, position", docIds);
  return Map.groupBy(rows, ({ doc }) => doc);
}

/** The docs of a file, or of one `position` in it. */
export async function listSourceDocIds(sql: Reader, path: string, position?: number): Promise<string[]> {
  const query = "SELECT doc FROM doc_source WHERE path = ? AND position BETWEEN ? AND ? ORDER BY position, doc";
  const rows = await sql.all<{ doc: string }>(query, path, position ?? 0, position ?? Number.MAX_SAFE_INTEGER);
  return [...new Set(rows.map(({ doc }) => doc))];
}

export async function listSourcePaths(sql: Reader, after: string): Promise<string[]> {
  const query = "SELECT DISTINCT path FROM doc_source WHERE path > ? ORDER BY path LIMIT 1000";
  return (await sql.all<{ path: string }>(query, after)).map(({ path }) => path);
}

export async function moveSources(sql: Sql, oldPath: string, newPath: string): Promise<void> {
  const rows = await sql.all<Source>("DELETE FROM doc_source WHERE path = ? RETURNING *", oldPath);
  saveSources(
    sql,
    rows.map((row) => ({ ...row, path: newPath })),
  );
}
