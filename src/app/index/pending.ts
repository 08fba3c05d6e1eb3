// Links or defers the docs of filtered mail, at the next flush or query.
import type { Mail } from "../../mime/mail.ts";
import { createOpaqueMail, parseMail } from "../../mime/parse.ts";
import { loadBodies } from "../../store/bodies.ts";
import { loadDocs, saveDocs } from "../../store/docs.ts";
import { paginateMails } from "../../store/mails.ts";
import { deferUnreferencedDocs, loadPendingDocs, type PendingDoc } from "../../store/pending-docs.ts";
import type { Sql, Store } from "../../store/sql.ts";
import { reconcileThreads } from "../../store/threads.ts";
import { computeDeferredColumns, type Doc } from "../../threading/doc.ts";
import { rebuildMessage } from "../../threading/rebuild.ts";
import { type ExtractedMail, extractMail } from "./index-input.ts";
import { linkDocs, MAX_BATCH } from "./indexer.ts";
import { upgradeVariants } from "./upgrade.ts";

/** Has neither `columns` nor `extracted` if the mail's bytes are deleted. */
type PreparedDoc = PendingDoc & { columns?: Partial<Doc>; extracted?: ExtractedMail };

async function prepareDoc(pending: PendingDoc, raw: Buffer | undefined): Promise<PreparedDoc> {
  if (!raw) return pending;
  const prepare = async (mail: Mail) => {
    const columns = pending.deferredKey === null && !pending.isExempt && computeDeferredColumns(mail);
    return columns ? { ...pending, columns } : { ...pending, extracted: await extractMail(mail) };
  };
  // One mail that cannot be parsed must not block the docs after it.
  return parseMail(raw)
    .then(prepare)
    .catch(() => prepare(createOpaqueMail(raw)));
}

async function savePreparedDocs(sql: Sql, prepared: Map<string, PreparedDoc>): Promise<void> {
  // Another process may have handled some of them during parsing.
  const docs = (await loadDocs(sql, [...prepared.keys()])).filter(
    ({ id, pending_mail, deferred_key }) => pending_mail !== null && deferred_key === prepared.get(id)?.deferredKey,
  );
  const entries = docs.map((doc) => ({ ...(prepared.get(doc.id) as PreparedDoc), doc }));
  const deferrable = entries.filter(({ columns }) => columns);
  if (deferrable.length > 0) {
    saveDocs(
      sql,
      deferrable.map(({ doc, columns }) => ({ ...doc, ...columns })),
    );
    await reconcileThreads(
      sql,
      deferrable.map(({ doc }) => doc.thread),
    );
  }
  const inputs = entries
    .filter(({ columns }) => !columns)
    .map(({ doc, receivedAt, extracted }) => ({
      doc,
      filteredAt: receivedAt,
      ...(extracted ?? { message: rebuildMessage(doc, undefined), terms: "" }),
    }));
  if (inputs.length > 0) await linkDocs(sql, inputs);
}

/** Handles one page, and returns its size: 0 once no doc is pending. Parsing happens outside the transaction. */
export async function linkPendingDocs(store: Store): Promise<number> {
  const upgradedCount = await upgradeVariants(store);
  if (upgradedCount > 0) return upgradedCount;
  const page = await loadPendingDocs(store, MAX_BATCH.docs);
  if (page.some(({ deferredKey }) => deferredKey)) return (await store.write(deferUnreferencedDocs)) || page.length;
  const [pending = []] = paginateMails(page);
  if (pending.length === 0) return 0;
  const bodies = await loadBodies(store, pending);
  const prepared = new Map<string, PreparedDoc>();
  for (const mail of pending) prepared.set(mail.doc, await prepareDoc(mail, bodies.get(mail.id)));
  await store.write((sql) => savePreparedDocs(sql, prepared));
  return pending.length;
}
