import type { Reader, Sql } from "./sql.ts";

/** The store's running totals, so that nothing has to be counted for each mail. */
export interface StoreCounters {
  nextId: number;
  heldBytes: number;
  flushedAt: number | null;
  mailsIn: number;
  mailsOut: number;
}

export async function loadCounters(sql: Reader): Promise<StoreCounters> {
  const [counters] = await sql.all<StoreCounters>(
    `SELECT next_id AS "nextId", held_bytes AS "heldBytes", flushed_at AS "flushedAt", mails_in AS "mailsIn",
      mails_out AS "mailsOut" FROM tally`,
  );
  if (!counters) throw new Error("the store is corrupt: the table tally has no row");
  return counters;
}

export function saveCounters(sql: Sql, { nextId, heldBytes, flushedAt, mailsIn, mailsOut }: StoreCounters): void {
  const query = "UPDATE tally SET next_id = ?, held_bytes = ?, flushed_at = ?, mails_in = ?, mails_out = ?";
  sql.run(query, nextId, heldBytes, flushedAt, mailsIn, mailsOut);
}
