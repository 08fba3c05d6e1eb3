import { countUnsentDocs, deleteDocs, hasUnsentMail } from "../../store/doc-retention.ts";
import type { Store } from "../../store/sql.ts";
import { createUnknownDocError, resolveDoc } from "../index/lookup.ts";
import { deleteOldDocs } from "../index/retention.ts";

export function pruneDoc(store: Store, id: string): Promise<number> {
  return store.write(async (sql) => {
    const docs = (await resolveDoc(sql, id)).map(({ doc }) => doc);
    if (docs.length === 0) throw await createUnknownDocError(sql, id);
    for (const doc of docs) {
      if (await hasUnsentMail(sql, doc.id))
        throw new Error(`${id} is not sent yet, so it stays: run bulkdozer release on it first`);
    }
    await deleteDocs(sql, docs);
    return docs.length;
  });
}

/** `unsentCount` counts the old docs that stay, because their mail has not gone yet. */
export async function pruneBefore(
  store: Store,
  cutoff: number,
): Promise<{ deletedCount: number; unsentCount: number }> {
  let deletedCount = 0;
  for (let pageCount = 1; pageCount > 0; deletedCount += pageCount)
    pageCount = await deleteOldDocs(store, "prune", cutoff);
  return { deletedCount, unsentCount: await countUnsentDocs(store, cutoff) };
}
