import { readSync } from "node:fs";
import { getErrorCode } from "../util/errors.ts";

function readAvailable(buffer: Buffer, offset: number): number {
  while (true) {
    try {
      return readSync(0, buffer, offset, buffer.length - offset, null);
    } catch (error) {
      if (getErrorCode(error) !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    }
  }
}

/** All of standard input, in chunks of `chunkSize` bytes. The unused part of a chunk is never touched, so it takes no memory. */
export function readStdin(chunkSize: number): Buffer[] {
  const chunks: Buffer[] = [];
  for (let hasEnded = false; !hasEnded;) {
    const chunk = Buffer.allocUnsafeSlow(chunkSize);
    let length = 0;
    while (length < chunkSize && !hasEnded) {
      const read = readAvailable(chunk, length);
      length += read;
      hasEnded = read === 0;
    }
    if (length > 0 || chunks.length === 0) chunks.push(chunk.subarray(0, length));
  }
  return chunks;
}
