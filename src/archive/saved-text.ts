import { decodeText } from "../mime/charset.ts";
import type { Mail } from "../mime/mail.ts";
import { createMail, extractMessageIds, extractReferences, MailFormatError, parseMail } from "../mime/parse.ts";
import { type HeaderBlock, parseHeaderBlock, parsePerson } from "../threading/header-block.ts";
import { splitQuotes } from "../threading/quotes.ts";
import { parseSubject } from "../threading/subject.ts";
import { enforceLineLimit, LIMITS, MailLimitError } from "../util/limits.ts";
import { formatSize } from "../util/text.ts";

/** How many lines of title may precede the headers. */
const MAX_TITLE_LINES = 10;
const RECIPIENT_LABELS = [
  "to",
  "an",
  "à",
  "a",
  "para",
  "aan",
  "til",
  "till",
  "do",
  "кому",
  "宛先",
  "收件人",
  "cc",
  "kopie",
  "копия",
];

function createSavedMail({ from, subject = "", date, fields }: HeaderBlock, text: string): Mail {
  return createMail({
    isSavedText: true,
    from: parsePerson(from),
    recipients: RECIPIENT_LABELS.flatMap((label) => fields.get(label) || []).join(", "),
    subject,
    text,
    attachmentNames:
      fields
        .get("attachments")
        ?.split(";")
        .flatMap((name) => name.trim() || []) ?? [],
    messageId: extractMessageIds(fields.get("message-id"))[0] ?? "",
    references: extractReferences(fields),
    // A typed date may be in any field order and zone, so `date` stays undefined.
    headers: new Map([
      ["date", date],
      ["to", fields.get("to") ?? ""],
    ]),
  });
}

/** Parses a mail as people save it: an optional title, then From, To and Subject lines, then the text. */
export async function parseSavedText(raw: Buffer): Promise<Mail> {
  if (raw.length > LIMITS.parsed)
    throw new MailLimitError(`larger than the limit of ${formatSize(LIMITS.parsed)} for a text`);
  const lines = enforceLineLimit(await decodeText(raw)).split(/\r\n|\r|\n/);
  const starts = lines
    .keys()
    .filter((index) => lines[index]?.trim())
    .take(MAX_TITLE_LINES + 1);
  for (const start of starts) {
    const block = parseHeaderBlock(lines, start);
    if (!block) continue;
    const isMimeSource = block.fields.has("content-type") || block.fields.has("mime-version");
    if (!isMimeSource) return createSavedMail(block, lines.slice(block.end).join("\n").trim());
    // The source declares its own charsets, so it is parsed from its bytes unless it was saved as UTF-16.
    return parseMail(
      start === 0 && !raw.includes(0) && raw.includes("\n") ? raw : Buffer.from(lines.slice(start).join("\n")),
    );
  }
  // A reply without its own headers is recognized by its quotation or its "Re:".
  const text = lines.join("\n").trim();
  if (splitQuotes(text).some(({ level }) => level > 0)) return createMail({ isSavedText: true, text });
  const [subject = "", ...body] = text.split("\n");
  if (parseSubject(subject).isReply) return createMail({ isSavedText: true, subject, text: body.join("\n").trim() });
  throw new MailFormatError("no From: line with To: or Subject: near the top");
}
