// Finds the mails in files and directories: .txt, .eml, .emlx, .msg, mbox (plain, .gz or .zst) and Maildir.
import { basename, resolve } from "node:path";
import type { Mail } from "../mime/mail.ts";
import { MailFormatError, parseMail } from "../mime/parse.ts";
import { describeError } from "../util/errors.ts";
import { LIMITS, MailLimitError } from "../util/limits.ts";
import { formatSize } from "../util/text.ts";
import { listFiles, readChunks } from "./files.ts";
import { hasSecondMail, splitMbox, startsMbox } from "./mbox.ts";
import { parseSavedText } from "./saved-text.ts";

export interface ArchiveEntry {
  /** Its location, for messages. */
  location: string;
  /** The absolute path, and the mail's number in an mbox or else 0. */
  source?: { path: string; position: number };
  /** The name of a .txt, .eml or .msg file, which becomes the doc's id. */
  name?: string;
  /** Absent for RFC 822. */
  format?: "text" | "msg";
  fromLine?: string;
  raw: Buffer;
}

/** `skipped` is a file in a directory whose name and content do not indicate mail. */
export type ReadFailure = { location: string; error: string; skipped?: boolean };

const TOO_LARGE_MESSAGE = `larger than the limit of ${formatSize(LIMITS.mail)} for one mail`;
const LEADING_BLANKS_PATTERN = /^(?:\xef\xbb\xbf)?(?:[ \t]*\r?\n)*/;
const BARE_CR_PATTERN = /^[^\r\n]+\r[\w-]+:/;
const FIELD_PATTERN = /^[!-9;-~]+:/;
const MAIL_FIELD_PATTERN = /^(?:from|received|return-path|message-id|subject|date|to|delivered-to|mime-version):/im;
const UTF16_BOM_PATTERN = /^(?:\xff\xfe|\xfe\xff)/;
const COMPOUND_FILE_MAGIC = "\xd0\xcf\x11\xe0";

const decodePrefix = (bytes: Buffer): string => bytes.toString("latin1", 0, 8192);

function removeTitle(raw: Buffer): Buffer {
  const prefix = decodePrefix(raw);
  const hasTitle = !(FIELD_PATTERN.test(prefix) && MAIL_FIELD_PATTERN.test(prefix.split(/\n\r?\n/, 1)[0] ?? ""));
  return hasTitle ? raw.subarray(Math.max(0, prefix.search(MAIL_FIELD_PATTERN))) : raw;
}

/** Apple Mail writes the mail's length on the first line, and a property list after the mail. */
function unwrapEmlx(raw: Buffer): Buffer {
  const [line, length] = /^(\d+) *\r?\n/.exec(decodePrefix(raw)) ?? [];
  if (!line) throw new MailFormatError("not an .emlx file: its first line is not a length");
  if (line.length + Number(length) > raw.length)
    throw new MailFormatError(`the file is truncated: expected a mail of ${length} bytes`);
  return raw.subarray(line.length, line.length + Number(length));
}

function createSingleEntry(name: string, type: string | undefined, raw: Buffer): Omit<ArchiveEntry, "location"> {
  const prefix = decodePrefix(raw);
  if (raw.length === 0) throw new MailFormatError("the file is empty");
  if (type === "emlx") return { raw: unwrapEmlx(raw) };
  if (type === "msg" && prefix.startsWith(COMPOUND_FILE_MAGIC)) return { name, format: "msg", raw };
  // A mail that quotes a patch looks the same.
  if (startsMbox(raw) && hasSecondMail(raw))
    throw new MailFormatError(
      'it looks like an mbox: name it .mbox, or delete its first "From " line if it is one mail',
    );
  if (type === "txt" || UTF16_BOM_PATTERN.test(prefix)) return { name, format: "text", raw };
  return { ...(type && { name }), raw: removeTitle(raw) };
}

async function concatChunks(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  const list: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > LIMITS.mail) throw new MailLimitError(TOO_LARGE_MESSAGE);
    list.push(chunk);
  }
  return list.length === 1 ? (list[0] as Buffer) : Buffer.concat(list);
}

export async function* readFile(path: string, isMailExpected: boolean): AsyncGenerator<ArchiveEntry | ReadFailure> {
  const [name, absolutePath] = [basename(path), resolve(path)];
  const type = /\.(txt|emlx?|msg|mbox|mbx|pst|ost)(?:\.gz|\.zst)?$/i.exec(name)?.[1]?.toLowerCase();
  const chunks = readChunks(path);
  const prependChunk = async function* (first: Buffer) {
    yield first;
    yield* chunks;
  };
  try {
    if (type === "pst" || type === "ost")
      throw new MailFormatError(
        `an Outlook data file: convert it with readpst -e -o DIRECTORY '${path.replaceAll("'", "'\\''")}', and ingest that directory`,
      );
    const chunk: Buffer = (await chunks.next()).value ?? Buffer.alloc(0);
    const first = chunk.subarray(LEADING_BLANKS_PATTERN.exec(decodePrefix(chunk))?.[0].length);
    const prefix = decodePrefix(first);
    // The parser would take such a mail for one long header.
    if (type !== "txt" && type !== "msg" && (type || isMailExpected) && BARE_CR_PATTERN.test(prefix))
      throw new MailFormatError("its lines end in CR alone: save it with LF or CR LF");
    if (type !== "eml" && startsMbox(first)) {
      let position = 0;
      for await (const { fromLine, raw } of splitMbox(prependChunk(first))) {
        const location = `${path}, mail ${++position}`;
        yield raw
          ? { location, source: { path: absolutePath, position }, fromLine, raw }
          : { location, error: TOO_LARGE_MESSAGE };
      }
    } else if (type === "mbox" || type === "mbx") {
      if (first.length > 0) throw new MailFormatError('not an mbox: it does not start with a "From " line');
    } else if (type || (FIELD_PATTERN.test(prefix) && MAIL_FIELD_PATTERN.test(prefix))) {
      const entry = createSingleEntry(name, type, await concatChunks(prependChunk(first)));
      yield { location: path, source: { path: absolutePath, position: 0 }, ...entry };
    } else yield { location: path, error: "not a mail, an mbox or a .txt file", skipped: !isMailExpected };
  } catch (error) {
    yield { location: path, error: describeError(error) };
  } finally {
    await chunks.return(undefined);
  }
}

export async function* readArchives(paths: string[]): AsyncGenerator<ArchiveEntry | ReadFailure> {
  const visited = new Set<string>();
  for (const path of paths) {
    for (const file of listFiles(path, true, visited)) {
      if ("error" in file) yield { location: file.path, error: describeError(file.error) };
      else yield* readFile(file.path, file.isMailExpected);
    }
  }
}

export async function parseArchiveEntry({ raw, format }: Pick<ArchiveEntry, "raw" | "format">): Promise<Mail> {
  if (format === "text") return parseSavedText(raw);
  return parseMail(format === "msg" ? await (await import("./convert.ts")).convertMsg(raw) : raw);
}
