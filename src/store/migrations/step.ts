import type { Sql, Store } from "../sql.ts";

/** SQL in SQLite's dialect, which is translated for PostgreSQL, or a function that converts stored values. */
export type MigrationStep = string | ((sql: Sql, dialect: Store["dialect"]) => Promise<void>);
