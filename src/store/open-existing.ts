import { existsSync } from "node:fs";
import { createLazyStore } from "./open.ts";
import type { Store } from "./sql.ts";
import { openSqlite } from "./sqlite.ts";

/** Opens a store for reading: it is neither created nor migrated. */
export async function openExistingStore(database: string): Promise<Pick<Store, "all" | "close">> {
  if (createLazyStore(database).dialect === "postgres") return (await import("./postgres.ts")).openPostgres(database);
  if (!existsSync(database)) throw new Error(`the store ${database} does not exist`);
  return openSqlite(database);
}
