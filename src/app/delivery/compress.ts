import { once } from "node:events";
import { createGzip, createZstdCompress } from "node:zlib";
import { formatMboxEntry } from "../../archive/mbox.ts";
import { loadBodies } from "../../store/bodies.ts";
import { iterateBulkMails } from "../../store/mails.ts";
import type { Reader } from "../../store/sql.ts";

export const CODECS = {
  gzip: { suffix: "gz", type: "application/gzip", create: createGzip },
  zstd: { suffix: "zst", type: "application/zstd", create: createZstdCompress },
};
export type Codec = (typeof CODECS)[keyof typeof CODECS];

const PAGES_PER_GC = 4;

export interface CompressionResult {
  /** Absent when it exceeded `maxBytes`. */
  archive: Buffer | undefined;
  /** The mails that were read, and the compressed bytes that they gave. */
  mailCount: number;
  size: number;
}

/** Compresses the mails of a bulk as one mbox, streaming, and stops once that exceeds `maxBytes`. */
export async function compressBulk(
  store: Reader,
  bulk: number,
  codec: Codec,
  maxBytes: number,
): Promise<CompressionResult> {
  const chunks: Buffer[] = [];
  let [pageCount, mailCount, size] = [0, 0, 0];
  const stream = codec.create({ chunkSize: 1 << 16 }).on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    size += chunk.length;
  });
  try {
    for await (const page of iterateBulkMails(store, bulk)) {
      const bodies = await loadBodies(store, page);
      const entries = page.map(({ id, sender, received_at }) => {
        const raw = bodies.get(id);
        if (!raw) throw new Error(`a mail of bulk ${bulk} is missing from the store`);
        return formatMboxEntry(sender, received_at, raw);
      });
      if (!stream.write(Buffer.concat(entries.flat()))) await once(stream, "drain");
      mailCount += page.length;
      // V8 frees buffers only once they add up to 64 MB, and a large bulk passes through here faster than that.
      if (++pageCount % PAGES_PER_GC === 0) globalThis.gc?.({ type: pageCount === PAGES_PER_GC ? "major" : "minor" });
      if (size > maxBytes) return { archive: undefined, mailCount, size };
    }
    await once(stream.end(), "end");
    return { archive: size > maxBytes ? undefined : Buffer.concat(chunks), mailCount, size };
  } finally {
    stream.destroy();
  }
}
