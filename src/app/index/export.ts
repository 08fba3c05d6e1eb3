// Selects the docs to export, one conversation at a time.
import { formatMboxEntry } from "../../archive/mbox.ts";
import { parseArchiveEntry } from "../../archive/reader.ts";
import { inlineAttachedMail } from "../../mime/attached-mail.ts";
import { loadSources, type Source } from "../../store/sources.ts";
import type { Reader } from "../../store/sql.ts";
import type { Doc } from "../../threading/doc.ts";
import { parsePerson } from "../../threading/header-block.ts";
import {
  containsContent,
  extractReviewContent,
  type ReviewContent,
  selectUniqueDocs,
} from "../../threading/selection.ts";
import { compareDocsByTime, iterateConversations, type ThreadView } from "./conversations.ts";
import { type Original, OriginalReader } from "./originals.ts";

export interface ExportOptions {
  selection: "all" | "unique" | "inclusive";
  needsOriginals: boolean;
  onProblem(message: string): void;
}

export interface ExportedDoc {
  doc: Doc;
  view: ThreadView;
  sources: Source[];
  original: Original | undefined;
}

type ReadOriginal = (doc: Doc) => Promise<Original | undefined>;

/** Bounds the text that is kept for comparison. A mail that no retained text contains is exported. */
const MAX_RETAINED_LETTERS = 10e6;

async function parseOriginal(original: Original | undefined): Promise<ReviewContent | undefined> {
  const mail = original && (await parseArchiveEntry(original).catch(() => undefined));
  return mail && extractReviewContent(await inlineAttachedMail(mail));
}

/** Visits replies before their parents, and keeps each doc that no kept copy or descendant contains. */
async function selectInclusiveDocs(
  views: ThreadView[],
  candidates: Map<ThreadView, Doc[]>,
  read: ReadOriginal,
): Promise<Set<Doc>> {
  const selected = new Set<Doc>();
  // Reverse reading order makes the contents kept for a thread's descendants the last ones in this list.
  const kept: { content: ReviewContent; thread: number }[] = [];
  const subtreeEnds = new Map<ThreadView, number>();
  let letterCount = 0;
  for (let index = views.length - 1; index >= 0; index--) {
    const view = views[index] as ThreadView;
    const subtreeEnd = subtreeEnds.get(view.children.at(-1) as ThreadView) ?? index;
    subtreeEnds.set(view, subtreeEnd);
    for (const doc of (candidates.get(view) ?? []).toReversed()) {
      const content = await parseOriginal(await read(doc));
      const isContained = ({ content: outer, thread }: (typeof kept)[number]) =>
        content !== undefined &&
        thread <= subtreeEnd &&
        containsContent(outer, content, thread === index ? "copy" : "descendant");
      if (kept.findLast(isContained)) continue;
      selected.add(doc);
      if (!content) continue;
      kept.push({ content, thread: index });
      letterCount += content.letters.length;
      while (letterCount > MAX_RETAINED_LETTERS) letterCount -= kept.shift()?.content.letters.length ?? letterCount;
    }
  }
  return selected;
}

export async function* exportDocs(
  sql: Reader,
  { selection, needsOriginals, onProblem }: ExportOptions,
): AsyncGenerator<ExportedDoc> {
  const reader = needsOriginals || selection === "inclusive" ? await OriginalReader.open(sql) : undefined;
  try {
    for await (const page of iterateConversations(sql)) {
      const sources = await loadSources(
        sql,
        page.flat().flatMap(({ docs }) => docs.map(({ id }) => id)),
      );
      const read = async (doc: Doc, report?: typeof onProblem) => reader?.read(doc, sources.get(doc.id) ?? [], report);
      for (const views of page) {
        const candidates = new Map<ThreadView, Doc[]>();
        for (const view of views) {
          const [readable, unreadable]: [Doc[], Doc[]] = [[], []];
          for (const doc of view.docs.toSorted(compareDocsByTime))
            ((await read(doc, onProblem)) ? readable : unreadable).push(doc);
          // `inclusive` compares every copy, since a gateway may have added text to one.
          candidates.set(
            view,
            selection === "unique" ? selectUniqueDocs([...readable, ...unreadable]) : [...readable, ...unreadable],
          );
        }
        const selected = selection === "inclusive" ? await selectInclusiveDocs(views, candidates, read) : undefined;
        for (const [view, docs] of candidates) {
          for (const doc of docs) {
            if (selected?.has(doc) ?? true)
              yield {
                doc,
                view,
                sources: sources.get(doc.id) ?? [],
                original: needsOriginals ? await read(doc) : undefined,
              };
          }
        }
      }
    }
  } finally {
    await reader?.close();
  }
}

/** An mboxrd entry with the original's bytes, converted if they are not RFC 822. */
export async function formatOriginal(doc: Doc, original: Original): Promise<Buffer[]> {
  let { raw } = original;
  if (original.format) {
    const { convertMsg, convertSavedText } = await import("../../archive/convert.ts");
    const mail = original.format === "text" ? await parseArchiveEntry(original) : undefined;
    if (!mail) raw = await convertMsg(raw);
    else if (mail.isSavedText || raw.includes(0)) raw = await convertSavedText(raw, mail);
  }
  return formatMboxEntry(original.sender ?? parsePerson(doc.author).address, doc.sent_at ?? doc.seen_at, raw);
}
