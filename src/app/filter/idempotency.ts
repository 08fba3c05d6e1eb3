// Mail that the store already has: the mail server's retry, or our own output that has come back.
import { isImmediate } from "../../policy/bulk.ts";
import { loadBodies } from "../../store/bodies.ts";
import { loadBulks } from "../../store/bulks.ts";
import { loadMailsSentAlone, type StoredMail } from "../../store/mails.ts";
import type { Reader, Transaction } from "../../store/sql.ts";
import type { Outcome } from "../../telemetry/events.ts";
import type { Doc } from "../../threading/doc.ts";
import { computeHash } from "../../util/hash.ts";
import type { Outbox } from "../delivery/outbox.ts";
import type { ClassifiedMail, IntakeResult } from "./types.ts";

export function computeRetryKey({ envelope: { queueId, recipient }, rawHash }: ClassifiedMail): string | null {
  return queueId ? computeHash([queueId, recipient, rawHash]) : null;
}

/** Answers the retry of a stored mail. If the process that was to send it has died, this one sends it. */
export async function resumeRetry(sql: Transaction, outbox: Outbox, mail: StoredMail): Promise<IntakeResult> {
  const bulk = outbox.get(mail.bulk) ?? outbox.track(await loadBulks(sql, [mail.bulk]))[0];
  const isDelivered = bulk !== undefined && isImmediate(bulk);
  const isOrphaned = isDelivered && bulk.dueAt !== null && !(await sql.listLiveClaims()).has(bulk.claim ?? "");
  const outcome: Outcome = {
    doc: mail.doc,
    action: isDelivered ? "deliver" : "hold",
    group: mail.group_id,
    reason: "retry",
  };
  return { outcome, claimed: isOrphaned ? await outbox.claim([bulk]) : undefined };
}

/** Whether we passed this doc on to this recipient, and it is back with nothing added but trace headers. */
export async function isOwnOutput(sql: Reader, doc: Doc, { envelope, raw }: ClassifiedMail): Promise<boolean> {
  const sent = (await loadMailsSentAlone(sql, doc.id, envelope.recipient)).filter(
    ({ size }) => size > 0 && size < raw.length,
  );
  if (sent.length === 0 || !/^received:/im.test(raw.toString("latin1", 0, 2000))) return false;
  return (await loadBodies(sql, sent)).values().some((body) => body.equals(raw.subarray(-body.length)));
}
