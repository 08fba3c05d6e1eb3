import type { BulkTotals } from "../policy/bulk.ts";
import { paginate } from "../util/paginate.ts";
import type { MailReference } from "./bodies.ts";
import { decodeDetails } from "./codecs.ts";
import type { Reader, Sql } from "./sql.ts";

/** One mail for one recipient. */
export interface StoredMail {
  id: number;
  bulk: number;
  doc: string;
  sender: string;
  queue_id: string | null;
  /** Equal when the mail server hands over the same mail again. */
  retry_key: string | null;
  group_id: string;
  reason: string;
  received_at: number;
  size: number;
  exact: string;
  host: string;
  /** See `decodeDetails`. */
  details: string;
  body_id: number | null;
  body_hash: string | null;
}

const MAX_PAGE_MAILS = 500;
const MAX_PAGE_BYTES = 1e6;

export function insertMails(sql: Sql, mails: StoredMail[]): void {
  sql.insert(
    "mail",
    mails.map((mail) => ({ ...mail })),
  );
}

/** Splits a list of mails into pages whose bodies fit in memory together. */
export function paginateMails<T extends MailReference>(mails: T[]): Generator<T[]> {
  return paginate(mails, ({ size }) => size, MAX_PAGE_BYTES);
}

/** The mails of a bulk in order of arrival, a page at a time. */
export async function* iterateBulkMails(sql: Reader, bulk: number): AsyncGenerator<StoredMail[]> {
  for (let after = 0; ;) {
    const query = `SELECT * FROM mail WHERE bulk = ? AND id > ? ORDER BY id LIMIT ${MAX_PAGE_MAILS}`;
    const mails = await sql.all<StoredMail>(query, bulk, after);
    yield* paginateMails(mails);
    if (mails.length < MAX_PAGE_MAILS) return;
    after = mails.at(-1)?.id ?? 0;
  }
}

export function loadMailsByQueueId(sql: Reader, queueIds: string[]): Promise<StoredMail[]> {
  return sql.all("SELECT * FROM mail WHERE queue_id IN (?) ORDER BY id", queueIds);
}

export function loadDocMails(sql: Reader, doc: string): Promise<StoredMail[]> {
  return sql.all("SELECT * FROM mail WHERE doc = ? ORDER BY id", doc);
}

/** The latest mails of a group, newest first. */
export function loadLatestGroupMails(sql: Reader, group: string, limit: number): Promise<StoredMail[]> {
  return sql.all("SELECT * FROM mail WHERE group_id = ? ORDER BY id DESC LIMIT ?", group, limit);
}

/** The latest mails of a bulk, newest first. */
export function loadLatestBulkMails(sql: Reader, bulk: number, limit: number): Promise<StoredMail[]> {
  return sql.all("SELECT * FROM mail WHERE bulk = ? ORDER BY id DESC LIMIT ?", bulk, limit);
}

/** Among the first mails of a doc, those that went, or are going, to this recipient alone. */
export function loadMailsSentAlone(sql: Reader, doc: string, recipient: string): Promise<MailReference[]> {
  return sql.all(
    `SELECT m.id, m.size FROM (SELECT id, size, bulk FROM mail WHERE doc = ? LIMIT 20) m JOIN bulk b ON b.id = m.bulk
      WHERE b.recipient = ? AND b.count = 1 AND b.open_for IS NULL`,
    doc,
    recipient,
  );
}

/** The totals of a bulk, counted from its mails. */
export async function getBulkTotals(sql: Reader, bulk: number): Promise<BulkTotals> {
  const [totals] = await sql.all<BulkTotals>(
    `SELECT CASE WHEN min(sender) = max(sender) THEN min(sender) ELSE '' END AS sender, count(*) AS count, sum(size) AS bytes,
      min(received_at) AS "firstAt", max(received_at) AS "lastAt" FROM mail WHERE bulk = ?`,
    bulk,
  );
  return totals as BulkTotals;
}

/** Moves all but the first `count` mails of a bulk into another. */
export function moveLaterMails(sql: Sql, bulk: number, count: number, targetId: number): void {
  const firstMoved = "SELECT id FROM mail WHERE bulk = ? ORDER BY id LIMIT 1 OFFSET ?";
  sql.run(`UPDATE mail SET bulk = ? WHERE bulk = ? AND id >= (${firstMoved})`, targetId, bulk, bulk, count);
}

export async function getLatestMailTime(sql: Reader): Promise<number | undefined> {
  return (await sql.all<{ received_at: number }>("SELECT received_at FROM mail ORDER BY id DESC LIMIT 1"))[0]
    ?.received_at;
}

export function countBulkMailsByGroup(sql: Reader, bulk: number): Promise<{ group: string; count: number }[]> {
  return sql.all(
    'SELECT group_id AS "group", count(*) AS count FROM mail WHERE bulk = ? GROUP BY group_id ORDER BY 2 DESC, 1',
    bulk,
  );
}

/** The senders and the host of each group's latest mail. */
export async function loadGroupSenders(
  sql: Reader,
  groupIds: string[],
): Promise<Map<string, { senders: string[]; host: string }>> {
  const mails = await sql.all<StoredMail>(
    "SELECT m.* FROM problem p JOIN mail m ON m.id = (SELECT max(id) FROM mail WHERE group_id = p.id) WHERE p.id IN (?)",
    groupIds,
  );
  return new Map(
    mails.map(({ group_id, sender, host, details }) => [
      group_id,
      { senders: [sender, decodeDetails(details).from], host },
    ]),
  );
}
