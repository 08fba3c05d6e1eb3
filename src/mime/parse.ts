import { isUtf8 } from "node:buffer";
import { type AddressObject, type AttachmentStream, type MessageText, parseAddressHeader } from "mailparser";
import { computeHash } from "../util/hash.ts";
import { enforceLineLimit, LIMITS } from "../util/limits.ts";
import { stripAnsiColors } from "../util/text.ts";
import type { Mail } from "./mail.ts";
import { MIN_COMPLETE_TEXT_LENGTH, type Parts, parseParts } from "./parts.ts";

/** Of a mail larger than `LIMITS.parsed`, this much is parsed. */
const LARGE_MAIL_PREFIX_BYTES = 256e3;
const BOM = Buffer.of(0xef, 0xbb, 0xbf);
const PIPERMAIL_FROM_PATTERN = /^([\w.+=-]+) at ([\w.-]+\.\w+)(?: \((.*)\))?$/;

/** The input is not a mail in any supported format. */
export class MailFormatError extends Error {}

async function extractText(body: MessageText | undefined, links: string[]): Promise<string> {
  const plain = enforceLineLimit(body?.text ?? "");
  const length = plain.trim().length;
  if (!body?.html || length >= MIN_COMPLETE_TEXT_LENGTH) return plain;
  const rendered = (await import("./html.ts")).convertHtmlToText(body.html, links);
  const isStub = length < 300 && /\bhtml\b|\bbrowser\b/i.test(plain);
  return isStub || length < rendered.length / 2 ? rendered : plain;
}

export function extractMessageIds(header = ""): string[] {
  const bracketed = header.match(/<[^<>]{1,998}>/g);
  if (bracketed) return bracketed.map((id) => id.slice(1, -1).replace(/\s/g, ""));
  return /^\S{1,998}$/.test(header) && header !== "<>" ? [header] : [];
}

export function extractReferences(headers: Map<string, string>): string[] {
  const parent = extractMessageIds(headers.get("in-reply-to")).slice(0, 1);
  const ancestors = extractMessageIds(headers.get("references")).filter((id) => id !== parent[0]);
  return [...ancestors, ...parent].slice(-LIMITS.quoteDepth);
}

export function parseDate(text = ""): number | undefined {
  const date = Date.parse(text);
  return Number.isNaN(date) ? undefined : date;
}

/** Completes a mail from the parts that its source has. */
export function createMail(parts: Partial<Omit<Mail, "exact">>): Mail {
  const { subject = "", attachments = [] } = parts;
  const text = stripAnsiColors(parts.text ?? "");
  return {
    from: { name: "", address: "" },
    messageId: "",
    references: [],
    attachmentNames: [],
    pictures: [],
    links: [],
    attachedMail: undefined,
    recipients: "",
    isSavedText: false,
    date: undefined,
    headers: new Map(),
    ...parts,
    subject,
    text,
    attachments,
    exact: computeHash([subject, text.trimEnd(), ...attachments]),
  };
}

/** Parses 8-bit mail again with a detected charset if its headers or an undeclared part are not UTF-8. */
async function parseWithCharset(raw: Buffer): Promise<Parts> {
  const parts = await parseParts(raw);
  if (isUtf8(raw)) return parts;
  const headerEnd = Math.max(0, raw.toString("latin1", 0, LIMITS.headers).search(/\n\r?\n/));
  const headers = raw.subarray(0, headerEnd);
  if (isUtf8(headers) && !`${parts.body?.text}${parts.body?.html}`.includes("\ufffd")) return parts;
  const { decodeText, detectCharset } = await import("./charset.ts");
  const charset = await detectCharset(raw);
  if (isUtf8(headers)) return parseParts(raw, charset);
  return parseParts(Buffer.concat([Buffer.from(await decodeText(headers, charset)), raw.subarray(headerEnd)]), charset);
}

function collectHeaders({ parser }: Parts): Map<string, string> {
  const headers = new Map<string, string>();
  for (const { key, line } of parser.headerLines || []) {
    if (key && !headers.has(key))
      headers.set(
        key,
        line
          .slice(line.indexOf(":") + 1)
          .replace(/\r?\n/g, "")
          .trim(),
      );
  }
  return headers;
}

function parseFrom(written: string | undefined, decoded: AddressObject | undefined): Mail["from"] {
  const [, localPart, domain, name = ""] = PIPERMAIL_FROM_PATTERN.exec(written ?? "") ?? [];
  const from = (localPart ? parseAddressHeader(`"${name.replaceAll('"', "")}" <${localPart}@${domain}>`) : decoded)
    ?.value[0];
  return { name: from?.name ?? "", address: from?.address ?? "" };
}

/** A cryptographic signature, or an unnamed alternative rendering of the text, is not content. */
function isContent({ contentType, filename, contentDisposition }: AttachmentStream): boolean {
  const isRichText = /^(?:text|application)\/(?:rtf|enriched|richtext|x-amp-html|watch-html)$/.test(contentType);
  // readpst attaches the RTF body under a fixed name.
  if (isRichText && (filename === "rtf-body.rtf" || (!filename && contentDisposition !== "attachment"))) return false;
  return !contentType.endsWith("-signature");
}

/** Parses RFC 822. Throws `MailFormatError` for bytes without headers, and `MailLimitError` past a limit. */
export async function parseMail(bytes: Buffer): Promise<Mail> {
  const raw = bytes[0] === BOM[0] && BOM.equals(bytes.subarray(0, BOM.length)) ? bytes.subarray(BOM.length) : bytes;
  const isWhole = raw.length <= LIMITS.parsed;
  const parts = await parseWithCharset(isWhole ? raw : raw.subarray(0, LARGE_MAIL_PREFIX_BYTES));
  const headers = collectHeaders(parts);
  if (headers.size === 0) throw new MailFormatError("no mail headers found");
  const decoded = parts.parser.headers || undefined;
  const getAddresses = (name: string) => [decoded?.get(name) ?? []].flat() as AddressObject[];
  const content = parts.attachments.filter(isContent);
  const files = content.filter(({ related }) => !related);
  const links: string[] = [];
  const [attachedMail, ...otherMails] = parts.attachedMails;
  return createMail({
    from: parseFrom(headers.get("from"), getAddresses("from")[0]),
    recipients: [...getAddresses("to"), ...getAddresses("cc")].map(({ text }) => text).join(", "),
    subject: String(decoded?.get("subject") ?? ""),
    text: await extractText(parts.body, links),
    links,
    attachments: isWhole ? files.map(({ checksum }) => checksum ?? "") : [computeHash(raw)],
    attachmentNames: files.flatMap(({ filename }) => filename ?? []),
    pictures: content.filter(({ related }) => related).map(({ checksum }) => checksum ?? ""),
    attachedMail: isWhole && attachedMail && otherMails.length === 0 ? Buffer.concat(attachedMail) : undefined,
    messageId: extractMessageIds(headers.get("message-id"))[0] ?? "",
    references: extractReferences(headers),
    date: parseDate(headers.get("date")),
    headers,
  });
}

/** Represents bytes that cannot be parsed. Only the same bytes are a copy of it. */
export function createOpaqueMail(raw: Buffer): Mail {
  return createMail({ attachments: [computeHash(raw)] });
}
