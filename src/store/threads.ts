import { findLinksToCut } from "../threading/forest.ts";
import { type Link, selectThreadLink } from "../threading/parent.ts";
import { buildUpsertClause, type Reader, type Sql } from "./sql.ts";

export interface Thread {
  signature: string;
  parent: string | null;
}

const COLUMNS = "t.signature, t.parent_signature AS parent";

/** These threads and their ancestors. */
export function loadAncestors(sql: Reader, signatures: string[]): Promise<Thread[]> {
  return sql.all(
    `WITH RECURSIVE up AS (SELECT ${COLUMNS} FROM canonical_thread t WHERE t.signature IN (?)
      UNION SELECT ${COLUMNS} FROM up JOIN canonical_thread t ON t.signature = up.parent) SELECT * FROM up`,
    signatures,
  );
}

/** These threads and their descendants. */
export function loadDescendants(sql: Reader, signatures: string[]): Promise<Thread[]> {
  return sql.all(
    `WITH RECURSIVE down AS (SELECT ${COLUMNS} FROM canonical_thread t WHERE t.signature IN (?)
      UNION SELECT ${COLUMNS} FROM down JOIN canonical_thread t ON t.parent_signature = down.signature) SELECT * FROM down`,
    signatures,
  );
}

/** The number of docs in each root's conversation. */
export async function countConversationDocs(sql: Reader, roots: string[]): Promise<Map<string, number>> {
  const rows = await sql.all<{ root: string; count: number }>(
    `WITH RECURSIVE down AS (SELECT signature AS root, signature FROM canonical_thread WHERE signature IN (?)
      UNION ALL SELECT root, t.signature FROM down JOIN canonical_thread t ON t.parent_signature = down.signature)
      SELECT root, count(*) AS count FROM down CROSS JOIN doc WHERE doc.thread = down.signature GROUP BY root`,
    roots,
  );
  return new Map(rows.map(({ root, count }) => [root, count]));
}

export interface RootPosition {
  sentAt: number;
  signature: string;
}

/** The roots after `position`, by the time of their first doc or first reply. Each call sorts all roots. */
export function loadRoots(sql: Reader, { sentAt, signature }: RootPosition, limit: number): Promise<RootPosition[]> {
  return sql.all(
    `SELECT * FROM (SELECT coalesce((SELECT min(sent_at) FROM doc WHERE doc.thread = t.signature),
      (SELECT min(sent_at) FROM canonical_thread child JOIN doc ON doc.thread = child.signature WHERE child.parent_signature = t.signature),
      ${Number.MAX_SAFE_INTEGER}) AS "sentAt", signature FROM canonical_thread t WHERE parent_signature IS NULL) roots
      WHERE ("sentAt", signature) > (?, ?) ORDER BY 1, 2 LIMIT ?`,
    sentAt,
    signature,
    limit,
  );
}

/** The threads whose signature, or a signature merged into them, starts with the hexadecimal `prefix`. */
export async function findThreadsByPrefix(sql: Reader, prefix: string): Promise<string[]> {
  const range = [prefix, `${prefix}g`];
  const query = `SELECT signature FROM canonical_thread WHERE signature BETWEEN ? AND ?
    UNION SELECT thread FROM thread_alias WHERE signature BETWEEN ? AND ?`;
  return (await sql.all<{ signature: string }>(query, ...range, ...range)).map(({ signature }) => signature);
}

/** The threads into which these signatures were merged. A doc from format 1 has an alias under its `content`. */
export async function loadAliases(sql: Reader, signatures: string[]): Promise<Map<string, string>> {
  const rows = await sql.all<{ signature: string; thread: string }>(
    "SELECT * FROM thread_alias WHERE signature IN (?)",
    signatures,
  );
  return new Map(rows.map(({ signature, thread }) => [signature, thread]));
}

export function saveAliases(sql: Sql, aliases: { signature: string; thread: string }[]): void {
  sql.insert("thread_alias", aliases, "DO NOTHING");
}

/** Moves the variants, docs and children of `source` to `target`. `reconcileThreads` then deletes the empty thread. */
export function mergeThread(sql: Sql, source: string, target: string): void {
  for (const table of ["variant", "doc", "thread_alias"])
    sql.run(`UPDATE ${table} SET thread = ? WHERE thread = ?`, target, source);
  sql.run("UPDATE canonical_thread SET parent_signature = ? WHERE parent_signature = ?", target, source);
  saveAliases(sql, [{ signature: source, thread: target }]);
}

export type ThreadLink = Link & { thread: string; parent: string | null };

/** The link that decides each thread's parent. Threads without variants are absent. */
export async function loadThreadLinks(sql: Reader, threads: string[]): Promise<Map<string, ThreadLink | undefined>> {
  const links = await sql.all<ThreadLink>(
    `SELECT v.thread, v.link, v.score, p.thread AS parent FROM variant v
      LEFT JOIN variant p ON p.signature = v.link WHERE v.thread IN (?)`,
    threads,
  );
  return new Map(
    Map.groupBy(links, ({ thread }) => thread)
      .entries()
      .map(([thread, own]) => [thread, selectThreadLink(own)]),
  );
}

/** Updates these threads from their variants: sets parents, cuts cycles and deletes empty threads. */
export async function reconcileThreads(sql: Sql, changed: Iterable<string>): Promise<void> {
  // This change may have opened a cycle that was cut earlier.
  const previouslyCut = await sql.all<{ signature: string }>("DELETE FROM cut_thread RETURNING signature");
  const threads = [...new Set([...changed, ...previouslyCut.map(({ signature }) => signature)])];
  const parents = new Map(
    (await loadThreadLinks(sql, threads)).entries().map(([thread, link]) => [thread, link?.parent ?? null]),
  );
  const ancestors = await loadAncestors(sql, [...parents.values().filter((parent) => parent !== null)]);
  const cut = findLinksToCut(
    new Map([...ancestors.map(({ signature, parent }) => [signature, parent] as const), ...parents]),
  );
  for (const signature of cut) parents.set(signature, null);
  const rows = Array.from(parents, ([signature, parent]) => ({ signature, parent_signature: parent }));
  sql.insert("canonical_thread", rows, buildUpsertClause("signature", ["parent_signature"]));
  sql.insert(
    "cut_thread",
    Array.from(cut, (signature) => ({ signature })),
  );
  const withoutVariants = threads.filter((thread) => !parents.has(thread));
  if (withoutVariants.length === 0) return;
  sql.run("UPDATE canonical_thread SET parent_signature = NULL WHERE signature IN (?)", withoutVariants);
  const deleted = await sql.all<{ signature: string }>(
    "DELETE FROM canonical_thread WHERE signature IN (?) AND NOT EXISTS (SELECT 1 FROM doc WHERE doc.thread = signature) RETURNING signature",
    withoutVariants,
  );
  sql.run(
    "DELETE FROM thread_alias WHERE thread IN (?)",
    deleted.map(({ signature }) => signature),
  );
}
