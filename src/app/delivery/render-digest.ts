import { getFromAddress } from "../../config/load.ts";
import { buildContent, MAX_LISTED_PROBLEMS } from "../../digest/content.ts";
import { renderHtml } from "../../digest/html.ts";
import { createDigestMessageId } from "../../digest/message-id.ts";
import { findLatestMail } from "../../digest/problems.ts";
import { MAX_SAMPLE_COUNT, type SummarizedMail } from "../../digest/summary.ts";
import { renderText } from "../../digest/text.ts";
import { composeDigest, isEmbeddable } from "../../mime/compose.ts";
import { createOpaqueMail, parseMail } from "../../mime/parse.ts";
import { type Bulk, getDestination } from "../../policy/bulk.ts";
import { loadBodies } from "../../store/bodies.ts";
import { loadGroups } from "../../store/groups.ts";
import type { Reader } from "../../store/sql.ts";
import type { Adapters } from "../adapters.ts";
import type { Codec } from "./compress.ts";
import { loadProblems, summarizeBulk } from "./digest-problems.ts";

export interface DigestArchive {
  archive: Buffer;
  codec: Codec;
  /** The limit of the whole digest, as encoded. */
  maxSize: number;
}

const MAX_SAMPLE_BYTES = 1e6;
const MAX_HEADER_GROUPS = 1000;
const BASE64_RATIO = 1.37;

/** Those of `candidates` that differ, and fit into `maxBytes` together. */
async function loadSamples(store: Reader, candidates: SummarizedMail[], maxBytes: number): Promise<Buffer[]> {
  const selected = new Map<string, SummarizedMail>();
  let remainingBytes = Math.min(maxBytes, MAX_SAMPLE_BYTES);
  for (const mail of candidates) {
    if (selected.size === MAX_SAMPLE_COUNT || selected.has(mail.exactHash) || mail.size > remainingBytes) continue;
    selected.set(mail.exactHash, mail);
    remainingBytes -= mail.size;
  }
  const bodies = await loadBodies(store, [...selected.values()]);
  return [...selected.values()].flatMap(({ id }) => bodies.get(id) ?? []).filter(isEmbeddable);
}

export async function renderDigest(
  adapters: Adapters,
  bulk: Bulk,
  { archive, codec, maxSize }: DigestArchive,
): Promise<Buffer> {
  const { store, settings } = adapters;
  const summary = await summarizeBulk(store, bulk);
  const problems = await loadProblems(adapters, summary);
  const latestMail = findLatestMail([...summary.checks.values()]) as SummarizedMail;
  const [raw = Buffer.alloc(0)] = (await loadBodies(store, [latestMail])).values();
  const latest = await parseMail(raw).catch(() => createOpaqueMail(raw));
  const [now, archiveName] = [adapters.now(), `held-${bulk.id}.mbox.${codec.suffix}`];
  const content = buildContent({
    bulk,
    summary,
    problems: problems.slice(0, MAX_LISTED_PROBLEMS),
    problemCount: problems.length,
    latest,
    archiveName,
    now,
  });
  const [text, html] = [renderText(content), renderHtml(content)];

  const groupIds = [...new Set(summary.checks.values().map((check) => check.latest.groupId))];
  const kind =
    bulk.kind === "burst" || bulk.kind === "overflow" ? bulk.kind : groupIds.length > 1 ? "summary" : "repeats";
  const [parent] = groupIds.length === 1 ? await loadGroups(store, groupIds) : [];
  // Half of what is left, since the text is encoded too and the samples' lines gain a CR.
  const freeBytes = (maxSize - BASE64_RATIO * archive.length - 3 * (text.length + html.length)) / 2;
  const from = getFromAddress(settings);
  return composeDigest({
    from,
    to: getDestination(bulk),
    replyTo: summary.senders.counts.size === 1 ? summary.senders.latest : "",
    subject: content.subject,
    kind,
    groupIds: groupIds.slice(0, MAX_HEADER_GROUPS),
    count: bulk.count,
    messageId: createDigestMessageId(bulk, from.slice(from.lastIndexOf("@") + 1)),
    parentId: parent?.threadMessageId ?? "",
    date: now,
    text,
    html,
    archive: { name: archiveName, type: codec.type, bytes: archive },
    samples: await loadSamples(store, [...problems.map((problem) => problem.latest), ...summary.samples], freeBytes),
  });
}
