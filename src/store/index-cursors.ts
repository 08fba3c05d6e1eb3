// Positions of the index's background jobs.
import { buildUpsertClause, type Reader, type Sql } from "./sql.ts";

/** `upgrade`: variants below this id are in format 1. `search`: deferred mails up to this id have search terms. */
type CursorName = "upgrade" | "search";

export async function loadCursor(sql: Reader, name: CursorName): Promise<number> {
  return (
    (await sql.all<{ position: number }>("SELECT position FROM index_cursor WHERE name = ?", name))[0]?.position ?? 0
  );
}

export function saveCursor(sql: Sql, name: CursorName, position: number): void {
  sql.insert("index_cursor", [{ name, position }], buildUpsertClause("name", ["position"]));
}
