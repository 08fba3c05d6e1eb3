import { deleteDocs, loadOldDocs, type RetentionMode } from "../../store/doc-retention.ts";
import type { Store } from "../../store/sql.ts";

/** Deletes one page of the docs last seen before `cutoff`, and returns their number. */
export function deleteOldDocs(store: Store, mode: RetentionMode, cutoff: number): Promise<number> {
  return store.write(async (sql) => {
    const docs = await loadOldDocs(sql, mode, cutoff);
    if (docs.length > 0) await deleteDocs(sql, docs);
    return docs.length;
  });
}
