// Resolves any id that Bulkdozer prints: a group's, a bulk's number, a digest's Message-ID, a doc's or a queue id.
import { parseDigestMessageId } from "../digest/message-id.ts";
import { type Bulk, getDestination } from "../policy/bulk.ts";
import { loadBulks, loadUnsentBulks, loadUnsentGroupBulks } from "../store/bulks.ts";
import {
  countBulkMailsByGroup,
  loadDocMails,
  loadLatestBulkMails,
  loadLatestGroupMails,
  loadMailsByQueueId,
  type StoredMail,
} from "../store/mails.ts";
import type { Reader } from "../store/sql.ts";

/** `mails` has a group's or a bulk's latest mail, and for a doc or a queue id one mail for each delivery. */
export type ResolvedId =
  | { type: "group"; groupId: string; mails: StoredMail[] }
  | { type: "bulk"; bulk: Bulk; mails: StoredMail[] }
  | { type: "mail"; mails: StoredMail[] };

export class UnknownIdError extends Error {
  constructor(id: string) {
    super(`no group, bulk or filtered mail has the id ${id}: see bulkdozer groups and bulkdozer status`);
  }
}

/** Follows a bulk that was merged to the one that has its mails. */
async function findBulk(sql: Reader, id: string): Promise<Bulk | undefined> {
  const digest = parseDigestMessageId(id);
  if (!digest && !/^\d{1,15}$/.test(id)) return undefined;
  const [bulk] = await loadBulks(sql, [digest?.bulk ?? Number(id)]);
  // Another relay's digest may have the number of one of our bulks.
  if (!bulk || (digest && !digest.isFor(bulk.recipient) && !digest.isFor(getDestination(bulk)))) return undefined;
  return bulk.mergedInto === null ? bulk : (await loadBulks(sql, [bulk.mergedInto]))[0];
}

export async function resolveId(sql: Reader, input: string): Promise<ResolvedId | undefined> {
  const id = input.trim().replace(/^<(.*)>$/s, "$1");
  const groupId = id.toLowerCase();
  const groupMails = await loadLatestGroupMails(sql, groupId, 1);
  if (groupMails.length > 0) return { type: "group", groupId, mails: groupMails };
  const bulk = await findBulk(sql, id);
  if (bulk) return { type: "bulk", bulk, mails: await loadLatestBulkMails(sql, bulk.id, 1) };
  const docMails = await loadDocMails(sql, id);
  const mails = docMails.length > 0 ? docMails : await loadMailsByQueueId(sql, [id]);
  return mails.length > 0 ? { type: "mail", mails } : undefined;
}

/** A group names its unsent bulks, or else its latest. A recipient's address names all of its unsent bulks. */
export async function resolveBulks(sql: Reader, id: string): Promise<Bulk[]> {
  const resolved = await resolveId(sql, id);
  if (resolved?.type === "bulk") return [resolved.bulk];
  if (resolved) {
    const unsent = resolved.type === "group" ? await loadUnsentGroupBulks(sql, resolved.groupId) : [];
    return unsent.length > 0
      ? unsent
      : loadBulks(
          sql,
          resolved.mails.map(({ bulk }) => bulk),
        );
  }
  const address = id.trim().toLowerCase();
  const bulks = (await loadUnsentBulks(sql)).filter((bulk) => getDestination(bulk).toLowerCase() === address);
  if (bulks.length === 0) throw new UnknownIdError(id);
  return bulks;
}

/** The groups of all the mail that `id` names. */
export async function resolveGroupIds(sql: Reader, id: string): Promise<string[]> {
  const resolved = await resolveId(sql, id);
  if (!resolved) throw new UnknownIdError(id);
  if (resolved.type === "bulk") return (await countBulkMailsByGroup(sql, resolved.bulk.id)).map(({ group }) => group);
  return [...new Set(resolved.mails.map(({ group_id }) => group_id))];
}
