// Answers queries about one doc or thread.
import { basename, resolve } from "node:path";
import { distance } from "fastest-levenshtein";
import { getDeliveryState } from "../../policy/bulk.ts";
import { loadBulks } from "../../store/bulks.ts";
import { listAdjacentIds, loadDocs } from "../../store/docs.ts";
import { loadDocMails, loadMailsByQueueId, type StoredMail } from "../../store/mails.ts";
import { listSourceDocIds, loadSources, type Source } from "../../store/sources.ts";
import type { Reader, Store } from "../../store/sql.ts";
import { findThreadsByPrefix, loadThreadLinks } from "../../store/threads.ts";
import { loadVariantsById } from "../../store/variants.ts";
import { type CopyEvidence, getCopyEvidence } from "../../threading/copies.ts";
import type { Doc } from "../../threading/doc.ts";
import { getLinkEvidence, type LinkEvidence } from "../../threading/parent.ts";
import { resolveId } from "../resolve-id.ts";
import { createBackgroundStore } from "./background-store.ts";
import { compareDocsByTime, loadConversation, type ThreadView } from "./conversations.ts";
import { linkPendingDocs } from "./pending.ts";

export interface DeliveryRecord {
  recipient: string;
  group: string;
  state: "held" | "delivered" | "digested";
  reason: string;
  queueId: string | null;
  bulk: number;
  receivedAt: number;
  sentAt: number | null;
}

export interface ResolvedDoc {
  doc: Doc;
  mails: StoredMail[];
}

export type LookupTarget = ResolvedDoc | { thread: string };

export interface Lookup {
  /** Undefined for a placeholder. */
  doc: Doc | undefined;
  view: ThreadView;
  conversation: ThreadView[];
  /** By doc id. */
  sources: Map<string, Source[]>;
  /** By thread. */
  linkEvidence: Map<string, LinkEvidence | undefined>;
  /** By doc id: why it is a copy of `doc`, or in another thread of that thread's earliest doc. */
  copyEvidence: Map<string, CopyEvidence>;
  outcomes: DeliveryRecord[];
}

export async function linkAllPending(store: Store, onProgress: (linkedCount: number) => void): Promise<void> {
  const background = createBackgroundStore(store);
  for (let total = 0, count = await linkPendingDocs(background); count > 0; count = await linkPendingDocs(background)) {
    total += count;
    onProgress(total);
  }
}

async function loadOutcomes(sql: Reader, mails: StoredMail[]): Promise<DeliveryRecord[]> {
  const bulks = new Map(
    (
      await loadBulks(
        sql,
        mails.map(({ bulk }) => bulk),
      )
    ).map((bulk) => [bulk.id, bulk]),
  );
  return mails.flatMap(({ bulk: bulkId, group_id, reason, queue_id, received_at }): DeliveryRecord[] => {
    const bulk = bulks.get(bulkId);
    if (!bulk) return [];
    const { recipient, sentAt } = bulk;
    const state = getDeliveryState(bulk);
    return [
      { recipient, group: group_id, state, reason, queueId: queue_id, bulk: bulkId, receivedAt: received_at, sentAt },
    ];
  });
}

async function loadMailDocs(sql: Reader, mails: StoredMail[]): Promise<ResolvedDoc[]> {
  const docs = await loadDocs(
    sql,
    mails.map((mail) => mail.doc),
  );
  return docs.map((doc) => ({ doc, mails: mails.filter((mail) => mail.doc === doc.id) }));
}

/** The docs that a doc id, with or without brackets, or a queue id names. */
export async function resolveDoc(sql: Reader, id: string): Promise<ResolvedDoc[]> {
  const [doc] = await loadDocs(sql, [id, id.trim().replace(/^<(.*)>$/, "$1")]);
  return doc
    ? [{ doc, mails: await loadDocMails(sql, doc.id) }]
    : loadMailDocs(sql, await loadMailsByQueueId(sql, [id]));
}

async function resolvePath(sql: Reader, id: string): Promise<ResolvedDoc[]> {
  const [, path, position] = /^(.*)#(\d{1,15})$/s.exec(id) ?? [];
  const docIds = [
    ...(await listSourceDocIds(sql, resolve(id))),
    ...(path ? await listSourceDocIds(sql, resolve(path), Number(position)) : []),
  ];
  return (await Array.fromAsync(docIds, (docId) => resolveDoc(sql, docId))).flat();
}

/** Resolves any id that Bulkdozer prints. Throws if it names nothing. */
export async function resolveLookupId(sql: Reader, id: string): Promise<LookupTarget[]> {
  const resolvers: (() => Promise<LookupTarget[]>)[] = [
    () => resolveDoc(sql, id),
    () => resolvePath(sql, id),
    async () => loadMailDocs(sql, (await resolveId(sql, id))?.mails ?? []),
    async () =>
      (/^[\da-f]{8,32}$/i.test(id) ? await findThreadsByPrefix(sql, id.toLowerCase()) : []).map((thread) => ({
        thread,
      })),
  ];
  for (const resolver of resolvers) {
    const targets = await resolver();
    if (targets.length > 0) return targets;
  }
  throw await createUnknownDocError(sql, id);
}

async function explainCopies(
  sql: Reader,
  conversation: ThreadView[],
  target: Doc | undefined,
): Promise<Map<string, CopyEvidence>> {
  const threads = conversation.filter(({ docs }) => docs.length > 1);
  const variants = await loadVariantsById(
    sql,
    threads.flatMap(({ docs }) => docs.flatMap(({ variant }) => variant ?? [])),
  );
  const features = new Map(variants.map((variant) => [variant.id, variant.features]));
  const evidence = new Map<string, CopyEvidence>();
  for (const { thread, docs } of threads) {
    const reference = target?.thread === thread ? target : (docs.toSorted(compareDocsByTime)[0] as Doc);
    for (const { id, variant } of docs) {
      const [a, b] = [features.get(reference.variant ?? 0), features.get(variant ?? 0)];
      // A deferred doc has no variant, and is in its thread by its signature.
      if (id !== reference.id) evidence.set(id, a && b ? getCopyEvidence(a, b) : "same-text");
    }
  }
  return evidence;
}

export async function lookUpTarget(sql: Reader, target: LookupTarget): Promise<Lookup> {
  // Another process may have merged the doc's thread since it was resolved.
  const thread = "doc" in target ? ((await loadDocs(sql, [target.doc.id]))[0] ?? target.doc).thread : target.thread;
  const conversation = await loadConversation(sql, thread);
  const view = conversation.find((candidate) => candidate.thread === thread) as ThreadView;
  const doc = "doc" in target ? { ...target.doc, thread } : view.docs.toSorted(compareDocsByTime)[0];
  const mails = "doc" in target ? target.mails : doc ? await loadDocMails(sql, doc.id) : [];
  const links = await loadThreadLinks(
    sql,
    conversation.flatMap((other) => (other.parent ? other.thread : [])),
  );
  return {
    doc,
    view,
    conversation,
    sources: await loadSources(
      sql,
      conversation.flatMap(({ docs }) => docs.map(({ id }) => id)),
    ),
    linkEvidence: new Map(links.entries().map(([signature, link]) => [signature, getLinkEvidence(link?.score ?? 0)])),
    copyEvidence: await explainCopies(sql, conversation, doc),
    outcomes: await loadOutcomes(sql, mails),
  };
}

/** The error for an id that names no doc, with the most similar ids that do. */
export async function createUnknownDocError(sql: Reader, id: string): Promise<Error> {
  // A file's doc has the file's name as its id, without the directory.
  const name = /\.(?:txt|eml|msg)$/i.test(id) ? basename(id) : id;
  const query = name.toLowerCase().slice(0, 500);
  const similar = (await listAdjacentIds(sql, name))
    .map((other) => ({
      other,
      editCount: other.toLowerCase().startsWith(query) ? 0.5 : distance(query, other.toLowerCase()),
    }))
    .filter(({ editCount }) => editCount <= Math.max(2, query.length / 3))
    .sort((a, b) => a.editCount - b.editCount)
    .slice(0, 3);
  const hint = similar.length > 0 ? `. Near it: ${similar.map(({ other }) => other).join(", ")}` : "";
  return new Error(`no doc has the id ${id}${hint}`);
}
