import { buildUpsertClause, type Reader, type Sql } from "./sql.ts";

type StoredRow = { key: string; state: string; forget_at: number };

interface Entry {
  value: unknown;
  expiresAt: number;
}

const UPSERT = buildUpsertClause("key", ["state", "forget_at"]);
const MAX_DELETED_ROWS = 20_000;

/** Expiring JSON values by key: the notification log, and what grouping has learnt. It caches for one transaction. */
export class StateRepository {
  readonly #sql: Reader;
  readonly #entries = new Map<string, Entry | undefined>();
  readonly #storedRows = new Map<string, StoredRow>();
  readonly #changedKeys = new Set<string>();

  constructor(sql: Reader) {
    this.#sql = sql;
  }

  async load(keys: string[]): Promise<void> {
    const missing = [...new Set(keys)].filter((key) => !this.#entries.has(key));
    if (missing.length === 0) return;
    const rows = await this.#sql.all<StoredRow>("SELECT key, state, forget_at FROM memory WHERE key IN (?)", missing);
    for (const key of missing) this.#entries.set(key, undefined);
    for (const row of rows) {
      this.#storedRows.set(row.key, row);
      this.#entries.set(row.key, { value: JSON.parse(row.state), expiresAt: row.forget_at });
    }
  }

  /** `key` must have been loaded. */
  getState<T>(key: string, now: number): T | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.expiresAt > now ? (entry.value as T) : undefined;
  }

  /** Without `expiresAt`, the entry keeps its expiry time. */
  setState(key: string, value: unknown, expiresAt = this.#entries.get(key)?.expiresAt ?? 0): void {
    this.#entries.set(key, { value, expiresAt });
    this.#changedKeys.add(key);
  }

  save(sql: Sql): void {
    const rows: StoredRow[] = [];
    for (const key of this.#changedKeys) {
      const { value, expiresAt } = this.#entries.get(key) as Entry;
      const [state, stored] = [JSON.stringify(value), this.#storedRows.get(key)];
      if (state !== stored?.state || expiresAt !== stored.forget_at) rows.push({ key, state, forget_at: expiresAt });
    }
    sql.insert("memory", rows, UPSERT);
  }
}

/** Deletes one page of expired entries. Returns true if more may remain. */
export async function deleteExpiredState(sql: Sql, now: number): Promise<boolean> {
  const expired = `SELECT key FROM memory WHERE forget_at <= ? LIMIT ${MAX_DELETED_ROWS}`;
  return (await sql.all(`DELETE FROM memory WHERE key IN (${expired}) RETURNING 1`, now)).length === MAX_DELETED_ROWS;
}
