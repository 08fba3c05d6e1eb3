// What the index's commands share: catching up with new mail, and the serializers of docs and threads.
import type { ThreadView } from "../app/index/conversations.ts";
import { formatSource, type Source } from "../store/sources.ts";
import type { Store } from "../store/sql.ts";
import type { Doc } from "../threading/doc.ts";
import { formatCount } from "../util/text.ts";
import { printProgress, styleOutput } from "./terminal.ts";

export async function linkNewMail(store: Store): Promise<void> {
  const { linkAllPending } = await import("../app/index/lookup.ts");
  await linkAllPending(store, (count) => printProgress(`Linking new mail: ${formatCount(count)}`));
}

/** ISO 8601 for a Date header, the text as written for a date without a zone, or null. */
export const serializeDate = (date: string): string | null =>
  date.replace(/^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)$/, "$1T$2.000Z") || null;

export function serializeSummary({ author, date, subject }: ThreadView["summary"]) {
  return { from: author, date: serializeDate(date), subject };
}

export function serializeDoc(doc: Doc, sources: Source[] = []) {
  return {
    doc: doc.id,
    thread: doc.thread,
    sources: sources.map(formatSource),
    to: doc.recipients,
    ...serializeSummary(doc),
  };
}

export function serializeThread({ thread, docs, parent, conversation, summary }: ThreadView) {
  return {
    thread,
    docs: docs.map(({ id }) => id),
    parent: parent?.thread ?? null,
    parentDocs: parent?.docs.map(({ id }) => id) ?? [],
    conversation,
    ...serializeSummary(summary),
  };
}

export function formatSummary({ author, date, subject }: ThreadView["summary"]): string {
  return [author || "(no sender)", date, styleOutput("bold", subject || "(no subject)")].filter(Boolean).join("  ");
}

export function formatThreadTitle({ docs, summary }: ThreadView): string {
  if (docs.length > 0) return formatSummary(summary);
  return styleOutput("dim", [summary.author, summary.date, "(known only from a reply)"].filter(Boolean).join("  "));
}
