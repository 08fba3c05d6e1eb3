// The listener of `serve`: LMTP on a socket, or SMTP on a port.
import { chmodSync, existsSync, lstatSync, unlinkSync } from "node:fs";
import { BlockList, connect, isIPv6 } from "node:net";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { SMTPServer, type SMTPServerDataStream, type SMTPServerSession } from "smtp-server";
import type { Endpoint, Network } from "../config/values.ts";
import type { Envelope } from "../mime/mail.ts";
import { createKeyedLimiter } from "../util/concurrency.ts";
import { describeError } from "../util/errors.ts";
import { LIMITS } from "../util/limits.ts";
import { formatSize } from "../util/text.ts";
import { MINUTE, SECOND } from "../util/time.ts";
import { convertLineEnds, extractQueueId, formatReceivedHeader, hasLooped, restorePunycode } from "./smtp-data.ts";

/**
 * Takes a mail, and returns a function for each of its recipients, which resolves once the mail is passed on or durably
 * stored. `isReturned` marks a mail whose trace shows a loop.
 */
export type Receiver = (raw: Buffer, isReturned: boolean) => (envelope: Envelope) => Promise<unknown>;

export interface Listener {
  /** Takes no more mail, and resolves once what was accepted has been answered. */
  close(): Promise<void>;
}

const MAX_CLIENT_COUNT = 500;
const MAX_RECIPIENT_COUNT = 1000;
const MAX_BYTES_IN_FLIGHT = 4 * LIMITS.mail;
const IDLE_TIMEOUT_MS = 5 * MINUTE;
const SMALL_MAIL_BYTES = 128e3;
const MEDIUM_MAIL_BYTES = 1e6;

const limitMediumMails = createKeyedLimiter(8);
const limitLargeMails = createKeyedLimiter(1);

const LOOPBACK: Network[] = [
  { address: "127.0.0.0", prefix: 8, family: "ipv4" },
  { address: "::1", prefix: 128, family: "ipv6" },
];

function createReply(responseCode: number, message: string): Error {
  return Object.assign(new Error(message), { responseCode });
}

/** A socket that a crash left behind is replaced, and one that is in use is not. */
async function clearStaleSocket(path: string): Promise<void> {
  // Node reports a missing directory as EACCES, and any file as EADDRINUSE.
  if (!existsSync(dirname(path))) throw new Error(`the directory ${dirname(path)} does not exist`);
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return;
  if (!stats.isSocket()) throw new Error(`${path} exists, and is not a socket`);
  const inUse = await new Promise((resolve) => {
    const probe = connect(path, () => resolve(probe.destroy())).on("error", () => resolve(false));
  });
  if (!inUse) unlinkSync(path);
}

export async function startListener(
  listenAddress: string | Endpoint,
  networks: Network[],
  receive: Receiver,
  idleTimeoutMs = IDLE_TIMEOUT_MS,
): Promise<Listener> {
  const lmtp = typeof listenAddress === "string";
  const allowList = new BlockList();
  for (const { address, prefix, family } of [...LOOPBACK, ...networks]) allowList.addSubnet(address, prefix, family);
  const bytesBySession = new Map<string, number>();
  // smtp-server keeps one of two recipients that differ only in case, or not at all, and LMTP owes each an answer.
  const recipients = new WeakMap<SMTPServerSession["envelope"], string[]>();
  const getRecipients = ({ envelope }: SMTPServerSession) => recipients.getOrInsertComputed(envelope, () => []);
  const pendingAnswers = new Set<Promise<unknown>>();
  let bytesInFlight = 0;
  let isClosing = false;

  function releaseBytes(session: SMTPServerSession): void {
    bytesInFlight -= bytesBySession.get(session.id) ?? 0;
    bytesBySession.delete(session.id);
  }

  function filterMail(chunks: Buffer[], session: SMTPServerSession): Promise<(string | Error)[]> {
    const whole = convertLineEnds(Buffer.concat(lmtp ? chunks : [formatReceivedHeader(session), ...chunks]));
    chunks.length = 0;
    const { queueId, raw } = lmtp ? extractQueueId(whole) : { queueId: undefined, raw: whole };
    const { mailFrom } = session.envelope;
    const sender = restorePunycode(mailFrom ? mailFrom.address : "", session);
    const deliver = receive(raw, !lmtp && hasLooped(raw));
    const replies = new Map<string, Promise<string | Error>>();
    const deliverAndReply = (recipient: string) =>
      deliver({ sender, recipient, queueId }).then(
        () => "OK",
        (error) => createReply(451, describeError(error)),
      );
    return Promise.all(
      getRecipients(session).map((recipient) => replies.getOrInsertComputed(recipient, deliverAndReply)),
    );
  }

  /** Filtering takes many times a mail's size in memory, so only a few large ones are filtered at once. */
  function filterWithConcurrencyLimit(
    chunks: Buffer[],
    size: number,
    session: SMTPServerSession,
  ): Promise<(string | Error)[]> {
    if (size <= SMALL_MAIL_BYTES) return filterMail(chunks, session);
    if (size <= MEDIUM_MAIL_BYTES) return limitMediumMails("", () => filterMail(chunks, session));
    // V8 frees buffers late, and the next large mail would add to them.
    return limitLargeMails("", () => filterMail(chunks, session).finally(() => globalThis.gc?.()));
  }

  function findRefusal(stream: SMTPServerDataStream): Error | undefined {
    // Over LMTP it is deferred, and Exim's retry takes the pipe, which passes it on.
    if (stream.byteLength > LIMITS.mail)
      return createReply(lmtp ? 451 : 552, `the mail is larger than ${formatSize(LIMITS.mail)}`);
    if (bytesInFlight > MAX_BYTES_IN_FLIGHT && stream.byteLength > SMALL_MAIL_BYTES)
      return createReply(451, "too much mail at once, try again later");
    return isClosing ? createReply(451, "shutting down, try again later") : undefined;
  }

  const server = new SMTPServer({
    lmtp,
    ...(!lmtp && { size: LIMITS.mail }),
    name: hostname(),
    banner: "Bulkdozer",
    greetingDelay: 0,
    disableReverseLookup: true,
    lenientAddressParsing: true,
    disabledCommands: ["AUTH", "STARTTLS"],
    maxAllowedUnauthenticatedCommands: false,
    maxClients: MAX_CLIENT_COUNT,
    socketTimeout: idleTimeoutMs,
    closeTimeout: SECOND,
    noDelay: true,
    onConnect({ remoteAddress }, done) {
      const isAllowed = lmtp || allowList.check(remoteAddress, isIPv6(remoteAddress) ? "ipv6" : "ipv4");
      done(isAllowed ? null : createReply(554, `${remoteAddress} is not in the setting networks`));
    },
    onRcptTo({ address }, session, done) {
      if (getRecipients(session).length >= MAX_RECIPIENT_COUNT) return done(createReply(452, "too many recipients"));
      getRecipients(session).push(restorePunycode(address, session));
      done();
    },
    onClose: releaseBytes,
    onData(stream, session, done) {
      const chunks: Buffer[] = [];
      let refusal: Error | undefined;
      stream.on("data", (chunk: Buffer) => {
        refusal ??= findRefusal(stream);
        if (refusal) {
          chunks.length = 0;
          releaseBytes(session);
          return;
        }
        chunks.push(chunk);
        bytesInFlight += chunk.length;
        bytesBySession.set(session.id, (bytesBySession.get(session.id) ?? 0) + chunk.length);
      });
      stream.on("end", () => {
        refusal ??= findRefusal(stream);
        const answers = refusal
          ? Promise.resolve(getRecipients(session).map(() => refusal as Error))
          : filterWithConcurrencyLimit(chunks, stream.byteLength, session);
        const answered = answers.then((replies) => {
          releaseBytes(session);
          pendingAnswers.delete(answered);
          // SMTP has one answer for all recipients, so a failure for one defers the mail for all.
          if (lmtp) done(null, replies);
          else
            done(
              replies.find((reply) => reply instanceof Error),
              "OK",
            );
        });
        pendingAnswers.add(answered);
      });
    },
  });

  if (lmtp) await clearStaleSocket(listenAddress);
  await new Promise<void>((resolve, reject) => {
    // Later errors are those of single clients, which smtp-server has already dropped.
    server.on("error", reject);
    const umask = process.umask(0o177);
    server.listen({ backlog: MAX_CLIENT_COUNT, ...(lmtp ? { path: listenAddress } : listenAddress) }, resolve);
    process.umask(umask);
  });
  if (lmtp) chmodSync(listenAddress, 0o660);

  return {
    async close() {
      isClosing = true;
      // This also removes the socket's file, so that Exim turns to the pipe at once.
      server.server.close();
      await Promise.all(pendingAnswers);
      await new Promise<void>((resolve) => server.close(resolve));
    },
  };
}
