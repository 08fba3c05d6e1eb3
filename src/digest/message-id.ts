import { type Bulk, getDestination } from "../policy/bulk.ts";
import { computeHash } from "../util/hash.ts";

const computeRecipientHash = (name: string, recipient: string): string => computeHash([name, recipient]).slice(0, 16);

/** The same on every attempt. It is sealed with the recipient, so that a digest that comes back can be recognised. */
export function createDigestMessageId(bulk: Bulk, domain: string): string {
  const name = `bulkdozer.${bulk.id}.${bulk.firstAt}.${bulk.count}`;
  return `${name}.${computeRecipientHash(name, getDestination(bulk))}@${domain}`;
}

/** What the Message-ID of one of our digests tells. Undefined for any other. */
export function parseDigestMessageId(
  messageId: string,
): { bulk: number; isFor(recipient: string): boolean } | undefined {
  const [, name, bulk, recipientHash] = /^(bulkdozer\.(\d{1,15})\.[\d.]+)\.([\da-f]{16})@/.exec(messageId) ?? [];
  return name
    ? { bulk: Number(bulk), isFor: (recipient) => recipientHash === computeRecipientHash(name, recipient) }
    : undefined;
}

export function isDigestForRecipient(recipient: string, messageId: string): boolean {
  return parseDigestMessageId(messageId)?.isFor(recipient) ?? false;
}
