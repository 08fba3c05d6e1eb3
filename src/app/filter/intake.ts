// The path of one mail, for the pipe, the server and replay alike: parse, classify, store and decide, send, record.
import { isDigestForRecipient } from "../../digest/message-id.ts";
import { isLoginCode } from "../../grouping/exempt.ts";
import type { Envelope, Mail } from "../../mime/mail.ts";
import { parseMail } from "../../mime/parse.ts";
import type { Outcome } from "../../telemetry/events.ts";
import type { Doc } from "../../threading/doc.ts";
import { isProbeAddress, removeRoutingSuffix } from "../../transport/transport.ts";
import { createBatcher, waitWithTimeout } from "../../util/concurrency.ts";
import { describeError } from "../../util/errors.ts";
import { computeHash } from "../../util/hash.ts";
import { SECOND } from "../../util/time.ts";
import { createDraftDoc } from "../index/draft.ts";
import type { Services } from "../services.ts";
import { type Classification, MailClassifier } from "./classify.ts";
import { consultPeers, type PeerExchange } from "./peers.ts";
import { acknowledgeProbe } from "./probe.ts";
import { admitMails } from "./transaction.ts";
import type { ClassifiedMail, IntakeResult } from "./types.ts";

export interface IncomingMail {
  raw: Buffer;
  /** The mail server says that we sent this mail ourselves. */
  isReturned?: boolean;
  /** For a mail from an archive, which has been parsed already, or could not be. */
  archived?: { name: string | undefined; mail: Mail | undefined };
}

/**
 * Takes a mail, and returns the function that filters it for one recipient. That resolves once the mail is passed on
 * or durably stored, and throws when the mail server must try again.
 */
export type Intake = (incoming: IncomingMail) => (envelope: Envelope) => Promise<Outcome>;

/** Exim gives the pipe a minute. This long after its start, a stored mail is left to the next flush. */
const PIPE_SEND_WAIT_MS = 45 * SECOND;

const LOOP_MESSAGE = "mail loop: this is our own output for the same recipient; sendmail or relay must skip the filter";

function reportDecision({ report }: Services, { queueId }: Envelope, outcome: Outcome, copies?: number): Outcome {
  report({ event: "decision", id: queueId, ...outcome, copies });
  return outcome;
}

function deferMail(services: Services, envelope: Envelope, reason: Outcome["reason"], message: string): never {
  reportDecision(services, envelope, { doc: "", group: "", action: "defer", reason });
  throw new Error(message);
}

async function passOnUnstored(
  services: Services,
  envelope: Envelope,
  chunks: Buffer[],
  reason: Outcome["reason"],
  cause?: string,
): Promise<Outcome> {
  await services.transport.send(envelope, chunks).catch((error) => {
    deferMail(services, envelope, reason, [cause, describeError(error)].filter(Boolean).join("; and "));
  });
  return reportDecision(services, envelope, { doc: "", group: "", action: "deliver", reason });
}

/** Without the store, the cache can still tell a repeat, which is deferred. Any other mail is passed on. */
async function handleStoreFailure(
  services: Services,
  mail: ClassifiedMail,
  peers: PeerExchange | undefined,
  error: unknown,
): Promise<Outcome> {
  const cause = describeError(error);
  services.report({ event: "trouble", error: cause });
  if (peers?.isSent)
    deferMail(
      services,
      mail.envelope,
      "store-failed",
      `the store failed, and this mail repeats one that was sent: ${cause}`,
    );
  const outcome = await passOnUnstored(services, mail.envelope, [mail.raw], "store-failed", cause);
  await peers?.publish(mail.mail.exact);
  return outcome;
}

/** The index outlives `keep`, so it must not get a subject that may contain a login code. */
function createDraft(name: string | undefined, mail: Mail, { exemption }: Classification, now: number): Doc {
  const draft = createDraftDoc(name, mail, now);
  return exemption && isLoginCode(mail) ? { ...draft, subject: "" } : draft;
}

/** A stored mail is answered after `getSendWaitMs()`, even if its send is still in progress. */
export function createIntake(services: Services, getSendWaitMs: () => number): Intake {
  const { settings, store, now } = services;
  const isUnfiltered = services.settingProblems.some(({ affects }) => affects !== "nothing");
  const admit = createBatcher((mails: ClassifiedMail[]) =>
    store.write((sql) => admitMails(sql, mails, settings, now())),
  );

  /** Returns true once the mail is held or sent. A send that fails is in the store, and `flush` retries it. */
  async function sendClaimed({ claimed, evaluation }: IntakeResult, raw: Buffer): Promise<boolean> {
    if (!claimed) return true;
    const sending = services.dispatcher.dispatch(claimed, {
      raw: new WeakRef(raw),
      orderKey: evaluation?.problem.checkKey,
    });
    return (await waitWithTimeout(sending, getSendWaitMs()))?.failedCount === 0;
  }

  return ({ raw, isReturned, archived }) => {
    const parsing = archived ? Promise.resolve(archived.mail) : parseMail(raw).catch(() => undefined);
    const preparing = parsing.then((parsed) => new MailClassifier(raw, parsed, settings));
    const rawHash = computeHash(raw);

    return async ({ recipient, ...rest }) => {
      const envelope = { ...rest, recipient: removeRoutingSuffix(recipient) };
      const classifier = await preparing;
      const { mail } = classifier;
      if (!archived && isProbeAddress(recipient)) return acknowledgeProbe(services, mail.messageId);
      if (isReturned || (!archived && isDigestForRecipient(envelope.recipient, mail.messageId)))
        deferMail(services, envelope, "loop", LOOP_MESSAGE);

      if (isUnfiltered) return passOnUnstored(services, envelope, [raw], "bad-settings");

      const classification = await classifier.classify(envelope);
      const peers = await consultPeers(services, classification);
      const draft = createDraft(archived?.name || mail.messageId || envelope.queueId, mail, classification, now());
      const known = { peer: peers?.peer ?? {}, peerCheckKey: peers?.checkKey ?? "", isArchived: Boolean(archived) };
      const classified = { ...classification, ...known, envelope, raw, rawHash, mail, draft };

      let result: IntakeResult;
      try {
        result = await admit(classified);
      } catch (error) {
        if (archived) throw error;
        return handleStoreFailure(services, classified, peers, error);
      }
      if (result.outcome.action === "defer") deferMail(services, envelope, "loop", LOOP_MESSAGE);

      const isHandled = await sendClaimed(result, raw);
      const copies = result.evaluation && (await peers?.publish(mail.exact, result.evaluation, isHandled));
      return reportDecision(services, envelope, result.outcome, copies);
    };
  };
}

/** Takes one mail from the pipe. A mail of several chunks is past the size limit: it is passed on, and not stored. */
export async function receiveChunks(
  services: Services,
  envelope: Envelope,
  chunks: Buffer[],
  isReturned: boolean,
): Promise<void> {
  if (chunks.length > 1 && !isReturned)
    await passOnUnstored(
      services,
      { ...envelope, recipient: removeRoutingSuffix(envelope.recipient) },
      chunks,
      "too-large",
    );
  else
    await createIntake(
      services,
      () => PIPE_SEND_WAIT_MS - process.uptime() * SECOND,
    )({ raw: chunks[0] as Buffer, isReturned })(envelope);
}
