export type Value = string | number | Uint8Array | null;
export type Parameter = Value | readonly string[] | readonly number[];
export type Row = Record<string, Value>;

/** Runs SQL that both databases understand. `?` is a parameter, and `IN (?)` takes a list. */
export interface Reader {
  all<T>(query: string, ...parameters: Parameter[]): Promise<T[]>;
}

/** Writes are not awaited: they happen in order, and one that fails makes the transaction fail. */
export interface Sql extends Reader {
  run(query: string, ...parameters: Parameter[]): void;
  /** All rows have the same keys, which are the columns. `onConflict` is the SQL after ON CONFLICT. */
  insert(table: string, rows: Row[], onConflict?: string): void;
}

/** Marks work as this process's until it is released, or the process dies. */
export interface Claim {
  token: string;
  release(): void;
}

export interface Transaction extends Sql {
  claim(): Promise<Claim>;
  /** The tokens whose holders are alive. */
  listLiveClaims(): Promise<Set<string>>;
}

export interface Store extends Reader {
  readonly dialect: "sqlite" | "postgres";
  /** Durable once it resolves. One write runs at a time, among all processes. */
  write<T>(work: (sql: Transaction) => Promise<T>): Promise<T>;
  /** Returns some unused space to the file system. Resolves to true if more may remain. */
  reclaimSpace(): Promise<boolean>;
  close(): Promise<void>;
}

/** How long a write waits for the write lock before the store counts as failed. */
export const BUSY_TIMEOUT_MS = 10_000;

/** Another process has held the write lock for `BUSY_TIMEOUT_MS`. Nothing was written, so the write can be retried. */
export class StoreBusyError extends Error {}

/** The ON CONFLICT clause that overwrites these columns. */
export function buildUpsertClause(key: string, columns: string[]): string {
  return `(${key}) DO UPDATE SET ${columns.map((column) => `${column} = excluded.${column}`).join(", ")}`;
}

export function buildInsertQuery(table: string, columns: string[], source: string, onConflict?: string): string {
  return `INSERT INTO ${table} (${columns.join(", ")}) ${source}${onConflict ? ` ON CONFLICT ${onConflict}` : ""}`;
}

export function buildValuesClause(columns: string[]): string {
  return `VALUES (${columns.map(() => "?").join(", ")})`;
}

/** Runs `work`, and releases the claims that it took if it does not commit. */
export async function releaseClaimsOnFailure<T>(work: (taken: Claim[]) => Promise<T>): Promise<T> {
  const taken: Claim[] = [];
  try {
    return await work(taken);
  } catch (error) {
    for (const claim of taken) claim.release();
    throw error;
  }
}
