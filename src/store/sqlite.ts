import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { createMutex } from "../util/concurrency.ts";
import { describeError, getErrorCode } from "../util/errors.ts";
import type { Claim, Parameter, Store, Transaction } from "./sql.ts";
import { BUSY_TIMEOUT_MS, buildInsertQuery, buildValuesClause, releaseClaimsOnFailure, StoreBusyError } from "./sql.ts";
import { createFileClaims, createPrivateFile } from "./sqlite-claims.ts";

/** Switching to WAL does not wait for the busy timeout, and filters that start together all try it. */
async function enableWriteAheadLog(db: Database.Database): Promise<void> {
  for (const deadline = Date.now() + BUSY_TIMEOUT_MS; ;) {
    try {
      // auto_vacuum takes effect only before the first page is written, or at a VACUUM.
      if (db.pragma("page_count", { simple: true }) === 0) db.exec("PRAGMA auto_vacuum = INCREMENTAL");
      db.exec("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (!getErrorCode(error)?.startsWith("SQLITE_BUSY") || Date.now() > deadline) throw error;
      await sleep(10);
    }
  }
}

/** A few free pages are left for the next mails. In pages of 4 KB. */
const MIN_RECLAIM_PAGES = 256;
const MAX_RECLAIM_PAGES = 4096;
/** VACUUM blocks the filters while it copies the pages in use, which must take well under their busy timeout. */
const MAX_VACUUM_PAGES = 50_000;

function reclaimFreePages(db: Database.Database): boolean {
  const readPragma = (name: string) => db.pragma(name, { simple: true }) as number;
  const freePages = readPragma("freelist_count");
  if (freePages >= MIN_RECLAIM_PAGES) {
    if (readPragma("auto_vacuum") !== 0) {
      db.exec(`PRAGMA incremental_vacuum(${MAX_RECLAIM_PAGES})`);
      if (freePages > MAX_RECLAIM_PAGES) return true;
    } else if (readPragma("page_count") - freePages <= Math.min(freePages, MAX_VACUUM_PAGES)) {
      // A file from format 1 gets auto_vacuum by being rebuilt once.
      db.exec("PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
    }
  }
  // A checkpoint shrinks the file, and removes deleted text from the log. It must not wait for readers, since it
  // blocks writers while it does.
  db.exec(`PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
  return false;
}

/** An empty path gives a temporary store, which SQLite keeps in a temporary file and never syncs. */
export async function openSqlite(path: string): Promise<Store> {
  if (path) createPrivateFile(path);
  const db = new Database(path, { timeout: BUSY_TIMEOUT_MS });
  try {
    if (path) await enableWriteAheadLog(db);
    db.exec(
      `PRAGMA synchronous = ${path ? "FULL" : "OFF"}; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 67108864;
        PRAGMA secure_delete = ON`,
    );
  } catch (error) {
    db.close();
    throw error;
  }
  const statements = new Map<string, Database.Statement>();
  const claims = path
    ? createFileClaims(path)
    : { take: () => ({ token: "own", release() {} }), listLive: () => new Set<string>() };
  // One connection serves the whole process, so a read must not see the inside of another job's transaction.
  const runExclusive = createMutex();

  const prepare = (query: string) =>
    statements.getOrInsertComputed(query, () =>
      db.prepare(query.replaceAll("IN (?)", "IN (SELECT value FROM json_each(?))")),
    );
  const bindParameters = (parameters: Parameter[]) =>
    parameters.map((value) => (Array.isArray(value) ? JSON.stringify(value) : value));
  const all = async <T>(query: string, ...parameters: Parameter[]) =>
    prepare(query).all(bindParameters(parameters)) as T[];

  const createTransaction = (taken: Claim[]): Transaction => ({
    all,
    run: (query, ...parameters) => void prepare(query).run(bindParameters(parameters)),
    insert(table, rows, onConflict) {
      if (!rows[0]) return;
      const columns = Object.keys(rows[0]);
      const statement = prepare(buildInsertQuery(table, columns, buildValuesClause(columns), onConflict));
      for (const row of rows) statement.run(Object.values(row));
    },
    async claim() {
      taken.unshift(claims.take());
      return taken[0] as Claim;
    },
    listLiveClaims: async () => claims.listLive(),
  });

  function beginWrite(): void {
    try {
      prepare("BEGIN IMMEDIATE").run();
    } catch (error) {
      throw getErrorCode(error)?.startsWith("SQLITE_BUSY") ? new StoreBusyError(describeError(error)) : error;
    }
  }

  return {
    dialect: "sqlite",
    all: (query, ...parameters) => runExclusive(() => all(query, ...parameters)),
    write: (work) =>
      runExclusive(() =>
        releaseClaimsOnFailure(async (taken) => {
          beginWrite();
          try {
            const result = await work(createTransaction(taken));
            prepare("COMMIT").run();
            return result;
          } finally {
            if (db.inTransaction) db.exec("ROLLBACK");
          }
        }),
      ),
    reclaimSpace: () => runExclusive(async () => reclaimFreePages(db)),
    close: () => runExclusive(async () => void db.close()),
  };
}
