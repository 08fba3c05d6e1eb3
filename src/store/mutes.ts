import type { Mute } from "../policy/mute.ts";
import type { Parameter, Reader, Sql } from "./sql.ts";

const PATTERN_COLUMNS = ["group_id", "sender", "recipient", "subject", "resource"] as const;

type MuteRow = Record<(typeof PATTERN_COLUMNS)[number], string | null> &
  Record<"id" | "starts_at" | "ends_at" | "held_count", number>;

async function selectMutes(sql: Reader, condition: string, parameter: Parameter): Promise<Mute[]> {
  const rows = await sql.all<MuteRow>(`SELECT * FROM mute WHERE ${condition} ORDER BY id`, parameter);
  return rows.map((row) => ({
    id: row.id,
    patterns: Object.fromEntries(PATTERN_COLUMNS.flatMap((name) => (row[name] === null ? [] : [[name, row[name]]]))),
    startsAt: row.starts_at,
    endsAt: row.ends_at,
    heldCount: row.held_count,
  }));
}

/** The mutes that are active or yet to start. */
export const loadUnexpiredMutes = (sql: Reader, now: number): Promise<Mute[]> => selectMutes(sql, "ends_at > ?", now);

export const loadMutes = (sql: Reader, ids: number[]): Promise<Mute[]> => selectMutes(sql, "id IN (?)", ids);

export function saveMutes(sql: Sql, mutes: Iterable<Mute>): void {
  const rows = Array.from(mutes, ({ id, patterns, startsAt, endsAt, heldCount }) => ({
    id,
    ...Object.fromEntries(PATTERN_COLUMNS.map((name) => [name, patterns[name] ?? null])),
    starts_at: startsAt,
    ends_at: endsAt,
    held_count: heldCount,
  }));
  sql.insert("mute", rows, "(id) DO UPDATE SET ends_at = excluded.ends_at, held_count = excluded.held_count");
}

export function deleteEndedMutes(sql: Sql, cutoff: number): void {
  sql.run("DELETE FROM mute WHERE ends_at <= ?", cutoff);
}
