// Adds docs to the thread index.
import { loadCounters, saveCounters } from "../../store/counters.ts";
import { DocRegistry, saveDocs } from "../../store/docs.ts";
import { RESUMED, resumeDeferredDocs } from "../../store/pending-docs.ts";
import { saveSources } from "../../store/sources.ts";
import type { Sql } from "../../store/sql.ts";
import { type IndexedText, saveTexts } from "../../store/texts.ts";
import { loadAliases } from "../../store/threads.ts";
import { computeKey } from "../../threading/index-keys.ts";
import { getComparableText, getSentTime } from "../../threading/message.ts";
import type { IndexInput } from "./index-input.ts";
import { Linker } from "./linker.ts";

/** Small enough that a filter on the same store waits only briefly. */
export const MAX_BATCH = { docs: 500, letters: 6e5 };

type LinkInput = IndexInput & { filteredAt: number | null };

async function resumeRelatedDocs(sql: Sql, inputs: LinkInput[]): Promise<void> {
  const messages = inputs.filter(({ doc }) => doc.deferred_key !== RESUMED).map(({ message }) => message);
  const idKeys = messages.flatMap(({ features, content }) => [
    features.messageIdKey,
    ...content.references.map((id) => computeKey("id", id)),
  ]);
  const subjects = new Set(messages.flatMap(({ features }) => [features.subjectKey, features.quoted.subjectKey]));
  await resumeDeferredDocs(
    sql,
    idKeys,
    Array.from(subjects, (subject) => computeKey("subject", subject)),
  );
}

export async function linkDocs(sql: Sql, inputs: LinkInput[]): Promise<void> {
  const docs = inputs.map(({ doc }) => doc);
  const previousThreads = docs.map(({ thread }) => thread);
  const previousVariantIds = docs.flatMap(({ variant }) => variant ?? []);
  const [counters, formatOneThreads] = await Promise.all([
    loadCounters(sql),
    loadAliases(
      sql,
      docs.map(({ content }) => content),
    ),
  ]);
  await resumeRelatedDocs(sql, inputs);
  const linker = new Linker(sql, counters);
  await linker.add(inputs.map(({ message }) => message));
  const texts = new Map<number, IndexedText>();
  for (const { doc, message, terms, filteredAt } of inputs) {
    const { id, thread } = linker.getVariant(message);
    linker.mergeThreads(thread, formatOneThreads.get(doc.content) ?? thread);
    if (doc.variant !== null) linker.mergeThreads(thread, doc.thread);
    const columns = {
      variant: id,
      thread,
      pending_mail: null,
      deferred_key: null,
      sent_at: getSentTime(message.features),
    };
    Object.assign(doc, columns, { id_key: message.features.messageIdKey || null });
    if (terms) texts.set(id, { id, filteredAt, terms, text: getComparableText(message) });
  }
  saveDocs(sql, docs);
  saveTexts(sql, [...texts.values()]);
  await linker.save(previousThreads, previousVariantIds);
  saveCounters(sql, counters);
}

/** Returns the number of new docs. Of a doc that was ingested before, only the source is recorded. */
export async function indexDocs(sql: Sql, drafts: IndexInput[]): Promise<number> {
  const registry = await DocRegistry.load(
    sql,
    drafts.map(({ doc }) => doc),
  );
  const inputs: LinkInput[] = [];
  let addedCount = 0;
  const sources = drafts.flatMap((input) => {
    const draft = { ...input.doc, ingested: 1 };
    let doc = registry.find(draft);
    if (!doc) addedCount++;
    if (!doc?.ingested || doc.sending === null) {
      doc = registry.registerDoc(draft);
      inputs.push({ ...input, doc, filteredAt: null });
    }
    return input.source ? { ...input.source, doc: doc.id } : [];
  });
  if (inputs.length > 0) await linkDocs(sql, inputs);
  saveSources(sql, sources);
  return addedCount;
}
