import type { Mail } from "./mail.ts";
import { parseMail } from "./parse.ts";

const MAX_NESTING_DEPTH = 4;

/** Returns `mail` as if it had forwarded its attached mail inline. `exact` stays that of the original. */
export async function inlineAttachedMail(mail: Mail, depth = 0): Promise<Mail> {
  if (!mail.attachedMail || depth === MAX_NESTING_DEPTH) return mail;
  // An attachment that cannot be parsed still counts by its checksum.
  const parsed = await parseMail(mail.attachedMail).catch(() => undefined);
  if (!parsed) return mail;
  const attached = await inlineAttachedMail(parsed, depth + 1);
  const { from, subject, recipients, headers, messageId } = attached;
  const block = `From: ${from.name} <${from.address}>\nDate: ${headers.get("date") ?? ""}\nTo: ${recipients}\nSubject: ${subject}`;
  return {
    ...mail,
    text: `${mail.text}\n\n${block}\n\n${attached.text}`,
    references: mail.references.length > 0 || !messageId ? mail.references : [...attached.references, messageId],
    attachments: [...mail.attachments, ...attached.attachments],
    pictures: [...mail.pictures, ...attached.pictures],
    links: [...mail.links, ...attached.links],
  };
}
