// The changes that `serve` makes to the bytes and addresses that it receives.
import { hostname } from "node:os";
import { domainToASCII } from "node:url";
import type { SMTPServerSession } from "smtp-server";

const LF = 0x0a;
/** Bounds the memory of one `replace`. */
const SLICE_BYTES = 65_536;
const TRACE_COMMENT = "(Bulkdozer)";
/** A loop of mail that is not stored shows only in the trace. A few passes are valid, through different relays. */
const MAX_OWN_HOP_COUNT = 5;
const MAX_TRACE_BYTES = 20e3;

/** Turns CRLF into LF in place, so that a mail has the same bytes here as through the pipe. */
export function convertLineEnds(raw: Buffer): Buffer {
  let length = 0;
  for (let start = 0, end = 0; start < raw.length; start = end) {
    end = start + SLICE_BYTES + (raw[start + SLICE_BYTES] === LF ? 1 : 0);
    length += raw.write(raw.toString("latin1", start, end).replace(/\r\n/g, "\n"), length, "latin1");
  }
  return raw.subarray(0, length);
}

/** Our Exim transport adds the queue id as the last header. One anywhere else was written by a sender. */
export function extractQueueId(raw: Buffer): { queueId: string | undefined; raw: Buffer } {
  const end = raw.indexOf("\n\n") + 1 || raw.length;
  const start = end < 2 ? 0 : raw.lastIndexOf("\n", end - 2) + 1;
  const queueId = /^X-Bulkdozer-Id: ([\w-]{1,64})\n$/.exec(
    raw.toString("latin1", start, Math.min(end, start + 100)),
  )?.[1];
  if (!queueId) return { queueId, raw };
  raw.copyWithin(end - start, 0, start);
  return { queueId, raw: raw.subarray(end - start) };
}

/** smtp-server decodes punycode, which the next server may not accept. */
export function restorePunycode(address: string, { envelope }: SMTPServerSession): string {
  return envelope.smtpUtf8
    ? address
    : address.replace(/(?<=@)[^@]*[^ -~][^@]*$/, (domain) => domainToASCII(domain) || domain);
}

/** RFC 5321, section 4.4. It names no recipient, since all of them get the same bytes. */
export function formatReceivedHeader({
  hostNameAppearsAs,
  remoteAddress,
  transmissionType,
  id,
}: SMTPServerSession): Buffer {
  const client = hostNameAppearsAs.replace(/[^\w.:[\]-]/g, "?").slice(0, 255);
  const literal = remoteAddress.includes(":") ? `IPv6:${remoteAddress}` : remoteAddress;
  const date = new Date().toUTCString().replace("GMT", "+0000");
  return Buffer.from(
    `Received: from ${client} ([${literal}])\n\tby ${hostname()} ${TRACE_COMMENT} with ${transmissionType} id ${id};\n\t${date}\n`,
  );
}

export function hasLooped(raw: Buffer): boolean {
  const [headers = ""] = raw.toString("latin1", 0, MAX_TRACE_BYTES).split("\n\n", 1);
  return headers.split(` ${TRACE_COMMENT} with `).length - 1 > MAX_OWN_HOP_COUNT;
}
