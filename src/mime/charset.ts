// Decodes text that declares no charset.
import { isUtf8 } from "node:buffer";

/** Detection takes time in proportion to its input, so it gets the bytes around the first one outside ASCII. */
const SAMPLE_BYTES = 16_000;

export async function detectCharset(bytes: Buffer): Promise<string> {
  // A statistical detector can mistake short UTF-8 for Latin-1. Valid UTF-8 with NUL bytes may be UTF-16.
  if (isUtf8(bytes) && !bytes.subarray(0, 4).includes(0)) return "utf-8";
  const start = Math.max(0, bytes.findIndex((byte) => byte >= 0x80) - SAMPLE_BYTES / 16) & ~3;
  return (await import("chardet")).detect(bytes.subarray(start, start + SAMPLE_BYTES)) ?? "utf-8";
}

/** Drops a byte order mark. */
export async function decodeText(bytes: Buffer, charset?: string): Promise<string> {
  return new TextDecoder(charset ?? (await detectCharset(bytes))).decode(bytes);
}
