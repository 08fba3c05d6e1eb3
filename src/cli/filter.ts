import { getMailName } from "../config/load.ts";
import type { Envelope } from "../mime/mail.ts";
import { readStdin } from "../transport/stdin.ts";
import { LIMITS } from "../util/limits.ts";
import { SECOND } from "../util/time.ts";
import { type CommandDefinition, defineCommand, withServices } from "./define.ts";

/** Exim gives the pipe a minute. */
const FILTER_TIMEOUT_MS = 55 * SECOND;

interface Flags {
  sender?: string;
  recipient?: string;
  id?: string;
}

/** Exim's RECIPIENT has lost its quotes, and without them `a,b@x` would be two addresses. */
function quoteAddress(address: string): string {
  const at = address.lastIndexOf("@");
  const local = at < 0 ? address : address.slice(0, at);
  if (/^".*"$/s.test(local) || !/[\s()<>[\]:;@\\,"]/.test(local)) return address;
  return `"${local.replace(/["\\]/g, "\\$&")}"${address.slice(local.length)}`;
}

/** procmail and `.forward` put an mbox From line before the mail, which a Maildir must not get. This removes it. */
function takeLocalEnvelope(chunks: Buffer[]): Envelope {
  const [raw = Buffer.alloc(0)] = chunks;
  const [fromLine = "", sender = ""] = /^From (\S+) [^\n]*\n/.exec(raw.toString("latin1", 0, 1000)) ?? [];
  chunks[0] = raw.subarray(fromLine.length);
  const recipient = `${process.getBuiltinModule("node:os").userInfo().username}@${getMailName()}`;
  return { sender: sender === "MAILER-DAEMON" ? "" : sender, recipient };
}

function readEnvelope(
  argument: string | undefined,
  flags: Flags,
  env: NodeJS.ProcessEnv,
  defaults: Partial<Envelope>,
): Envelope {
  const recipient = argument ?? flags.recipient ?? (env.RECIPIENT_QUOTED || env.RECIPIENT || defaults.recipient);
  if (!recipient) throw new Error("no recipient: set RECIPIENT, or give --recipient");
  if (recipient.startsWith("@")) throw new Error("several recipients at once: the transport must not set batch_max");
  const sender = flags.sender ?? env.SENDER ?? defaults.sender ?? "";
  if (/[\r\n]/.test(sender + recipient)) throw new Error("an envelope address has a line break in it");
  return {
    sender: sender === "<>" ? "" : sender,
    recipient: quoteAddress(recipient),
    queueId: flags.id || env.MESSAGE_ID || undefined,
  };
}

export const defineFilter: CommandDefinition = (program) => {
  defineCommand(
    program,
    "filter [recipient]",
    "pass on or hold the mail on standard input",
    "bulkdozer filter --sender app@example.com --recipient ops@example.com < alert.eml",
  )
    .option("-f, --sender <address>", "envelope sender (default: $SENDER)")
    .option("--recipient <address>", "envelope recipient (default: $RECIPIENT_QUOTED or $RECIPIENT)")
    .option("--id <id>", "the mail server's queue id (default: $MESSAGE_ID)")
    .action(async (argument: string | undefined, flags: Flags) => {
      const chunks = readStdin(LIMITS.mail);
      setTimeout(() => {
        throw new Error(`timed out after ${FILTER_TIMEOUT_MS / SECOND} s`);
      }, FILTER_TIMEOUT_MS).unref();
      await withServices(
        async (services) => {
          const { receiveChunks } = await import("../app/filter/intake.ts");
          const defaults = services.settings.maildir ? takeLocalEnvelope(chunks) : {};
          const envelope = readEnvelope(argument, flags, process.env, defaults);
          await receiveChunks(services, envelope, chunks, process.env.RECEIVED_PROTOCOL === "bulkdozer");
        },
        { lenient: true },
      );
    });
};
