// Deletes docs by age or by id. A doc with unsent mail is never deleted.
import type { Doc } from "../threading/doc.ts";
import { ROLE } from "../threading/index-keys.ts";
import { deleteDocMails } from "./mail-retention.ts";
import type { Reader, Sql } from "./sql.ts";
import { deleteTexts } from "./texts.ts";
import { reconcileThreads } from "./threads.ts";
import { clearOrphanedVariants, deleteUnusedVariants } from "./variants.ts";

const DOC_BULKS_QUERY = "SELECT 1 FROM mail m JOIN bulk b ON b.id = m.bulk WHERE m.doc = doc.id";
const UNSENT_BULKS_QUERY = `${DOC_BULKS_QUERY} AND b.due_at IS NOT NULL`;

/** The docs that may be deleted for their age. `flush` keeps ingested ones, and those whose digest can still be sent again. */
const DELETABLE_CONDITIONS = {
  flush: `ingested = 0 AND NOT EXISTS (${DOC_BULKS_QUERY} AND b.kept = 1)`,
  prune: `ingested IN (0, 1) AND NOT EXISTS (${UNSENT_BULKS_QUERY})`,
};
export type RetentionMode = keyof typeof DELETABLE_CONDITIONS;

/** One page of the deletable docs last seen before `cutoff`. */
export function loadOldDocs(sql: Reader, mode: RetentionMode, cutoff: number): Promise<Doc[]> {
  return sql.all(`SELECT * FROM doc WHERE seen_at <= ? AND ${DELETABLE_CONDITIONS[mode]} LIMIT 500`, cutoff);
}

export async function countUnsentDocs(sql: Reader, cutoff: number): Promise<number> {
  const [row] = await sql.all<{ docs: number }>(
    `SELECT count(DISTINCT m.doc) AS docs FROM bulk b JOIN mail m ON m.bulk = b.id JOIN doc d ON d.id = m.doc
      WHERE b.due_at IS NOT NULL AND d.seen_at <= ?`,
    cutoff,
  );
  return row?.docs ?? 0;
}

export async function hasUnsentMail(sql: Reader, doc: string): Promise<boolean> {
  return (await sql.all(`SELECT 1 FROM doc WHERE id = ? AND EXISTS (${UNSENT_BULKS_QUERY})`, doc)).length > 0;
}

/** Deletes docs with their stored mail. A thread that has children stays, as a placeholder. */
export async function deleteDocs(sql: Sql, docs: Doc[]): Promise<void> {
  const ids = docs.map(({ id }) => id);
  const mails = await sql.all<{ id: number }>("SELECT id FROM mail WHERE doc IN (?)", ids);
  deleteTexts(
    sql,
    mails.map(({ id }) => id),
  );
  await deleteDocMails(sql, ids);
  sql.run("DELETE FROM doc WHERE id IN (?)", ids);
  sql.run("DELETE FROM doc_source WHERE doc IN (?)", ids);
  sql.run(
    `DELETE FROM thread_alias WHERE signature IN (?)
      AND NOT EXISTS (SELECT 1 FROM doc WHERE doc.thread = thread_alias.thread AND doc.content = thread_alias.signature)`,
    docs.map(({ content }) => content),
  );
  // Format 1 stored copies with different Message-IDs under one variant.
  for (const { id_key, variant } of docs) {
    if (id_key === null || variant === null) continue;
    const isShared = "EXISTS (SELECT 1 FROM doc WHERE doc.variant = clue.variant AND doc.id_key = clue.key)";
    sql.run(
      `DELETE FROM clue WHERE key = ? AND role = ${ROLE.parent} AND variant = ? AND NOT ${isShared}`,
      id_key,
      variant,
    );
  }
  const clearedKeys = await clearOrphanedVariants(
    sql,
    docs.flatMap(({ variant }) => variant ?? []),
  );
  const threads = await deleteUnusedVariants(sql, clearedKeys);
  await reconcileThreads(sql, [...threads, ...docs.map(({ thread }) => thread)]);
}
