// Filtered docs that are not linked yet. A pending doc is linked by the next flush. A deferred doc replies to nothing,
// and becomes pending only when a linked message has its subject or Message-ID, whichever of the two arrives first.
import { MAX_SUBJECT_POSTINGS, ROLE } from "../threading/index-keys.ts";
import type { Reader, Sql } from "./sql.ts";

/** `doc.deferred_key` of a doc that was deferred and is now pending. Linking it resumes no further docs. */
export const RESUMED = 0;
/** `doc.pending_mail` of a resumed doc whose mail record is deleted. */
const NO_MAIL = 0;
const MAX_PAGE_DOCS = 500;

export interface PendingDoc {
  doc: string;
  /** The stored mail's id and size. */
  id: number;
  size: number;
  receivedAt: number;
  deferredKey: number | null;
  /** 1 for mail that is never held, such as people's. It is always linked. */
  isExempt: number;
}

export function loadPendingDocs(sql: Reader, limit: number): Promise<PendingDoc[]> {
  return sql.all(
    `SELECT d.id AS doc, d.pending_mail AS id, coalesce(m.size, 0) AS size, coalesce(m.received_at, d.seen_at) AS "receivedAt",
      d.deferred_key AS "deferredKey", (SELECT count(*) FROM bulk WHERE id = m.bulk AND kind = 'exempt') AS "isExempt"
      FROM doc d LEFT JOIN mail m ON m.id = d.pending_mail
      WHERE d.pending_mail IS NOT NULL ORDER BY d.pending_mail LIMIT ?`,
    limit,
  );
}

/** Defers one page of new docs, but for people's mail and docs that the index refers to. Returns the page's size. */
export async function deferUnreferencedDocs(sql: Sql): Promise<number> {
  const docs = await sql.all<{ mail: number; isExempt: number; isReferenced: number }>(
    `SELECT pending_mail AS mail,
      (SELECT count(*) FROM mail m JOIN bulk b ON b.id = m.bulk WHERE m.id = doc.pending_mail AND b.kind = 'exempt') AS "isExempt",
      CASE WHEN EXISTS (SELECT 1 FROM clue WHERE key = doc.id_key)
        OR EXISTS (SELECT 1 FROM thread_alias WHERE signature = doc.content)
        OR EXISTS (SELECT 1 FROM thread_alias WHERE signature = doc.thread)
        OR (EXISTS (SELECT 1 FROM clue WHERE key = doc.deferred_key)
          AND (SELECT count(*) FROM clue WHERE key = doc.deferred_key AND role = ${ROLE.parent}) < ${MAX_SUBJECT_POSTINGS})
        THEN 1 ELSE 0 END AS "isReferenced"
      FROM doc WHERE pending_mail IS NOT NULL AND deferred_key + 0 > 0 ORDER BY pending_mail LIMIT ${MAX_PAGE_DOCS}`,
  );
  const assignments = Map.groupBy(docs, ({ isExempt, isReferenced }) => {
    if (isExempt) return "deferred_key = NULL";
    return isReferenced ? `deferred_key = ${RESUMED}` : "pending_mail = NULL";
  });
  for (const [assignment, group] of assignments)
    sql.run(
      `UPDATE doc SET ${assignment} WHERE pending_mail IN (?)`,
      group.map(({ mail }) => mail),
    );
  return docs.length;
}

/** Makes the deferred docs with these Message-IDs pending, and the latest ones with each of these subjects. */
export async function resumeDeferredDocs(sql: Sql, idKeys: number[], subjectKeys: number[]): Promise<void> {
  const update = `UPDATE doc SET deferred_key = ${RESUMED},
    pending_mail = coalesce((SELECT max(id) FROM mail WHERE mail.doc = doc.id), ${NO_MAIL})`;
  sql.run(`${update} WHERE deferred_key > 0 AND id_key IN (?)`, idKeys);
  const found = await sql.all<{ key: number }>(
    "SELECT DISTINCT deferred_key AS key FROM doc WHERE deferred_key > 0 AND deferred_key IN (?)",
    subjectKeys,
  );
  const latest = `SELECT id FROM doc WHERE deferred_key > 0 AND deferred_key = ? ORDER BY seen_at DESC LIMIT ${MAX_SUBJECT_POSTINGS}`;
  for (const { key } of found) sql.run(`${update} WHERE id IN (${latest})`, key);
}

/** The stored mails of deferred docs after the mail id `position`, in order. */
export function loadDeferredMails(
  sql: Reader,
  position: number,
  limit: number,
): Promise<Omit<PendingDoc, "deferredKey" | "isExempt">[]> {
  return sql.all(
    `SELECT m.doc, m.id, m.size, m.received_at AS "receivedAt"
      FROM mail m CROSS JOIN doc d WHERE d.id = m.doc AND m.id > ? AND d.variant IS NULL ORDER BY m.id LIMIT ?`,
    position,
    limit,
  );
}
