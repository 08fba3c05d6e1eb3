// Converts the variants of format 1, a page at a time, before anything new is linked. Threads and links stay as they are.
// New copies join them by their text, which is normalized again, or by `content` if that text was not stored.
import { createMail } from "../../mime/parse.ts";
import { loadVariantDocs, saveDocs } from "../../store/docs.ts";
import { decodeFormatOneAuthor } from "../../store/feature-codec.ts";
import { loadCursor, saveCursor } from "../../store/index-cursors.ts";
import type { Sql, Store } from "../../store/sql.ts";
import { type IndexedText, loadTexts, saveTexts } from "../../store/texts.ts";
import { saveAliases } from "../../store/threads.ts";
import { loadVariantRows, saveVariants, type Variant } from "../../store/variants.ts";
import { listIndexKeys } from "../../threading/index-keys.ts";
import { parseMailTime } from "../../threading/mail-time.ts";
import { extractMessage, getComparableText } from "../../threading/message.ts";
import { parseDocDate, rebuildMessage } from "../../threading/rebuild.ts";
import { listMailTerms } from "./index-input.ts";
import { PostingIndex } from "./postings.ts";

const PAGE_SIZE = 100;

async function upgradePage(sql: Sql): Promise<number> {
  const rows = await loadVariantRows(sql, await loadCursor(sql, "upgrade"), PAGE_SIZE);
  const ids = rows.map(({ id }) => id);
  const docs = await loadVariantDocs(sql, ids);
  const docsByVariant = Map.groupBy(docs, ({ variant }) => variant);
  const oldTexts = new Map((await loadTexts(sql, ids)).map((text) => [text.id, text]));
  const texts: IndexedText[] = [];
  const variants = rows.map((row): Variant => {
    const [doc, ...copies] = docsByVariant.get(row.id) ?? [];
    if (!doc) {
      const author = row.features && extractMessage(createMail({ from: decodeFormatOneAuthor(row.features) })).features;
      return { ...row, features: author ? { ...author, format: "placeholder", signature: row.thread } : null };
    }
    const old = oldTexts.get(row.id);
    const message = rebuildMessage(doc, old?.text);
    if (old)
      texts.push({
        ...old,
        text: getComparableText(message),
        terms: listMailTerms({ ...old, subject: doc.subject, attachmentNames: [] }),
      });
    // Format 1 kept copies from different dates in one variant, so no single time describes it.
    const time = copies.every(({ date }) => date === doc.date) ? message.features.time : null;
    return { ...row, features: { ...message.features, time } };
  });
  const postings = new PostingIndex(sql);
  await postings.add(
    variants.flatMap(({ id, features }) => (features ? { id, keys: listIndexKeys(features, undefined) } : [])),
  );
  postings.save();
  saveVariants(sql, variants);
  saveTexts(sql, texts);
  saveDocs(
    sql,
    docs.map((doc) => ({ ...doc, sent_at: parseDocDate(doc.date) ?? parseMailTime(doc.date)?.candidates[0] ?? null })),
  );
  saveAliases(
    sql,
    docs.map(({ content, thread }) => ({ signature: content, thread })),
  );
  saveCursor(sql, "upgrade", ids.at(-1) ?? 0);
  return rows.length;
}

/** Returns the number of variants converted: 0 once none is left. */
export async function upgradeVariants(store: Store): Promise<number> {
  return (await loadCursor(store, "upgrade")) === 0 ? 0 : store.write(upgradePage);
}
