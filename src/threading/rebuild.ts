// Rebuilds a message from a doc's row, for a doc whose mail is no longer stored.
import { createMail } from "../mime/parse.ts";
import { computeHash } from "../util/hash.ts";
import type { Doc } from "./doc.ts";
import { parsePerson } from "./header-block.ts";
import { extractMessage, type Message } from "./message.ts";

/** The time of `Doc.date` if it came from a Date header. */
export function parseDocDate(date: string): number | undefined {
  return /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/.test(date)
    ? Date.parse(`${date.replace(" ", "T")}Z`) || undefined
    : undefined;
}

/** Without `text`, the message can be found only by its Message-ID, or by its author, subject and time. */
export function rebuildMessage(doc: Doc, text: string | undefined): Message {
  const { features, content } = extractMessage(
    createMail({
      from: parsePerson(doc.author),
      subject: doc.subject,
      text: text ?? "",
      date: parseDocDate(doc.date),
      headers: new Map([["date", doc.date]]),
    }),
  );
  return {
    variantKey: computeHash(["rebuilt", doc.sending ?? doc.id]),
    features: {
      ...features,
      format: "partial",
      signature: doc.thread,
      messageIdKey: doc.id_key ?? 0,
      ...(text === undefined && { textKey: "", invariantHash: "" }),
    },
    content,
  };
}
