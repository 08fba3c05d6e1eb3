// Collects the rows of a batch of mails, with each distinct body once.
import { findBodyId, insertBodies } from "../../store/bodies.ts";
import { encodeDetails, NO_DETAILS } from "../../store/codecs.ts";
import { insertMails, loadMailsByQueueId, type StoredMail } from "../../store/mails.ts";
import type { Sql } from "../../store/sql.ts";
import { computeRetryKey } from "./idempotency.ts";
import type { MatchedMail } from "./identify.ts";
import type { ClassifiedMail } from "./types.ts";

export function serializeDetails(
  { mail, peerCheckKey }: ClassifiedMail,
  { problem, result }: MatchedMail,
  isNews: boolean,
): string {
  const { checkKey, burstKey, resource, state, measurements } = problem;
  const { errorLines, details: fields } = result;
  const from = mail.from.address;
  return encodeDetails({
    checkKey,
    peerCheckKey,
    burstKey: burstKey ?? "",
    resource,
    state,
    isNews,
    from,
    errorLines,
    measurements,
    fields,
  });
}

type Placement = Pick<StoredMail, "id" | "bulk" | "doc" | "group_id" | "reason" | "received_at"> &
  Partial<Pick<StoredMail, "host" | "details">>;

export class MailWriter {
  readonly #sql: Sql;
  readonly #rows: StoredMail[] = [];
  readonly #rowsByRetryKey = new Map<string | null, StoredMail>();
  readonly #bodyIds = new Map<string, number>();
  readonly #newBodies = new Map<number, Buffer>();

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async loadEarlierAttempts(mails: ClassifiedMail[]): Promise<void> {
    const queueIds = mails.flatMap(({ envelope }) => envelope.queueId ?? []);
    if (queueIds.length === 0) return;
    for (const row of await loadMailsByQueueId(this.#sql, queueIds)) this.#rowsByRetryKey.set(row.retry_key, row);
  }

  findEarlierAttempt(mail: ClassifiedMail): StoredMail | undefined {
    const key = this.#rowsByRetryKey.size > 0 && computeRetryKey(mail);
    return key ? this.#rowsByRetryKey.get(key) : undefined;
  }

  /** Only a mail whose doc is already stored can share a stored body, so `isKnownDoc` saves a query. */
  async add(mail: ClassifiedMail, placement: Placement, isKnownDoc: boolean): Promise<void> {
    const { envelope, raw, rawHash } = mail;
    const sharedId = this.#bodyIds.get(rawHash) ?? (isKnownDoc ? await findBodyId(this.#sql, rawHash) : undefined);
    const bodyId = sharedId ?? placement.id;
    if (sharedId === undefined) this.#newBodies.set(bodyId, raw);
    this.#bodyIds.set(rawHash, bodyId);
    const row: StoredMail = {
      id: placement.id,
      bulk: placement.bulk,
      doc: placement.doc,
      sender: envelope.sender,
      queue_id: envelope.queueId ?? null,
      retry_key: computeRetryKey(mail),
      group_id: placement.group_id,
      reason: placement.reason,
      received_at: placement.received_at,
      size: raw.length,
      exact: mail.mail.exact,
      host: placement.host ?? "",
      details: placement.details ?? NO_DETAILS,
      body_id: bodyId,
      body_hash: rawHash,
    };
    this.#rows.push(row);
    if (row.retry_key) this.#rowsByRetryKey.set(row.retry_key, row);
  }

  save(): void {
    insertMails(this.#sql, this.#rows);
    insertBodies(this.#sql, this.#newBodies);
  }
}
