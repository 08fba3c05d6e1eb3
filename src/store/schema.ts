// The stored format. A released migration is never edited: a change is a new entry at the end.
import type { MigrationStep } from "./migrations/step.ts";
import { V1_STEPS } from "./migrations/v1.ts";
import { V2_INDEX_STEPS } from "./migrations/v2-index.ts";
import { V2_MAIL_STEPS } from "./migrations/v2-mail.ts";
import type { Reader, Store } from "./sql.ts";

const MIGRATIONS: MigrationStep[][] = [V1_STEPS, [...V2_MAIL_STEPS, ...V2_INDEX_STEPS]];

const SCHEMA_VERSION = MIGRATIONS.length;

function translateStatements(migration: string, dialect: Store["dialect"]): string[] {
  if (dialect === "sqlite") return migration.split(";");
  const translated = migration
    .replaceAll("INTEGER", "BIGINT")
    .replaceAll("TEXT", 'TEXT COLLATE "C"')
    .replaceAll("BLOB", "BYTEA")
    .replaceAll(" WITHOUT ROWID", "");
  // PostgreSQL's own compression would cost more than all else that is done with a mail.
  const largeColumns = migration.matchAll(/CREATE TABLE (\w+) \([^;]*?\b(bytes BLOB|text TEXT|features TEXT)/g);
  const uncompressed = largeColumns.map(
    ([, table, column = ""]) => `ALTER TABLE ${table} ALTER ${column.split(" ")[0]} SET STORAGE EXTERNAL`,
  );
  return [...translated.split(";"), ...uncompressed];
}

async function getSchemaVersion(sql: Reader, dialect: Store["dialect"]): Promise<number> {
  const tables = await sql.all(
    dialect === "sqlite"
      ? "SELECT 1 FROM sqlite_schema WHERE name = 'tally'"
      : "SELECT 1 FROM pg_class WHERE relname = 'tally' AND pg_table_is_visible(oid)",
  );
  const [row] = tables.length > 0 ? await sql.all<{ version: number }>("SELECT version FROM tally") : [];
  const version = row?.version ?? 0;
  if (version > SCHEMA_VERSION) {
    throw new Error(
      `its format is version ${version}, and this Bulkdozer reads up to ${SCHEMA_VERSION}: upgrade Bulkdozer`,
    );
  }
  return version;
}

export async function migrate(store: Store): Promise<void> {
  if ((await getSchemaVersion(store, store.dialect)) === SCHEMA_VERSION) return;
  await store.write(async (sql) => {
    // Another process may have done it while this one waited for the write lock.
    for (const step of MIGRATIONS.slice(await getSchemaVersion(sql, store.dialect)).flat()) {
      if (typeof step === "function") await step(sql, store.dialect);
      else for (const statement of translateStatements(step, store.dialect)) sql.run(statement);
    }
    sql.run("UPDATE tally SET version = ?", SCHEMA_VERSION);
  });
}
