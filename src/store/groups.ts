// The tables problem and problem_resource: each group's entry in the notification log, which is also its history.
import type { AlertState } from "../grouping/result.ts";
import type { Group } from "../policy/group.ts";
import { buildUpsertClause, type Parameter, type Reader, type Sql } from "./sql.ts";

interface GroupRow {
  id: string;
  /** Empty for a group from format 1, which takes no more mail. */
  key: string;
  recipient: string;
  count: number;
  first_at: number;
  last_at: number;
  thread_message_id: string;
  log: string;
}

/** The column problem.log. It has no keys for a group from format 1. */
interface StoredLog {
  gap?: number;
  hours?: number[];
  days?: number[];
  young?: number;
  digests?: number;
  stopped?: boolean;
  returned?: number;
}

/** One check that has sent mail in a group. `name` is empty where the mail names no resource. */
export interface GroupResource {
  groupId: string;
  checkKey: string;
  /** Of a failure with a resource, else null. */
  burstKey: string | null;
  name: string;
  /** Of its latest mail in this group. The check's current state is in its `CheckLog`. */
  state: AlertState;
  lastAt: number;
}

const GROUP_UPSERT = buildUpsertClause("id", ["count", "first_at", "last_at", "thread_message_id", "log"]);
const RESOURCE_UPSERT = buildUpsertClause("group_id, check_key", ["name", "state", "last_at"]);

const SELECT_RESOURCES = `SELECT group_id AS "groupId", check_key AS "checkKey", burst_key AS "burstKey", name, state,
  last_at AS "lastAt" FROM problem_resource WHERE`;

function decodeGroup({ id, key, recipient, count, ...row }: GroupRow): Group {
  const log: StoredLog = JSON.parse(row.log);
  return {
    id,
    key,
    recipient,
    count,
    firstAt: row.first_at,
    lastAt: row.last_at,
    longestGap: log.gap ?? 0,
    histogram: { hours: log.hours ?? [], days: log.days ?? [] },
    youngSince: log.young ?? row.first_at,
    digestCount: log.digests ?? 0,
    isReportedStopped: log.stopped ?? false,
    returnedAt: log.returned ?? 0,
    threadMessageId: row.thread_message_id,
  };
}

function encodeGroup({ id, key, recipient, count, ...group }: Group): GroupRow {
  const log: StoredLog = {
    gap: group.longestGap,
    hours: group.histogram.hours,
    days: group.histogram.days,
    young: group.youngSince,
    digests: group.digestCount,
    stopped: group.isReportedStopped,
    returned: group.returnedAt,
  };
  const times = { first_at: group.firstAt, last_at: group.lastAt };
  return { id, key, recipient, count, ...times, thread_message_id: group.threadMessageId, log: JSON.stringify(log) };
}

async function selectGroups(sql: Reader, condition: string, parameter: Parameter): Promise<Group[]> {
  return (await sql.all<GroupRow>(`SELECT * FROM problem WHERE ${condition}`, parameter)).map(decodeGroup);
}

export const loadGroups = (sql: Reader, ids: string[]): Promise<Group[]> => selectGroups(sql, "id IN (?)", ids);

/** A key has several groups where its problem was forgotten and returned. */
export const loadGroupsByKey = (sql: Reader, keys: string[]): Promise<Group[]> => selectGroups(sql, "key IN (?)", keys);

export const loadGroupsSince = (sql: Reader, since: number): Promise<Group[]> =>
  selectGroups(sql, "last_at >= ?", since);

export function saveGroups(sql: Sql, groups: Iterable<Group>): void {
  sql.insert(
    "problem",
    Array.from(groups, (group) => ({ ...encodeGroup(group) })),
    GROUP_UPSERT,
  );
}

export function loadGroupResources(sql: Reader, groupIds: string[]): Promise<GroupResource[]> {
  return sql.all(`${SELECT_RESOURCES} group_id IN (?)`, groupIds);
}

/** The resources that have had the same failure since `since`, in any group. */
export function loadBurstResources(sql: Reader, burstKeys: string[], since: number): Promise<GroupResource[]> {
  return sql.all(`${SELECT_RESOURCES} burst_key IN (?) AND last_at >= ?`, burstKeys, since);
}

export function saveGroupResources(sql: Sql, resources: Iterable<GroupResource>): void {
  const rows = Array.from(resources, ({ groupId, checkKey, burstKey, name, state, lastAt }) => ({
    group_id: groupId,
    check_key: checkKey,
    burst_key: burstKey,
    name,
    state,
    last_at: lastAt,
  }));
  sql.insert("problem_resource", rows, RESOURCE_UPSERT);
}

/** The subject of each group's oldest mail that has not been deleted. */
export async function loadGroupSubjects(sql: Reader, ids: string[]): Promise<Map<string, string>> {
  const firstDoc = "SELECT doc FROM mail WHERE group_id = p.id ORDER BY id LIMIT 1";
  const rows = await sql.all<{ id: string; subject: string | null }>(
    `SELECT p.id, (SELECT subject FROM doc WHERE doc.id = (${firstDoc})) AS subject FROM problem p WHERE p.id IN (?)`,
    ids,
  );
  return new Map(rows.map(({ id, subject }) => [id, subject ?? ""]));
}
