import { once } from "node:events";
import { connect } from "node:net";
import { hostname } from "node:os";
import { unescape as percentDecode } from "node:querystring";
import { createTransport } from "nodemailer";
import { getMailName } from "../config/load.ts";
import { assertPasswordIsEncoded } from "../util/errors.ts";
import { MINUTE, SECOND } from "../util/time.ts";
import { PermanentSendError, type Transport } from "./transport.ts";

/** RFC 5321, section 4.5.3.2. A client that gives up earlier after the final dot sends a copy on every retry. */
const GREETING_TIMEOUT_MS = 5 * MINUTE;
const REPLY_TIMEOUT_MS = 10 * MINUTE;
const VERIFY_TIMEOUT_MS = 10 * SECOND;
/** A default Exim only queues the mail after the tenth on one connection. */
const MAX_MAILS_PER_CONNECTION = 10;
/** Far above what one recipient may use, so that its slow sends leave connections for the others. */
const MAX_CONNECTION_COUNT = 128;

/** The host's own name if that is fully qualified. Some relays accept only a domain that they know. */
const getGreetingName = (): string => (hostname().includes(".") ? hostname() : getMailName());

/** A host without a name sends as `root@(none)`, which SMTP cannot carry. */
const repairSender = (sender: string): string => sender.replace(/(?<=@)\([^@]*\)$/, getMailName);

function classifyError(error: Error & { responseCode?: number; command?: string }): Error {
  const isRefusal = (error.responseCode ?? 0) >= 500 && /^(?:MAIL|RCPT|DATA)/.test(error.command ?? "");
  return isRefusal ? new PermanentSendError(error.message) : error;
}

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[?::1\]?)$/i.test(host);
}

export function parseRelayAddress(relay: string): { host: string; port: number; secure: boolean } {
  const url = new URL(relay);
  const secure = url.protocol === "smtps:";
  return { host: url.hostname.replace(/[[\]]/g, ""), port: Number(url.port) || (secure ? 465 : 25), secure };
}

function createPool(relay: string, greetingTimeout: number, socketTimeout: number) {
  const { username, password, searchParams } = new URL(relay);
  const address = parseRelayAddress(relay);
  // Mail leaves the machine, and a password the process, only under verified TLS.
  const isPlainText = !username && (isLoopback(address.host) || searchParams.get("tls") === "off");
  return createTransport({
    ...address,
    pool: true,
    name: getGreetingName(),
    maxMessages: MAX_MAILS_PER_CONNECTION,
    maxConnections: MAX_CONNECTION_COUNT,
    requireTLS: !isPlainText,
    ignoreTLS: isPlainText,
    ...(username && { auth: { user: percentDecode(username), pass: percentDecode(password) } }),
    connectionTimeout: greetingTimeout,
    greetingTimeout,
    socketTimeout,
    // The store does the retrying, with its own back-off.
    maxRequeues: 1,
  });
}

export function createRelayTransport(relay: string): Transport {
  const pool = createPool(relay, GREETING_TIMEOUT_MS, REPLY_TIMEOUT_MS);
  return {
    async send({ sender, recipient }, chunks) {
      assertPasswordIsEncoded(relay);
      const envelope = {
        from: sender ? { name: "", address: repairSender(sender) } : "",
        to: [{ name: "", address: recipient }],
        use8BitMime: true,
      };
      // A copy would stay in the pool's queue, once for each recipient.
      await pool
        .sendMail({ envelope, raw: chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks) })
        .catch((error) => {
          throw classifyError(error);
        });
    },
    close: () => pool.close(),
  };
}

/** The line with which the relay greets. Empty where it speaks TLS first, as `serve` never does. */
export async function readGreeting(relay: string): Promise<string> {
  const { host, port, secure } = parseRelayAddress(relay);
  if (secure) return "";
  const socket = connect(port, host).on("error", () => {});
  try {
    return String((await once(socket, "data", { signal: AbortSignal.timeout(VERIFY_TIMEOUT_MS) }))[0]);
  } finally {
    socket.end("QUIT\r\n");
  }
}

/** Connects and logs in, and sends nothing. */
export async function verifyRelay(relay: string): Promise<void> {
  assertPasswordIsEncoded(relay);
  const pool = createPool(relay, VERIFY_TIMEOUT_MS, VERIFY_TIMEOUT_MS);
  await pool.verify().finally(() => pool.close());
}
