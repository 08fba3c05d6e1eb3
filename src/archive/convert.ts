// Converts the formats that are not RFC 822: Outlook's .msg, and for `export` saved text.
import type { FieldsData } from "@kenjiuno/msgreader";
import MailComposer from "nodemailer/lib/mail-composer";
import { decodeText } from "../mime/charset.ts";
import type { Mail } from "../mime/mail.ts";
import { extractMessageIds, MailFormatError, parseDate } from "../mime/parse.ts";
import { parseMailTime } from "../threading/mail-time.ts";
import { describeError } from "../util/errors.ts";
import { computeHash } from "../util/hash.ts";

type ComposerOptions = ConstructorParameters<typeof MailComposer>[0];

const REPLY_PROPERTY_TAGS = new Map([
  [0x1042, "in-reply-to"],
  [0x1039, "references"],
]);
const MAX_NESTING_DEPTH = 4;

/** The same input gives the same bytes, and no Date or Message-ID that the original lacks. */
async function composeMail(options: ComposerOptions, original: Buffer): Promise<Buffer> {
  const composer = new MailComposer({
    ...options,
    baseBoundary: computeHash(original),
    newline: "unix",
    disableFileAccess: true,
    disableUrlAccess: true,
  });
  const raw = (await composer.compile().build()).toString("latin1");
  const headerEnd = raw.search(/\n\r?\n/) + 1;
  const generated = [options?.date ? [] : "Date", options?.messageId ? [] : "Message-ID"].flat();
  const headers = generated.reduce(
    (text, name) => text.replace(new RegExp(`^${name}:.*\\r?\\n(?:[ \\t].*\\r?\\n)*`, "m"), ""),
    raw.slice(0, headerEnd),
  );
  return Buffer.from(headers + raw.slice(headerEnd), "latin1");
}

/** Exchange gives internal senders an X.500 name in place of an address. */
const toAddress = (name = "", ...addresses: (string | undefined)[]) => ({
  name,
  address: addresses.find((address) => address?.includes("@")) ?? "",
});

async function readMsg(raw: Buffer) {
  const module = await import("@kenjiuno/msgreader");
  // The package is CommonJS, so Node and the bundler expose its class at different levels.
  const exported = module.default as unknown as { default?: typeof module.default.default };
  const MsgReader = exported.default ?? (exported as typeof module.default.default);
  try {
    const reader = new MsgReader(new Uint8Array(raw).buffer);
    reader.parserConfig = { includeRawProps: true };
    const fields = reader.getFileData();
    if (fields.error) throw new Error(fields.error);
    return { fields, readAttachment: (file: FieldsData) => Buffer.from(reader.getAttachment(file).content) };
  } catch (error) {
    throw new MailFormatError(`not a readable Outlook .msg file: ${describeError(error)}`, { cause: error });
  }
}

export async function convertMsg(raw: Buffer, depth = 0): Promise<Buffer> {
  const { fields, readAttachment } = await readMsg(raw);
  const getHeader = (name: string) =>
    new RegExp(`^${name}:((?:.*)(?:\\r?\\n[ \\t].*)*)`, "im").exec(fields.headers ?? "")?.[1]?.trim();
  const replyHeaders: Record<string, string> = {};
  for (const [tag, name] of REPLY_PROPERTY_TAGS) {
    const property = fields.rawProps?.find(({ propertyTag }) => propertyTag?.startsWith(tag.toString(16)))?.value;
    const ids = extractMessageIds(getHeader(name) ?? (typeof property === "string" ? property : ""));
    if (ids.length > 0) replyHeaders[name] = ids.map((id) => `<${id}>`).join(" ");
  }
  const listRecipients = (type: string) =>
    (fields.recipients ?? [])
      .filter(({ recipType = "to" }) => recipType === type)
      .map(({ name, smtpAddress, email }) => toAddress(name, smtpAddress, email));
  const html = fields.bodyHtml ?? (fields.html && (await decodeText(Buffer.from(fields.html))));
  const attachments = [];
  for (const file of fields.attachments ?? []) {
    const content = readAttachment(file);
    const isMail = file.innerMsgContent && depth < MAX_NESTING_DEPTH;
    const isPicture = file.pidContentId && html?.includes(`cid:${file.pidContentId}`);
    attachments.push(
      isMail
        ? {
            content: await convertMsg(content, depth + 1),
            contentType: "message/rfc822",
            contentDisposition: "attachment" as const,
          }
        : {
            content,
            filename: file.fileName ?? file.name ?? "attachment",
            ...(isPicture && { cid: file.pidContentId as string }),
          },
    );
  }
  const date = parseDate(getHeader("date")) ?? parseDate(fields.clientSubmitTime ?? fields.messageDeliveryTime);
  const messageId = fields.messageId ?? getHeader("message-id");
  const from = toAddress(
    fields.senderName,
    fields.sentRepresentingSmtpAddress,
    fields.senderSmtpAddress,
    fields.senderEmail,
  );
  const options = {
    from: from.address ? from : (getHeader("from") ?? from),
    to: listRecipients("to"),
    cc: listRecipients("cc"),
    subject: fields.subject ?? "",
    text: fields.body ?? "",
    headers: replyHeaders,
    attachments,
    ...(html && { html }),
    ...(date !== undefined && { date: new Date(date) }),
    ...(messageId && { messageId }),
  };
  return composeMail(options, raw);
}

/** The saved file is attached unchanged, since a typed date and names without addresses do not fit RFC 822. */
export function convertSavedText(
  raw: Buffer,
  { from, recipients, subject, text, messageId, headers }: Mail,
): Promise<Buffer> {
  const [time, ...otherReadings] = parseMailTime(headers.get("date") ?? "")?.candidates ?? [];
  const options = {
    from,
    to: recipients,
    subject,
    text,
    attachments: [{ filename: "original.txt", content: raw, contentType: "application/octet-stream" }],
    // RFC 5322 writes a time in an unknown zone with -0000.
    ...(time !== undefined &&
      otherReadings.length === 0 && { date: new Date(time).toUTCString().replace("GMT", "-0000") }),
    ...(messageId && { messageId: `<${messageId}>` }),
  };
  return composeMail(options, raw);
}
