import type { ThreadView } from "../app/index/conversations.ts";
import type { DeliveryRecord, Lookup } from "../app/index/lookup.ts";
import { formatSource } from "../store/sources.ts";
import type { Doc } from "../threading/doc.ts";
import { formatCount, toSingleLine } from "../util/text.ts";
import { formatIsoTime, formatTime } from "../util/time.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION, withServices } from "./define.ts";
import { formatThreadTitle, linkNewMail, serializeDoc, serializeSummary, serializeThread } from "./doc-output.ts";
import { formatJson, printLines, styleOutput, waitForDrain } from "./terminal.ts";

const MAX_COPIES_SHOWN = 10;
const MAX_INDENT_LENGTH = 120;

function formatCopy({ id, date, recipients }: Doc, { doc, sources, copyEvidence }: Lookup): string[] {
  const details = [
    date,
    recipients && `to ${toSingleLine(recipients, 100)}`,
    copyEvidence.has(id) && `copy: ${copyEvidence.get(id)}`,
  ];
  return [
    id === doc?.id ? styleOutput("green", `* ${toSingleLine(id)}  <- this doc`) : `- ${toSingleLine(id)}`,
    ...[details.filter(Boolean).join("  "), ...(sources.get(id) ?? []).map(formatSource)]
      .filter(Boolean)
      .map((line) => styleOutput("dim", `    ${toSingleLine(line)}`)),
  ];
}

function formatCopies({ docs }: ThreadView, lookup: Lookup): string[] {
  const shown = docs.filter(({ id }, index) => index < MAX_COPIES_SHOWN || id === lookup.doc?.id);
  const lines = shown.flatMap((doc) => formatCopy(doc, lookup));
  return docs.length > shown.length
    ? [...lines, `  and ${formatCount(docs.length - shown.length)} more copies`]
    : lines;
}

function* formatTree(lookup: Lookup): Generator<string> {
  const indents = new Map<ThreadView | undefined, string>();
  for (const view of lookup.conversation) {
    const outer = indents.get(view.parent) ?? "";
    const [branch, continuation] = !view.parent
      ? ["", ""]
      : view.parent.children.at(-1) === view
        ? ["└─ ", "   "]
        : ["├─ ", "│  "];
    const indent = (outer + continuation).slice(-MAX_INDENT_LENGTH);
    indents.set(view, indent);
    const evidence = lookup.linkEvidence.get(view.thread);
    yield outer + branch + formatThreadTitle(view) + (evidence ? styleOutput("dim", `  (link: ${evidence})`) : "");
    for (const line of formatCopies(view, lookup)) yield `${indent}${view.children.length > 0 ? "│" : " "} ${line}`;
  }
}

function formatOutcome({ recipient, state, group, reason, bulk, receivedAt, sentAt }: DeliveryRecord): string {
  const time = `${sentAt === null ? "since" : "at"} ${formatTime(sentAt ?? receivedAt)} UTC`;
  return `For ${toSingleLine(recipient)}: ${state} ${time} (${reason}, group ${group}, bulk ${bulk})`;
}

function serializeOutcome({
  recipient,
  group,
  state,
  reason,
  queueId,
  bulk,
  receivedAt,
  sentAt,
}: DeliveryRecord): object {
  return {
    recipient,
    group,
    state,
    reason,
    queueId,
    bulk,
    receivedAt: formatIsoTime(receivedAt),
    sentAt: formatIsoTime(sentAt),
  };
}

function serializeLookup({ doc, view, sources, linkEvidence, copyEvidence, outcomes }: Lookup): object {
  const ancestors: string[] = [];
  for (let ancestor = view.parent; ancestor; ancestor = ancestor.parent) ancestors.push(ancestor.thread);
  const copies = view.docs.filter(({ id }) => id !== doc?.id);
  return {
    doc: null,
    sources: [],
    to: "",
    ...serializeThread(view),
    ...(doc && serializeDoc(doc, sources.get(doc.id))),
    ancestors,
    children: view.children.map(({ thread }) => thread),
    copies: copies.map((copy) => serializeDoc(copy, sources.get(copy.id))),
    parentSummary: view.parent ? serializeSummary(view.parent.summary) : null,
    evidence: {
      parent: linkEvidence.get(view.thread) ?? null,
      copies: copies.map(({ id }) => ({ doc: id, reason: copyEvidence.get(id) })),
    },
    outcomes: outcomes.map(serializeOutcome),
  };
}

export const defineLookup: CommandDefinition = (program) => {
  defineCommand(
    program,
    "lookup <doc>",
    "show a doc's conversation, and what became of the mail",
    "bulkdozer lookup offer.txt",
    "bulkdozer lookup archive.mbox#17",
    "bulkdozer lookup 1xN2bw-000uaE-1A",
  )
    .option(...JSON_OPTION)
    .action((id: string, options: { json?: boolean }) =>
      withServices(async ({ store }) => {
        const { lookUpTarget, resolveLookupId } = await import("../app/index/lookup.ts");
        await linkNewMail(store);
        for (const target of await resolveLookupId(store, id)) {
          const lookup = await lookUpTarget(store, target);
          const outcomes = lookup.outcomes.length > 0 ? ["", ...lookup.outcomes.map(formatOutcome)] : [];
          printLines(
            options.json ? formatJson(serializeLookup(lookup)) : [...formatTree(lookup), ...outcomes].join("\n"),
          );
          await waitForDrain();
        }
      }),
    );
};
