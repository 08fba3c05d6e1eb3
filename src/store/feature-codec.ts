// The stored form of `Features`: a JSON array of a version and then fields by position, independent of property names.
import type { Features } from "../threading/features.ts";
import type { MailTime } from "../threading/mail-time.ts";
import type { TextSketch } from "../threading/text-sketch.ts";

const VERSION = 2;
const FORMATS = ["mime", "text", "partial", "placeholder"] as const;
const PRECISIONS = ["utc", "local", "day"] as const;

/** The hashes are little-endian, as on both supported architectures. */
function encodeSketch({ hashes, length, invariantHash, digitCount, prefixHash, suffixHash }: TextSketch) {
  const base64 = Buffer.from(hashes.buffer, hashes.byteOffset, hashes.byteLength).toString("base64");
  return [base64, length, invariantHash, digitCount, prefixHash, suffixHash] as const;
}

function decodeSketch(stored: ReturnType<typeof encodeSketch>): TextSketch {
  const [base64, length, invariantHash, digitCount, prefixHash, suffixHash] = stored;
  return {
    hashes: new Uint32Array(Uint8Array.fromBase64(base64).buffer),
    length,
    invariantHash,
    digitCount,
    prefixHash,
    suffixHash,
  };
}

const encodeTime = (time: MailTime | null) => time && ([PRECISIONS.indexOf(time.precision), time.candidates] as const);

const decodeTime = (stored: ReturnType<typeof encodeTime>): MailTime | null =>
  stored && { precision: PRECISIONS[stored[0]] as MailTime["precision"], candidates: stored[1] };

function toStoredForm({ assets, quoted, ...own }: Features) {
  return [
    VERSION,
    [FORMATS.indexOf(own.format), own.address, own.name, own.messageIdKey, encodeTime(own.time), own.dateText],
    [own.signature, own.subjectKey, own.isReply, own.textKey, own.alphanumericHash, own.invariantHash, own.length],
    [assets.files, assets.fileNames, assets.pictures, assets.links],
    [encodeSketch(own.own), encodeSketch(own.quotation), encodeSketch(own.nestedQuote)],
    [quoted.attribution, quoted.address, quoted.nameWords, quoted.subjectKey, encodeTime(quoted.time), quoted.textKey],
  ] as const;
}

export const encodeFeatures = (features: Features): string => JSON.stringify(toStoredForm(features));

/** Returns null for format 1, which stored an object with the hashes of an earlier normalization. */
export function decodeFeatures(json: string | null): Features | null {
  if (!json?.startsWith(`[${VERSION},`)) return null;
  const [, headers, text, assets, sketches, quoted] = JSON.parse(json) as ReturnType<typeof toStoredForm>;
  const [format, address, name, messageIdKey, time, dateText] = headers;
  const [signature, subjectKey, isReply, textKey, alphanumericHash, invariantHash, length] = text;
  const [files, fileNames, pictures, links] = assets;
  return {
    format: FORMATS[format] as Features["format"],
    address,
    name,
    messageIdKey,
    time: decodeTime(time),
    dateText,
    signature,
    subjectKey,
    isReply,
    textKey,
    alphanumericHash,
    invariantHash,
    length,
    assets: { files, fileNames, pictures, links },
    own: decodeSketch(sketches[0]),
    quotation: decodeSketch(sketches[1]),
    nestedQuote: decodeSketch(sketches[2]),
    quoted: {
      attribution: quoted[0],
      address: quoted[1],
      nameWords: quoted[2],
      subjectKey: quoted[3],
      time: decodeTime(quoted[4]),
      textKey: quoted[5],
    },
  };
}

/** The part of format 1's features that does not depend on normalization. */
export function decodeFormatOneAuthor(json: string): { name: string; address: string } {
  const { name, address } = JSON.parse(json);
  return { name, address };
}
