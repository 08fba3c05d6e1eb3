import MailComposer from "nodemailer/lib/mail-composer";
import { formatPlural } from "../util/text.ts";

export interface DigestParts {
  from: string;
  to: string;
  /** Empty where the held mails have different senders. */
  replyTo: string;
  subject: string;
  kind: "repeats" | "summary" | "burst" | "overflow";
  groupIds: string[];
  count: number;
  messageId: string;
  /** The Message-ID to thread under, or empty. */
  parentId: string;
  date: number;
  text: string;
  html: string;
  archive: { name: string; type: string; bytes: Buffer };
  /** Held mails to attach as they are. Each must pass `isEmbeddable`. */
  samples: Buffer[];
}

/** The size that a mail server counts, with CR LF at the end of each line. */
export function getEncodedSize(raw: Buffer): number {
  let size = raw.length;
  for (let index = raw.indexOf(0x0a); index >= 0; index = raw.indexOf(0x0a, index + 1)) size++;
  return size;
}

/** message/rfc822 allows no encoding, and a relay refuses a NUL, a bare CR or a line over 998 bytes. */
export const isEmbeddable = (raw: Buffer): boolean => !/\0|\r(?!\n)|^.{999}/m.test(raw.toString("latin1"));

export function composeDigest({ archive, samples, ...parts }: DigestParts): Promise<Buffer> {
  // Neither an id nor an address can be folded, so an overlong one would make the line too long for a relay.
  const reference = /^[!-;=?-~]{1,900}$/.test(parts.parentId) ? `<${parts.parentId}>` : undefined;
  const hasReplyTo = /^[\w.+=-]{1,64}@[\w.-]{1,255}$/.test(parts.replyTo);
  return new MailComposer({
    from: { name: `Bulkdozer (${formatPlural(parts.count, "mail")})`, address: parts.from },
    to: { name: "", address: parts.to },
    ...(hasReplyTo && { replyTo: parts.replyTo }),
    // A subject that only looks like an encoded word must not be decoded by the reader.
    subject: parts.subject.replaceAll("=?", "= ?"),
    messageId: `<${parts.messageId}>`,
    inReplyTo: reference,
    references: reference,
    date: new Date(parts.date),
    headers: {
      "Auto-Submitted": "auto-generated",
      "X-Auto-Response-Suppress": "All",
      "X-Bulkdozer-Count": String(parts.count),
      "X-Bulkdozer-Kind": parts.kind,
      "X-Bulkdozer-Group": parts.groupIds.join(", "),
    },
    text: parts.text,
    html: parts.html,
    attachments: [
      { filename: archive.name, contentType: archive.type, content: archive.bytes },
      ...samples.map((content, index) => ({
        filename: `mail-${index + 1}.eml`,
        contentType: "message/rfc822",
        contentDisposition: "attachment",
        content,
      })),
    ],
    newline: "unix",
  })
    .compile()
    .build();
}
