import { parseMail } from "../../mime/parse.ts";
import { loadBodies } from "../../store/bodies.ts";
import { loadDocs } from "../../store/docs.ts";
import { loadCursor, saveCursor } from "../../store/index-cursors.ts";
import { paginateMails } from "../../store/mails.ts";
import { loadDeferredMails } from "../../store/pending-docs.ts";
import { type DocQuery, searchDocIds } from "../../store/search.ts";
import { loadSources, type Source } from "../../store/sources.ts";
import type { Store } from "../../store/sql.ts";
import { type IndexedText, saveTexts } from "../../store/texts.ts";
import type { Doc } from "../../threading/doc.ts";
import { createBackgroundStore } from "./background-store.ts";
import { compareDocsByTime } from "./conversations.ts";
import { listMailTerms } from "./index-input.ts";
import { MAX_BATCH } from "./indexer.ts";

const PAGE_SIZE = 1000;

/** Stores the search terms of the deferred docs that have arrived since the last search by words. */
async function indexDeferredTerms(store: Store, onProgress: (doneCount: number) => void): Promise<void> {
  for (let doneCount = 0; ;) {
    const [mails = []] = paginateMails(
      await loadDeferredMails(store, await loadCursor(store, "search"), MAX_BATCH.docs),
    );
    const last = mails.at(-1);
    if (!last) return;
    const distinct = [...new Map(mails.map((mail) => [mail.doc, mail])).values()];
    const bodies = await loadBodies(store, distinct);
    const texts = new Map<string, IndexedText>();
    for (const { doc, id, receivedAt } of distinct) {
      const raw = bodies.get(id);
      const mail = raw && (await parseMail(raw).catch(() => undefined));
      if (mail) texts.set(doc, { id, filteredAt: receivedAt, text: "", terms: listMailTerms(mail) });
    }
    await store.write(async (sql) => {
      // A doc may have been pruned during parsing.
      saveTexts(
        sql,
        (await loadDocs(sql, [...texts.keys()])).map(({ id }) => texts.get(id) as IndexedText),
      );
      saveCursor(sql, "search", last.id);
    });
    doneCount += mails.length;
    onProgress(doneCount);
  }
}

/** The matching docs, oldest first, in pages. */
export async function* searchDocs(
  store: Store,
  query: DocQuery,
  onProgress: (doneCount: number) => void,
): AsyncGenerator<{ doc: Doc; sources: Source[] }[]> {
  if (query.terms.length > 0) await indexDeferredTerms(createBackgroundStore(store), onProgress);
  const ids = await searchDocIds(store, query);
  for (let start = 0; start < ids.length; start += PAGE_SIZE) {
    const page = ids.slice(start, start + PAGE_SIZE);
    const [docs, sources] = await Promise.all([loadDocs(store, page), loadSources(store, page)]);
    yield docs.sort(compareDocsByTime).map((doc) => ({ doc, sources: sources.get(doc.id) ?? [] }));
  }
}
