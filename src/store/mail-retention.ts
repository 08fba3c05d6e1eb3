// Deletes sent mail after `keep`, and its records after `keep_index`. Only `discardBulks` touches unsent mail.
import { deleteBodies } from "./bodies.ts";
import type { Sql } from "./sql.ts";

const MAX_PAGE_BULKS = 200;
const MAX_PAGE_MAILS = 5000;
/** Everything of bulk.about that came from a mail's text. Only how a bulk of one was sent stays. */
const CLEAR_METADATA = `about = CASE WHEN about LIKE '%"wrapped":true}' THEN '{"wrapped":true}' ELSE '{}' END`;

function selectPage(bulks: { id: number; count: number }[]): number[] {
  const ids: number[] = [];
  let mailCount = 0;
  for (const { id, count } of bulks) {
    if (mailCount < MAX_PAGE_MAILS) ids.push(id);
    mailCount += count;
  }
  return ids;
}

/** Deletes the bytes and the extracted text of the mails of these bulks. */
async function deleteBulkBodies(sql: Sql, ids: number[]): Promise<void> {
  await deleteBodies(sql, "bulk", ids);
  sql.run(`UPDATE bulk SET kept = 0, ${CLEAR_METADATA} WHERE id IN (?)`, ids);
}

/** Deletes the bytes of one page of the mail sent before `cutoff`. Returns true if more may remain. */
export async function deleteSentBodies(sql: Sql, cutoff: number): Promise<boolean> {
  // A mail whose doc waits to be linked is still needed.
  const bulks = await sql.all<{ id: number; count: number }>(
    `SELECT id, count FROM bulk WHERE sent_at IS NOT NULL AND kept = 1 AND sent_at <= ? AND due_at IS NULL
      AND NOT EXISTS (SELECT 1 FROM mail m JOIN doc d ON d.id = m.doc WHERE m.bulk = bulk.id AND d.pending_mail IS NOT NULL)
      ORDER BY sent_at LIMIT ${MAX_PAGE_BULKS}`,
    cutoff,
  );
  if (bulks.length > 0) await deleteBulkBodies(sql, selectPage(bulks));
  return bulks.length > 0;
}

/** Deletes those of the bulks and groups that have no mail left. */
async function deleteEmptied(sql: Sql, mails: { bulk: number; group_id: string }[], bulkIds: number[]): Promise<void> {
  const emptyBulks = await sql.all<{ id: number }>(
    "DELETE FROM bulk WHERE id IN (?) AND NOT EXISTS (SELECT 1 FROM mail WHERE mail.bulk = bulk.id) RETURNING id",
    bulkIds,
  );
  sql.run(
    "DELETE FROM bulk WHERE merged_into IN (?)",
    emptyBulks.map(({ id }) => id),
  );
  const groupIds = [...new Set(mails.map(({ group_id }) => group_id))];
  sql.run(
    "DELETE FROM problem WHERE id IN (?) AND NOT EXISTS (SELECT 1 FROM mail WHERE mail.group_id = problem.id)",
    groupIds,
  );
  sql.run(
    `DELETE FROM problem_resource WHERE group_id IN (?) AND NOT EXISTS
      (SELECT 1 FROM (SELECT received_at FROM mail WHERE mail.group_id = problem_resource.group_id ORDER BY id LIMIT 1) oldest
        WHERE oldest.received_at <= problem_resource.last_at)`,
    groupIds,
  );
}

async function deleteBulkRecords(sql: Sql, ids: number[]): Promise<void> {
  await deleteEmptied(sql, await sql.all("DELETE FROM mail WHERE bulk IN (?) RETURNING bulk, group_id", ids), ids);
}

/**
 * Deletes the records of one page of the bulks sent before `cutoff`. Returns true if more may remain.
 * Most go with their docs, but a doc never expires while a sender repeats it under one Message-ID.
 */
export async function deleteOldBulks(sql: Sql, cutoff: number): Promise<boolean> {
  const query = `SELECT id, count FROM bulk WHERE kept = 0 AND sent_at <= ? ORDER BY sent_at LIMIT ${MAX_PAGE_BULKS}`;
  const ids = selectPage(await sql.all(query, cutoff));
  if (ids.length === 0) return false;
  await deleteBulkRecords(sql, ids);
  return true;
}

/** Deletes the mails of these docs, and what their bulks and groups have copied from them. */
export async function deleteDocMails(sql: Sql, docIds: string[]): Promise<void> {
  await deleteBodies(sql, "doc", docIds);
  const mails = await sql.all<{ bulk: number; group_id: string; received_at: number }>(
    "DELETE FROM mail WHERE doc IN (?) RETURNING bulk, group_id, received_at",
    docIds,
  );
  if (mails.length === 0) return;
  const bulkIds = [...new Set(mails.map(({ bulk }) => bulk))];
  const groupIds = [...new Set(mails.map(({ group_id }) => group_id))];
  sql.run(`UPDATE bulk SET ${CLEAR_METADATA} WHERE id IN (?)`, bulkIds);
  sql.run("UPDATE problem SET thread_message_id = '' WHERE id IN (?) AND thread_message_id IN (?)", groupIds, docIds);
  sql.run(
    `DELETE FROM problem_resource WHERE group_id IN (?) AND last_at IN (?) AND name <> '' AND NOT EXISTS
      (SELECT 1 FROM mail WHERE mail.group_id = problem_resource.group_id AND mail.received_at = problem_resource.last_at)`,
    groupIds,
    mails.map(({ received_at }) => received_at),
  );
  await deleteEmptied(sql, mails, bulkIds);
}

/** Deletes unsent bulks with their mails, at the operator's request. Their docs must have been linked. */
export async function discardBulks(sql: Sql, ids: number[]): Promise<void> {
  await deleteBodies(sql, "bulk", ids);
  await deleteBulkRecords(sql, ids);
}
