// Runs mailparser, and collects a mail's parts.
import type { AttachmentStream, MailParserOptions, MessageText } from "mailparser";
import { MailParser } from "mailparser";
import { getErrorCode } from "../util/errors.ts";
import { LIMITS, MailLimitError } from "../util/limits.ts";
import { formatSize } from "../util/text.ts";

const PARSER_OPTIONS: MailParserOptions = {
  skipHtmlToText: true,
  skipTextToHtml: true,
  skipTextLinks: true,
  skipImageLinks: true,
  checksumAlgo: "sha256",
  maxHeadSize: LIMITS.headers,
  maxChildNodes: LIMITS.mimeParts,
};

/** A plain part of this length is the mail's text. A shorter one may only say "view this as HTML". */
export const MIN_COMPLETE_TEXT_LENGTH = 1000;

export interface Parts {
  parser: MailParser;
  body: MessageText | undefined;
  attachments: AttachmentStream[];
  /** The chunks of each attached mail. */
  attachedMails: Buffer[][];
}

/** Removes the HTML alternative of a long plain part. It is most of such a mail, and its text is not used. */
function removeHtmlAlternative(raw: Buffer): Buffer {
  const declaration = raw.subarray(0, 32e3).indexOf("multipart/alternative");
  if (declaration < 0) return raw;
  const boundary = /boundary="?([^"\s;]+)/i.exec(raw.toString("latin1", declaration, declaration + 300))?.[1];
  if (!boundary) return raw;
  const delimiter = `\n--${boundary}`;
  const first = raw.indexOf(delimiter, declaration);
  const second = raw.indexOf(delimiter, first + 1);
  const third = raw.indexOf(delimiter, second + 1);
  if (first < 0 || second - first < MIN_COMPLETE_TEXT_LENGTH || third < 0) return raw;
  const hasType = (index: number, type: string) => {
    const [headers = ""] = raw.toString("latin1", index + delimiter.length, index + 600).split(/\n\r?\n/, 1);
    return (
      /^\r?\n/.test(headers) && /^content-type: *([\w/]+)/im.exec(headers)?.[1] === type && !/attachment/i.test(headers)
    );
  };
  if (!hasType(first, "text/plain") || !hasType(second, "text/html")) return raw;
  return Buffer.concat([raw.subarray(0, second), raw.subarray(third)]);
}

/** mailsplit has one code for both of its limits. */
function convertParserError(error: Error): Error {
  if (getErrorCode(error) !== "EMAXLEN") return error;
  return new MailLimitError(
    `more than ${LIMITS.mimeParts} MIME parts, or more than ${formatSize(LIMITS.headers)} of headers`,
  );
}

export function parseAllParts(raw: Buffer, defaultTextCharset = "utf-8"): Promise<Parts> {
  // No closure captures `raw`, since Node frees a stream and its listeners only in a full collection.
  const { promise, resolve, reject } = Promise.withResolvers<Parts>();
  const parser = new MailParser({ ...PARSER_OPTIONS, defaultTextCharset });
  const parts: Parts = { parser, body: undefined, attachments: [], attachedMails: [] };
  parser.on("error", (error) => reject(convertParserError(error)));
  parser.on("end", () => resolve(parts));
  parser.on("data", (part: AttachmentStream | MessageText) => {
    if (part.type === "text") {
      parts.body = part;
      return;
    }
    parts.attachments.push(part);
    if (part.contentType === "message/rfc822") {
      const chunks: Buffer[] = [];
      parts.attachedMails.push(chunks);
      part.content.on("data", (chunk: Buffer) => chunks.push(chunk));
    }
    part.content.on("error", reject);
    part.content.on("end", () => part.release?.()).resume();
  });
  parser.end(raw);
  return promise;
}

/** The same as `parseAllParts`, but `body.html` may be absent if the plain text is complete. */
export async function parseParts(raw: Buffer, defaultTextCharset?: string): Promise<Parts> {
  const reduced = removeHtmlAlternative(raw);
  const parts = await parseAllParts(reduced, defaultTextCharset);
  const isComplete = reduced === raw || (parts.body?.text ?? "").trim().length >= MIN_COMPLETE_TEXT_LENGTH;
  return isComplete ? parts : parseAllParts(raw, defaultTextCharset);
}
