// Loads whole conversations, each in reading order: a thread, then its replies by date.
import { loadThreadDocs } from "../../store/docs.ts";
import type { Reader } from "../../store/sql.ts";
import {
  countConversationDocs,
  loadAncestors,
  loadDescendants,
  loadRoots,
  type RootPosition,
} from "../../store/threads.ts";
import { loadThreadVariants } from "../../store/variants.ts";
import { type Doc, formatAuthor } from "../../threading/doc.ts";
import { paginate } from "../../util/paginate.ts";

export interface ThreadView {
  thread: string;
  /** The signature of the conversation's root. */
  conversation: string;
  depth: number;
  /** By id. Empty for a placeholder. */
  docs: Doc[];
  /** Those of its earliest doc, or what a reply quotes of a placeholder. */
  summary: Pick<Doc, "author" | "date" | "subject">;
  parent: ThreadView | undefined;
  children: ThreadView[];
}

const ROOT_PAGE_SIZE = 100_000;
const MAX_PAGE_CONVERSATIONS = 200;
const MAX_PAGE_DOCS = 2000;

export const compareDocsByTime = (a: Doc, b: Doc): number =>
  (a.sent_at ?? Number.MAX_VALUE) - (b.sent_at ?? Number.MAX_VALUE) || (a.id < b.id ? -1 : 1);

async function loadPlaceholderSummaries(sql: Reader, threads: string[]): Promise<Map<string, ThreadView["summary"]>> {
  const summaries = new Map<string, ThreadView["summary"]>();
  for (const { thread, features } of threads.length > 0 ? await loadThreadVariants(sql, threads) : []) {
    if (features?.format !== "placeholder") continue;
    const known = summaries.get(thread);
    summaries.set(thread, {
      author: known?.author || formatAuthor(features),
      date: known?.date || features.dateText,
      subject: "",
    });
  }
  return summaries;
}

/** The threads of each root's conversation, its root first. */
async function loadConversations(sql: Reader, roots: string[]): Promise<ThreadView[][]> {
  const threads = await loadDescendants(sql, roots);
  const signatures = threads.map(({ signature }) => signature);
  const docs = Map.groupBy(await loadThreadDocs(sql, signatures), ({ thread }) => thread);
  const firstDocs = new Map(
    docs.entries().map(([thread, copies]) => [thread, copies.toSorted(compareDocsByTime)[0] as Doc]),
  );
  const placeholders = await loadPlaceholderSummaries(
    sql,
    signatures.filter((signature) => !docs.has(signature)),
  );
  const children = Map.groupBy(threads, ({ parent }) => parent);
  const getTime = (signature: string) => firstDocs.get(signature)?.sent_at ?? -Number.MAX_VALUE;
  return roots.map((conversation) => {
    const views: ThreadView[] = [];
    const stack: [string, ThreadView | undefined][] = [[conversation, undefined]];
    for (let top = stack.pop(); top; top = stack.pop()) {
      const [thread, parent] = top;
      const summary = firstDocs.get(thread) ?? placeholders.get(thread) ?? { author: "", date: "", subject: "" };
      const view = {
        thread,
        conversation,
        depth: parent ? parent.depth + 1 : 0,
        docs: docs.get(thread) ?? [],
        summary,
        parent,
        children: [],
      };
      views.push(view);
      parent?.children.push(view);
      const replies = (children.get(thread) ?? []).map(({ signature }) => signature);
      for (const reply of replies.sort((a, b) => getTime(b) - getTime(a) || (a < b ? 1 : -1)))
        stack.push([reply, view]);
    }
    return views;
  });
}

export async function loadConversation(sql: Reader, thread: string): Promise<ThreadView[]> {
  const root = (await loadAncestors(sql, [thread])).find(({ parent }) => parent === null)?.signature ?? thread;
  return (await loadConversations(sql, [root]))[0] as ThreadView[];
}

/** Every conversation, oldest first, in pages. */
export async function* iterateConversations(sql: Reader): AsyncGenerator<ThreadView[][]> {
  let position: RootPosition | undefined = { sentAt: Number.MIN_SAFE_INTEGER, signature: "" };
  while (position) {
    const roots: RootPosition[] = await loadRoots(sql, position, ROOT_PAGE_SIZE);
    for (let start = 0; start < roots.length; start += MAX_PAGE_CONVERSATIONS) {
      const signatures = roots.slice(start, start + MAX_PAGE_CONVERSATIONS).map(({ signature }) => signature);
      const docCounts = await countConversationDocs(sql, signatures);
      for (const page of paginate(signatures, (root) => docCounts.get(root) ?? 0, MAX_PAGE_DOCS))
        yield await loadConversations(sql, page);
    }
    position = roots[ROOT_PAGE_SIZE - 1];
  }
}
