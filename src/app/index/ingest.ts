import type { ReadFailure } from "../../archive/reader.ts";
import type { Store } from "../../store/sql.ts";
import type { IndexInput } from "./index-input.ts";
import { indexDocs, MAX_BATCH } from "./indexer.ts";
import { upgradeVariants } from "./upgrade.ts";

export interface IngestTotals {
  readCount: number;
  addedCount: number;
  failedCount: number;
  skippedCount: number;
}

export interface IngestListener {
  onReadFailure(failure: ReadFailure): void;
  onProgress?(readCount: number): void;
}

/** Batches shrink until one holds the write lock for this long, since a loaded machine slows them many times over. */
const TARGET_LOCK_MS = 250;
const FIRST_BATCH_DOCS = 100;
const MIN_BATCH_DOCS = 20;
/** A text with few letters still takes memory in proportion to its size. */
const MAX_BATCH_BYTES = 4e6;

/** Throws only if the store fails. A file that cannot be read is reported to `listener`, and the rest are read. */
export async function ingestMails(
  store: Store,
  mails: AsyncIterable<IndexInput | ReadFailure>,
  listener: IngestListener,
): Promise<IngestTotals> {
  while ((await upgradeVariants(store)) > 0);
  const totals: IngestTotals = { readCount: 0, addedCount: 0, failedCount: 0, skippedCount: 0 };
  let batch: IndexInput[] = [];
  let [letterCount, byteCount] = [0, 0];
  let maxDocCount = FIRST_BATCH_DOCS;
  let committing: Promise<unknown> = Promise.resolve();

  // A remote store works on one batch while the next is parsed.
  async function commitBatch(): Promise<void> {
    await committing;
    const inputs = batch;
    committing = store
      .write(async (sql) => {
        const startedAt = performance.now();
        const addedCount = await indexDocs(sql, inputs);
        const scale = Math.min(2, TARGET_LOCK_MS / (performance.now() - startedAt));
        maxDocCount = Math.min(MAX_BATCH.docs, Math.max(MIN_BATCH_DOCS, inputs.length * scale));
        return addedCount;
      })
      .then((count) => (totals.addedCount += count));
    committing.catch(() => {});
    [batch, letterCount, byteCount] = [[], 0, 0];
  }

  for await (const input of mails) {
    if ("error" in input) {
      totals[input.skipped ? "skippedCount" : "failedCount"]++;
      if (!input.skipped) listener.onReadFailure(input);
      continue;
    }
    batch.push(input);
    letterCount += input.message.features.length;
    byteCount += input.size ?? 0;
    totals.readCount++;
    listener.onProgress?.(totals.readCount);
    if (batch.length >= maxDocCount || letterCount >= MAX_BATCH.letters || byteCount >= MAX_BATCH_BYTES)
      await commitBatch();
  }
  if (batch.length > 0) await commitBatch();
  await committing;
  return totals;
}
