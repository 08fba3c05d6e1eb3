// A temporary copy of the originals for `export`, since a compressed mbox can be read only from its start.

import type { Store } from "./sql.ts";
import { openSqlite } from "./sqlite.ts";

export type CachedOriginal = { path: string; hash: string; format: string; fromLine: string; raw: Buffer };

const MAX_BUFFERED_BYTES = 4e6;

export class OriginalCache {
  readonly #store: Store;
  #buffered: CachedOriginal[] = [];
  #bufferedBytes = 0;

  private constructor(store: Store) {
    this.#store = store;
  }

  static async open(): Promise<OriginalCache> {
    const store = await openSqlite("");
    await store.write(async (sql) =>
      sql.run(
        "CREATE TABLE original (path TEXT, hash TEXT, format TEXT, fromLine TEXT, raw BLOB, PRIMARY KEY (hash, path))",
      ),
    );
    return new OriginalCache(store);
  }

  async add(original: CachedOriginal): Promise<void> {
    this.#buffered.push(original);
    this.#bufferedBytes += original.raw.length;
    if (this.#bufferedBytes > MAX_BUFFERED_BYTES) await this.flush();
  }

  async flush(): Promise<void> {
    await this.#store.write(async (sql) => sql.insert("original", this.#buffered, "DO NOTHING"));
    [this.#buffered, this.#bufferedBytes] = [[], 0];
  }

  /** The mail with this hash, at whatever position the file now has it. */
  async find(path: string, hash: string): Promise<CachedOriginal | undefined> {
    return (await this.#store.all<CachedOriginal>("SELECT * FROM original WHERE hash = ? AND path = ?", hash, path))[0];
  }

  close(): Promise<void> {
    return this.#store.close();
  }
}
