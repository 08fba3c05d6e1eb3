import { type Bulk, CLOCK_SLACK_MS } from "../policy/bulk.ts";
import type { SendCounts } from "../policy/ceiling.ts";
import { MINUTE } from "../util/time.ts";
import { decodeMetadata, encodeMetadata } from "./codecs.ts";
import { buildUpsertClause, type Parameter, type Reader, type Row, type Sql, type Value } from "./sql.ts";

const COLUMNS: Record<keyof Bulk, string> = {
  id: "id",
  kind: "kind",
  recipient: "recipient",
  destination: "destination",
  sender: "sender",
  origin: "origin",
  group: "group_id",
  openFor: "open_for",
  count: "count",
  bytes: "bytes",
  firstAt: "first_at",
  lastAt: "last_at",
  dueAt: "due_at",
  countedAt: "counted_at",
  sentAt: "sent_at",
  mergedInto: "merged_into",
  claim: "claim",
  attempts: "attempts",
  error: "error",
  metadata: "about",
};
const FIELDS = Object.entries(COLUMNS) as [keyof Bulk, string][];
const SELECT = `SELECT ${FIELDS.map(([field, column]) => `${column} AS "${field}"`).join(", ")} FROM bulk WHERE`;
const UPSERT = buildUpsertClause("id", Object.values(COLUMNS).slice(1));

async function selectBulks(sql: Reader, condition: string, ...parameters: Parameter[]): Promise<Bulk[]> {
  const rows = await sql.all<Omit<Bulk, "metadata"> & { metadata: string }>(`${SELECT} ${condition}`, ...parameters);
  return rows.map((row) => ({ ...row, metadata: decodeMetadata(row.metadata, row.recipient) }));
}

function encodeBulk(bulk: Bulk): Row {
  const row: Row = {};
  for (const [field, column] of FIELDS)
    row[column] = field === "metadata" ? encodeMetadata(bulk.metadata) : (bulk[field] as Value);
  return row;
}

export const loadBulks = (sql: Reader, ids: number[]): Promise<Bulk[]> => selectBulks(sql, "id IN (?)", ids);

export const loadOpenBulks = (sql: Reader, keys: string[]): Promise<Bulk[]> =>
  selectBulks(sql, "open_for IN (?)", keys);

export const loadUnsentBulks = (sql: Reader): Promise<Bulk[]> => selectBulks(sql, "due_at IS NOT NULL ORDER BY due_at");

/** The unsent bulks that carry mail of a group. */
export function loadUnsentGroupBulks(sql: Reader, group: string): Promise<Bulk[]> {
  const hasGroupMail = "EXISTS (SELECT 1 FROM mail WHERE mail.bulk = bulk.id AND mail.group_id = ?)";
  return selectBulks(
    sql,
    `due_at IS NOT NULL AND (group_id = ? OR (kind NOT IN ('first', 'exempt', 'repeats') AND ${hasGroupMail}))`,
    group,
    group,
  );
}

export function saveBulks(sql: Sql, bulks: Iterable<Bulk>): void {
  sql.insert("bulk", Array.from(bulks, encodeBulk), UPSERT);
}

/** Moves the mails of the bulks `ids` into another. Their rows stay, so that a number that was printed still resolves. */
export function mergeBulks(sql: Sql, ids: number[], targetId: number): void {
  sql.run("UPDATE mail SET bulk = ? WHERE bulk IN (?)", targetId, ids);
  sql.run("UPDATE bulk SET merged_into = ? WHERE merged_into IN (?)", targetId, ids);
}

export async function getEarliestDueTime(sql: Reader): Promise<number | undefined> {
  const query = "SELECT due_at FROM bulk WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1";
  return (await sql.all<{ due_at: number }>(query))[0]?.due_at;
}

/** What each of `recipients` got in the minute before `now`. */
export async function loadSendCounts(sql: Reader, recipients: string[], now: number): Promise<Map<string, SendCounts>> {
  const rows = await sql.all<{ recipient: string; origin: string; mails: number }>(
    `SELECT recipient, origin, count(*) AS mails FROM bulk
      WHERE recipient IN (?) AND counted_at > ? AND counted_at < ? GROUP BY recipient, origin`,
    recipients,
    now - MINUTE,
    now + CLOCK_SLACK_MS,
  );
  const counts = new Map(recipients.map((recipient): [string, SendCounts] => [recipient, new Map()]));
  for (const { recipient, origin, mails } of rows) counts.get(recipient)?.set(origin, mails);
  return counts;
}

export async function loadHeldBytes(sql: Reader): Promise<Map<string, number>> {
  const query = "SELECT recipient, sum(bytes) AS bytes FROM bulk WHERE due_at IS NOT NULL GROUP BY recipient";
  const rows = await sql.all<{ recipient: string; bytes: number }>(query);
  return new Map(rows.map(({ recipient, bytes }) => [recipient, bytes]));
}

export async function getUnsentTotals(sql: Reader): Promise<{ mails: number; oldest: number | null }> {
  const query = "SELECT coalesce(sum(count), 0) AS mails, min(first_at) AS oldest FROM bulk WHERE due_at IS NOT NULL";
  const [totals] = await sql.all<{ mails: number; oldest: number | null }>(query);
  return totals ?? { mails: 0, oldest: null };
}

/** Whether the bytes of the bulk's mails are still stored. */
export async function isBulkKept(sql: Reader, id: number): Promise<boolean> {
  return (await sql.all("SELECT 1 FROM bulk WHERE id = ? AND kept = 1", id)).length > 0;
}
