import { inlineAttachedMail } from "../../mime/attached-mail.ts";
import type { Mail } from "../../mime/mail.ts";
import type { Source } from "../../store/sources.ts";
import type { Doc } from "../../threading/doc.ts";
import { extractMessage, type Message } from "../../threading/message.ts";
import { extractSearchTerms } from "../../threading/search-terms.ts";

export interface ExtractedMail {
  message: Message;
  /** Separated by spaces. */
  terms: string;
}

export interface IndexInput extends ExtractedMail {
  doc: Doc;
  /** The mail's bytes, where it was read from an archive. */
  size?: number;
  source?: Omit<Source, "doc"> | undefined;
}

export function listMailTerms({
  subject,
  text,
  attachmentNames,
}: Pick<Mail, "subject" | "text" | "attachmentNames">): string {
  return extractSearchTerms([subject, text, ...attachmentNames].join("\n")).join(" ");
}

export async function extractMail(original: Mail): Promise<ExtractedMail> {
  const mail = await inlineAttachedMail(original);
  return { message: extractMessage(mail), terms: listMailTerms(mail) };
}
