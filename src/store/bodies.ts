// The bytes of stored mail. Mails with the same bytes, as one mail to many recipients has, share one body.
import type { Reader, Row, Sql } from "./sql.ts";

export interface MailReference {
  id: number;
  size: number;
}

// Both drivers copy a value more than once, so a body is stored in parts. Part N of body B has the id B * MAX_PART_COUNT + N.
const PART_BYTES = 1e6;
const MAX_PART_COUNT = 128;

/** mail.body_id once the mail's bytes are deleted. In rows from format 1 it is null, and the body has the mail's id. */
const NO_BODY = 0;
const BODY_ID = "coalesce(body_id, id)";

export const hasBody = ({ body_id }: { body_id: number | null }): boolean => body_id !== NO_BODY;

function listPartIds({ id, size }: MailReference): number[] {
  return Array.from({ length: Math.max(1, Math.ceil(size / PART_BYTES)) }, (_, part) => id * MAX_PART_COUNT + part);
}

export async function findBodyId(sql: Reader, hash: string): Promise<number | undefined> {
  return (await sql.all<{ body_id: number }>("SELECT body_id FROM mail WHERE body_hash = ? LIMIT 1", hash))[0]?.body_id;
}

export function insertBodies(sql: Sql, bodies: ReadonlyMap<number, Buffer>): void {
  const rows = [...bodies].flatMap(([id, raw]) =>
    listPartIds({ id, size: raw.length }).map(
      (partId, index): Row => ({ id: partId, bytes: raw.subarray(index * PART_BYTES, (index + 1) * PART_BYTES) }),
    ),
  );
  sql.insert("mail_body", rows);
}

/** The bytes of each mail, by its id. A mail whose bytes have been deleted is missing. */
export async function loadBodies(sql: Reader, mails: MailReference[]): Promise<Map<number, Buffer>> {
  const parts = await sql.all<{ id: number; part: number; bytes: Buffer }>(
    `SELECT m.id, b.id AS part, b.bytes FROM (SELECT id, ${BODY_ID} * ${MAX_PART_COUNT} AS first_part FROM mail WHERE id IN (?)) m
      JOIN mail_body b ON b.id >= m.first_part AND b.id < m.first_part + ${MAX_PART_COUNT} WHERE m.first_part > 0`,
    mails.map(({ id }) => id),
  );
  const bodies = new Map<number, Buffer>();
  for (const [id, rows] of Map.groupBy(
    parts.sort((a, b) => a.part - b.part),
    (part) => part.id,
  )) {
    bodies.set(id, rows.length === 1 ? (rows[0]?.bytes as Buffer) : Buffer.concat(rows.map((part) => part.bytes)));
  }
  return bodies;
}

/** Detaches the mails whose `column` is among `values` from their bodies, and deletes those that no other mail shares. */
export async function deleteBodies(sql: Sql, column: "bulk" | "doc", values: number[] | string[]): Promise<void> {
  const bodies = await sql.all<MailReference & { hash: string | null }>(
    `SELECT ${BODY_ID} AS id, size, body_hash AS hash FROM mail WHERE ${column} IN (?) AND ${BODY_ID} <> ${NO_BODY}`,
    values,
  );
  sql.run(`UPDATE mail SET body_id = ${NO_BODY}, body_hash = NULL, details = '{}' WHERE ${column} IN (?)`, values);
  const shared = await sql.all<{ id: number }>(
    "SELECT DISTINCT body_id AS id FROM mail WHERE body_hash IN (?)",
    bodies.flatMap(({ hash }) => hash ?? []),
  );
  const sharedIds = new Set(shared.map(({ id }) => id));
  sql.run("DELETE FROM mail_body WHERE id IN (?)", bodies.filter(({ id }) => !sharedIds.has(id)).flatMap(listPartIds));
}
