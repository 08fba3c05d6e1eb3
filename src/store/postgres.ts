import { randomInt } from "node:crypto";
import pg from "pg";
import { createMutex } from "../util/concurrency.ts";
import { assertPasswordIsEncoded, describeError, getErrorCode } from "../util/errors.ts";
import { SECOND } from "../util/time.ts";
import type { Claim, Parameter, Row, Store, Transaction } from "./sql.ts";
import { BUSY_TIMEOUT_MS, buildInsertQuery, buildValuesClause, releaseClaimsOnFailure, StoreBusyError } from "./sql.ts";

/** The first halves of our advisory locks' keys: the one lock that orders writes, and the claims. */
const WRITE_LOCK = 0x62756c6b;
const CLAIM_LOCK = WRITE_LOCK + 1;

const LOCK_NOT_AVAILABLE = "55P03";

const SESSION_SETUP = [
  // A plan that was made while a table was empty must not scan it once it is large.
  "SET enable_seqscan = off",
  "SET jit = off",
  `SET lock_timeout = ${BUSY_TIMEOUT_MS}`,
  // A frozen worker must not keep the write lock, nor a disconnected one its claims.
  "SET idle_in_transaction_session_timeout = 60000",
  "SET tcp_keepalives_idle = 30",
  "SET tcp_keepalives_interval = 10",
  "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
].join("; ");

/** pg reads the PG* variables but for those of TLS, and has meanings of its own for `sslmode`. This gives it psql's. */
function buildConnectionString(url: string): string {
  assertPasswordIsEncoded(url);
  // At one bare space or percent sign pg encodes the whole URL again, escapes included.
  const [base, ...query] = url.replace(/ |%(?![\da-f]{2})/gi, encodeURIComponent).split("?");
  const options = new URLSearchParams(query.join("?"));
  for (const name of ["sslmode", "sslrootcert", "sslcert", "sslkey"]) {
    const value = process.env[`PG${name.toUpperCase()}`];
    if (value && !options.has(name)) options.set(name, value);
  }
  options.set("uselibpqcompat", "true");
  return `${base}?${options}`;
}

/** PostgreSQL's text has no NUL and no half of a surrogate pair. */
function sanitizeValue<T>(value: T): T {
  if (Array.isArray(value) && typeof value[0] === "string") return value.map(sanitizeValue) as T;
  return typeof value === "string" ? (value.replaceAll("\0", "\ufffd").toWellFormed() as T) : value;
}

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.NUMERIC, Number);

/** One connection, in pipeline mode: queries go out without waiting for the answers to earlier ones. */
class Session {
  readonly #client: pg.Client;
  readonly #statements = new Map<string, { name: string; text: string }>();
  isClosed = false;

  constructor(url: string) {
    this.#client = new pg.Client({
      connectionString: buildConnectionString(url),
      fallback_application_name: "bulkdozer",
      connectionTimeoutMillis: BUSY_TIMEOUT_MS / 2,
      query_timeout: 2 * BUSY_TIMEOUT_MS,
      keepAlive: true,
      pipeline: true,
      types,
    });
    this.#client.on("error", () => (this.isClosed = true)).on("end", () => (this.isClosed = true));
  }

  async open(): Promise<this> {
    try {
      await this.#client.connect();
      await this.#client.query(SESSION_SETUP);
      return this;
    } catch (error) {
      // pg leaves the socket open after a failed login, and each retry would take one more of the server's slots.
      this.#client.connection.stream.destroy();
      throw error;
    }
  }

  async all<T>(query: string, ...parameters: Parameter[]): Promise<T[]> {
    const statement = this.#statements.getOrInsertComputed(query, () => {
      let count = 0;
      const text = query.replaceAll("IN (?)", "= ANY (?)").replaceAll("?", () => `$${++count}`);
      return { name: `q${this.#statements.size}`, text };
    });
    return (await this.#client.query({ ...statement, values: parameters.map(sanitizeValue) })).rows;
  }

  /** Ends the session, and with it its transaction and its claims. */
  async end(): Promise<void> {
    this.isClosed = true;
    // pg waits for the server to close the connection, which a frozen one never does.
    const timer = setTimeout(() => this.#client.connection.stream.destroy(), SECOND);
    await this.#client.end().catch(() => {});
    clearTimeout(timer);
  }
}

type Mutex = ReturnType<typeof createMutex>;

function createTransaction(
  session: Session,
  runExclusive: Mutex,
  writes: Promise<unknown>[],
  takenClaims: Claim[],
): Transaction {
  function run(query: string, ...parameters: Parameter[]): void {
    const write = session.all(query, ...parameters);
    write.catch(() => {});
    writes.push(write);
  }
  return {
    all: (query, ...parameters) => session.all(query, ...parameters),
    run,
    insert(table, rows, onConflict) {
      if (!rows[0]) return;
      const columns = Object.keys(rows[0]);
      const getValues = (row: Row) => Object.values(row);
      if (rows.length <= 2 || getValues(rows[0]).some((value) => value instanceof Uint8Array)) {
        for (const row of rows)
          run(buildInsertQuery(table, columns, buildValuesClause(columns), onConflict), ...getValues(row));
        return;
      }
      const source = `SELECT ${columns.join(", ")} FROM json_populate_recordset(NULL::${table}, ?)`;
      const json = JSON.stringify(rows);
      const needsSanitizing = /\\u(?:0000|d[89a-f])/.test(json);
      run(
        buildInsertQuery(table, columns, source, onConflict),
        needsSanitizing ? JSON.stringify(rows, (_, value) => sanitizeValue(value)) : json,
      );
    },
    async claim() {
      const key = randomInt(2 ** 31 - 1);
      const unlock = () => session.all(`SELECT pg_advisory_unlock_shared(${CLAIM_LOCK}, ?)`, key);
      // It waits for the mutex: inside another job's failed transaction it would be ignored, and the claim would stay.
      const claim = { token: String(key), release: () => void runExclusive(() => unlock().catch(() => session.end())) };
      run(`SELECT pg_advisory_lock_shared(${CLAIM_LOCK}, ?)`, key);
      takenClaims.push(claim);
      return claim;
    },
    async listLiveClaims() {
      const locks = await session.all<{ token: string }>(
        `SELECT objid::text AS token FROM pg_locks WHERE locktype = 'advisory' AND classid = ${CLAIM_LOCK} AND objsubid = 2`,
      );
      return new Set(locks.map(({ token }) => token));
    },
  };
}

/** Connects again by itself, at the first query after a connection was lost. */
export async function openPostgres(url: string): Promise<Store> {
  // pg prints a notice for developers when it reads ~/.pgpass, and `filter` must be silent.
  process.noDeprecation = true;
  let session = await new Session(url).open();
  const runExclusive = createMutex();
  const getSession = async () => {
    if (session.isClosed) session = await new Session(url).open();
    return session;
  };
  return {
    dialect: "postgres",
    all: (query, ...parameters) => runExclusive(async () => (await getSession()).all(query, ...parameters)),
    write: (work) =>
      runExclusive(() =>
        releaseClaimsOnFailure(async (takenClaims) => {
          const current = await getSession();
          const writes: Promise<unknown>[] = [];
          const sql = createTransaction(current, runExclusive, writes, takenClaims);
          try {
            sql.run("BEGIN ISOLATION LEVEL READ COMMITTED");
            sql.run(`SELECT pg_advisory_xact_lock(${WRITE_LOCK}, 0)`);
            const result = await work(sql);
            sql.run("COMMIT");
            await Promise.all(writes);
            return result;
          } catch (error) {
            await current.all("ROLLBACK").catch(() => current.end());
            // The first write that failed is the cause. Later errors say only that the transaction was aborted.
            const cause = await Promise.all(writes).then(
              () => error,
              (first: unknown) => first,
            );
            throw getErrorCode(cause) === LOCK_NOT_AVAILABLE ? new StoreBusyError(describeError(cause)) : cause;
          }
        }),
      ),
    // Autovacuum makes deleted space reusable.
    reclaimSpace: async () => false,
    close: () => runExclusive(() => session.end()),
  };
}
