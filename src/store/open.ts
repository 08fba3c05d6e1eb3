import { describeError, redactPassword } from "../util/errors.ts";
import { migrate } from "./schema.ts";
import { type Store, StoreBusyError } from "./sql.ts";
import { openSqlite } from "./sqlite.ts";

function isPostgres(database: string): boolean {
  return /^postgres(ql)?:\/\//i.test(database);
}

/** Opens a path or a postgres:// URL, and brings it to the current format. An empty path is a temporary store. */
export async function openStore(database: string): Promise<Store> {
  let store: Store | undefined;
  try {
    store = isPostgres(database)
      ? await (await import("./postgres.ts")).openPostgres(database)
      : await openSqlite(database);
    await migrate(store);
    return store;
  } catch (error) {
    await store?.close();
    const name = isPostgres(database) ? redactPassword(database).split("?")[0] : database;
    if (error instanceof StoreBusyError) throw error;
    throw new Error(`cannot open the store ${name}: ${describeError(error)}`, { cause: error });
  }
}

/** A store that opens at its first use, and tries again at the next if that failed. */
export function createLazyStore(database: string): Store {
  let opening: Promise<Store> | undefined;
  const getStore = () => {
    opening ??= openStore(database).catch((error) => {
      opening = undefined;
      throw error;
    });
    return opening;
  };
  return {
    dialect: isPostgres(database) ? "postgres" : "sqlite",
    all: async (query, ...parameters) => (await getStore()).all(query, ...parameters),
    write: async (work) => (await getStore()).write(work),
    reclaimSpace: async () => (await getStore()).reclaimSpace(),
    close: async () => (await opening?.catch(() => {}))?.close(),
  };
}
