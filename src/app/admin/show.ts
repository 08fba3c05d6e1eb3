import { formatMboxEntry } from "../../archive/mbox.ts";
import { parseMail } from "../../mime/parse.ts";
import type { Bulk } from "../../policy/bulk.ts";
import type { Mute } from "../../policy/mute.ts";
import { hasBody, loadBodies } from "../../store/bodies.ts";
import { loadBulks } from "../../store/bulks.ts";
import { loadDocs } from "../../store/docs.ts";
import { loadGroups } from "../../store/groups.ts";
import { iterateBulkMails, loadLatestBulkMails, loadLatestGroupMails, type StoredMail } from "../../store/mails.ts";
import { loadMutes } from "../../store/mutes.ts";
import type { Reader } from "../../store/sql.ts";
import type { Adapters } from "../adapters.ts";
import { resolveId, UnknownIdError } from "../resolve-id.ts";
import { describeGroups, type GroupView } from "./groups.ts";

export interface MailView {
  mail: StoredMail;
  bulk: Bulk;
  subject: string;
}

/** `mails` are a group's or a bulk's latest, or one mail's deliveries. `text` is null once the mail is deleted. */
export type ShownItem =
  | { type: "group"; view: GroupView; mails: MailView[] }
  | { type: "bulk"; bulk: Bulk; mails: MailView[] }
  | { type: "mail"; mails: MailView[]; text: string | null }
  | { type: "mute"; mute: Mute };

const MAX_LISTED_MAILS = 20;

async function describeMails(store: Reader, mails: StoredMail[]): Promise<MailView[]> {
  const [bulks, docs] = await Promise.all([
    loadBulks(
      store,
      mails.map(({ bulk }) => bulk),
    ),
    loadDocs(
      store,
      mails.map(({ doc }) => doc),
    ),
  ]);
  return mails.flatMap((mail) => {
    const bulk = bulks.find(({ id }) => id === mail.bulk);
    return bulk ? { mail, bulk, subject: docs.find(({ id }) => id === mail.doc)?.subject ?? "" } : [];
  });
}

/** The bytes of the latest of `mails` that still has them. */
async function loadLatestBody(store: Reader, mails: StoredMail[]): Promise<Buffer | undefined> {
  const latest = mails.findLast(hasBody);
  return latest && (await loadBodies(store, [latest])).get(latest.id);
}

export async function showItem(adapters: Adapters, id: string): Promise<ShownItem> {
  const { store } = adapters;
  const resolved = await resolveId(store, id);
  if (!resolved) {
    const [mute] = /^\d{1,15}$/.test(id) ? await loadMutes(store, [Number(id)]) : [];
    if (mute) return { type: "mute", mute };
    throw new UnknownIdError(id);
  }
  if (resolved.type === "bulk")
    return {
      ...resolved,
      mails: await describeMails(store, await loadLatestBulkMails(store, resolved.bulk.id, MAX_LISTED_MAILS)),
    };
  // Mail that is never held has a group id, but no group.
  const [view] =
    resolved.type === "group" ? await describeGroups(adapters, await loadGroups(store, [resolved.groupId])) : [];
  if (view)
    return {
      type: "group",
      view,
      mails: await describeMails(store, await loadLatestGroupMails(store, view.group.id, MAX_LISTED_MAILS)),
    };
  const raw = await loadLatestBody(store, resolved.mails);
  const text = raw
    ? await parseMail(raw).then(
        (mail) => mail.text,
        () => raw.toString(),
      )
    : null;
  return { type: "mail", mails: await describeMails(store, resolved.mails.slice(-MAX_LISTED_MAILS)), text };
}

/** A mail's bytes, a group's latest mail, or the mails of a bulk of several as an mbox. */
export async function* readRawMail(store: Reader, id: string): AsyncGenerator<Buffer> {
  const resolved = await resolveId(store, id);
  if (!resolved) throw new UnknownIdError(id);
  const latest = await loadLatestBody(store, resolved.mails);
  if (!latest) throw new Error(`${id} was sent longer ago than keep, and its mail is deleted`);
  if (resolved.type !== "bulk" || resolved.bulk.count === 1) return yield latest;
  for await (const page of iterateBulkMails(store, resolved.bulk.id)) {
    const bodies = await loadBodies(store, page);
    yield Buffer.concat(
      page.flatMap((mail) => formatMboxEntry(mail.sender, mail.received_at, bodies.get(mail.id) ?? Buffer.alloc(0))),
    );
  }
}
