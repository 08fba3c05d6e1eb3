import { LIMITS } from "../util/limits.ts";

/** One mail of an mbox. `raw` is absent when the mail is over the size limit. */
export interface MboxEntry {
  fromLine: string;
  raw: Buffer | undefined;
}

const LF = 0x0a;
const QUOTE = 0x3e;
/** How much must follow "From " to distinguish a separator from a sentence. */
const LOOKAHEAD_BYTES = 1200;

/** A separator has a time and a year, or else a sender and a header below it. Some programs leave sentences unquoted. */
export function startsMbox(bytes: Buffer, offset = 0): boolean {
  const end = offset + bytes.subarray(offset, offset + LOOKAHEAD_BYTES).indexOf(LF);
  const line = end < offset ? "" : bytes.toString("latin1", offset, end);
  if (!line.startsWith("From ")) return false;
  const time = line.search(/\d:\d\d/);
  if (time >= 0 && /\d{4}/.test(line.slice(time + 4).slice(-44))) return true;
  const [, sender = "", more] = line.trimEnd().split(" ", 3);
  const hasSender = more === undefined || /@|^-?$|^MAILER-DAEMON$/.test(sender);
  return hasSender && /^[\w-]{2,60}:/.test(bytes.toString("latin1", end + 1, end + 62));
}

/** The offsets of the lines that start with `From ` after at least `minQuoteCount` quote marks. */
function* findFromLines(raw: Buffer, minQuoteCount: number): Generator<number> {
  for (let offset = raw.indexOf("From "); offset >= 0; offset = raw.indexOf("From ", offset + 5)) {
    let start = offset;
    while (raw[start - 1] === QUOTE) start--;
    if ((start === 0 || raw[start - 1] === LF) && offset - start >= minQuoteCount) yield start;
  }
}

/** Whether a separator follows the first line. */
export const hasSecondMail = (raw: Buffer): boolean =>
  findFromLines(raw, 0).some((offset) => offset > 0 && startsMbox(raw, offset));

/** Adds a `>` to each line that starts with `>*From `, or takes one away. There may be millions of them. */
function convertQuoting(raw: Buffer, add: boolean): Buffer {
  const starts = Uint32Array.from(findFromLines(raw, add ? 0 : 1));
  if (starts.length === 0) return raw;
  const result = Buffer.allocUnsafe(raw.length + (add ? starts.length : -starts.length));
  let [read, written] = [0, 0];
  for (const start of starts) {
    written += raw.copy(result, written, read, start);
    if (add) result[written++] = QUOTE;
    read = add ? start : start + 1;
  }
  raw.copy(result, written, read);
  return result;
}

/** The chunks of one mboxrd entry. A reader gets `raw` back by unquoting it and dropping one final LF. */
export function formatMboxEntry(sender: string, time: number, raw: Buffer): Buffer[] {
  const [weekday = "", day = "", month, year, clock] = new Date(time).toUTCString().split(" ");
  const date = `${weekday.slice(0, 3)} ${month} ${day.replace(/^0/, " ")} ${clock} ${year}`;
  const fromLine = `From ${sender.replace(/[^!-~]/g, "_") || "MAILER-DAEMON"} ${date}\n`;
  return [Buffer.from(fromLine), convertQuoting(raw, true), Buffer.of(LF)];
}

function createEntry(chunks: Buffer[], size: number): MboxEntry {
  const bytes = Buffer.concat(chunks);
  const lineEnd = bytes.indexOf(LF);
  const fromLine = bytes.toString("latin1", 0, lineEnd).trim();
  if (size > LIMITS.mail) return { fromLine, raw: undefined };
  const isCrlf = bytes[lineEnd - 1] === 0x0d && bytes.at(-2) === 0x0d;
  const end = bytes.at(-1) === LF ? bytes.length - (isCrlf ? 2 : 1) : bytes.length;
  return { fromLine, raw: convertQuoting(bytes.subarray(lineEnd + 1, end), false) };
}

/** Splits a stream that starts at a `From ` line. It holds one mail at a time. */
export async function* splitMbox(input: AsyncIterable<Buffer>): AsyncGenerator<MboxEntry> {
  let chunks: Buffer[] = [];
  let size = 0;
  let rest: Buffer = Buffer.alloc(0);

  function append(chunk: Buffer): void {
    if (size <= LIMITS.mail) chunks.push(chunk);
    size += chunk.length;
  }

  function* scanBytes(bytes: Buffer, end: number): Generator<MboxEntry> {
    let done = 0;
    for (
      let offset = bytes.indexOf("\nFrom ");
      offset >= 0 && offset < end;
      offset = bytes.indexOf("\nFrom ", offset + 1)
    ) {
      if (!startsMbox(bytes, offset + 1)) continue;
      append(bytes.subarray(done, offset + 1));
      yield createEntry(chunks, size);
      [chunks, size, done] = [[], 0, offset + 1];
    }
    if (end > done) append(bytes.subarray(done, end));
    rest = bytes.subarray(Math.max(done, end));
  }

  for await (const chunk of input) {
    const bytes = Buffer.concat([rest, chunk]);
    yield* scanBytes(bytes, bytes.length - 2 * LOOKAHEAD_BYTES);
  }
  yield* scanBytes(rest, rest.length);
  if (size > 0) yield createEntry(chunks, size);
}
