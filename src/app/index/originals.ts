// Reads each doc's original from its sources, checked by hash, or else from the stored mail.
import { existsSync, statSync } from "node:fs";
import { type ArchiveEntry, readFile } from "../../archive/reader.ts";
import { hasBody, loadBodies } from "../../store/bodies.ts";
import { loadDocMails } from "../../store/mails.ts";
import { OriginalCache } from "../../store/original-cache.ts";
import { formatSource, listSourcePaths, type Source } from "../../store/sources.ts";
import type { Reader } from "../../store/sql.ts";
import type { Doc } from "../../threading/doc.ts";
import { computeHash } from "../../util/hash.ts";

export type Original = Pick<ArchiveEntry, "raw" | "format"> & { sender: string | undefined };

export class OriginalReader {
  readonly #sql: Reader;
  readonly #cache: OriginalCache;

  private constructor(sql: Reader, cache: OriginalCache) {
    this.#sql = sql;
    this.#cache = cache;
  }

  /** Reads every source file once. */
  static async open(sql: Reader): Promise<OriginalReader> {
    const cache = await OriginalCache.open();
    for (
      let paths = await listSourcePaths(sql, "");
      paths.length > 0;
      paths = await listSourcePaths(sql, paths.at(-1) as string)
    ) {
      // Opening a named pipe would block.
      for (const path of paths.filter(isRegularFile)) {
        for await (const entry of readFile(path, true)) {
          if ("error" in entry) continue;
          const { raw, format = "", fromLine = "" } = entry;
          await cache.add({ path, hash: computeHash(raw), format, fromLine, raw });
        }
      }
    }
    await cache.flush();
    return new OriginalReader(sql, cache);
  }

  /** `onProblem` receives a message for each source that is gone or changed, and for a doc without any original. */
  async read(doc: Doc, sources: Source[], onProblem?: (message: string) => void): Promise<Original | undefined> {
    let original: Original | undefined;
    for (const source of sources) {
      const cached = await this.#cache.find(source.path, source.hash);
      if (!cached) {
        onProblem?.(
          `${formatSource(source)}: the source of ${doc.id} ${existsSync(source.path) ? "has changed" : "is gone"}`,
        );
        continue;
      }
      const format = cached.format as ArchiveEntry["format"] | "";
      original ??= { raw: cached.raw, sender: /^From (\S+@\S+)/.exec(cached.fromLine)?.[1], ...(format && { format }) };
    }
    original ??= await this.#readStoredMail(doc);
    if (!original && sources.length === 0) {
      const cause = doc.ingested ? "no source is recorded: ingest its file again" : "its mail was deleted after `keep`";
      onProblem?.(`${doc.id}: ${cause}`);
    }
    return original;
  }

  async #readStoredMail(doc: Doc): Promise<Original | undefined> {
    const mail = (await loadDocMails(this.#sql, doc.id)).findLast(hasBody);
    const raw = mail && (await loadBodies(this.#sql, [mail])).get(mail.id);
    // Format 1 stored no hash.
    return raw && (mail.body_hash ?? computeHash(raw)) === computeHash(raw) ? { raw, sender: mail.sender } : undefined;
  }

  close(): Promise<void> {
    return this.#cache.close();
  }
}

function isRegularFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}
