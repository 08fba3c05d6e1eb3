import { hash } from "node:crypto";

/** A fixed-size name (128 bits, in hex) for a list of texts, or for bytes. */
export function computeHash(parts: readonly (string | number)[] | Uint8Array): string {
  return hash("sha256", parts instanceof Uint8Array ? parts : parts.join("\0")).slice(0, 32);
}

/** Spreads a 32-bit number evenly, so that the smallest hashes of a set are a fair sample of it. */
export function mixHash(value: number): number {
  const mixed = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  const again = Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b);
  return (again ^ (again >>> 16)) >>> 0;
}

/** A quick 32-bit hash, for sketches. It is no proof that two texts are equal. */
export function computeHash32(text: string): number {
  let value = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) value = Math.imul(value ^ text.charCodeAt(at), 0x01000193);
  return mixHash(value);
}
