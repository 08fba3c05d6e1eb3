// Lists and reads the files of an archive.
import {
  closeSync,
  createReadStream,
  existsSync,
  fstatSync,
  openSync,
  readdirSync,
  readSync,
  realpathSync,
  statSync,
} from "node:fs";
import { basename, join } from "node:path";
import { pipeline } from "node:stream";

const CHUNK_BYTES = 1 << 20;

export async function* readChunks(path: string): AsyncGenerator<Buffer> {
  if (/\.(?:gz|zst)$/i.test(path)) {
    const zlib = await import("node:zlib");
    const createDecompressor = /gz$/i.test(path) ? zlib.createGunzip : zlib.createZstdDecompress;
    yield* pipeline(createReadStream(path), createDecompressor({ chunkSize: CHUNK_BYTES }), () => {});
    return;
  }
  // Blocking reads: most files are one small chunk, for which a stream costs more than the parsing.
  const file = openSync(path, "r");
  try {
    const stats = fstatSync(file);
    for (let remaining = stats.isFile() ? stats.size : Infinity; remaining > 0;) {
      const chunk = Buffer.allocUnsafe(Math.min(remaining, CHUNK_BYTES));
      const length = readSync(file, chunk);
      if (length === 0) return;
      remaining -= length;
      yield chunk.subarray(0, length);
    }
  } finally {
    closeSync(file);
  }
}

/** `isMailExpected` is true for a file that the user named, or that is in a Maildir. */
export function* listFiles(
  path: string,
  isMailExpected: boolean,
  visited: Set<string>,
): Generator<{ path: string; isMailExpected: boolean } | { path: string; error: unknown }> {
  try {
    const stats = statSync(path);
    if (!stats.isDirectory()) {
      if (isMailExpected || stats.isFile()) yield { path, isMailExpected };
      return;
    }
    // A link may lead back to an ancestor directory.
    const real = realpathSync(path);
    if (visited.has(real)) return;
    visited.add(real);
    const isMaildir = existsSync(join(path, "cur")) && existsSync(join(path, "new"));
    const hasOnlyMail = /^(?:cur|new)$/.test(basename(real)) && existsSync(join(real, "..", "cur"));
    for (const entry of readdirSync(path, { withFileTypes: true })) {
      // A Maildir's subdirectories start with a dot, and what is in tmp is not delivered yet.
      if (isMaildir ? entry.name === "tmp" : entry.name.startsWith(".")) continue;
      const child = join(path, entry.name);
      if (entry.isFile()) yield { path: child, isMailExpected: hasOnlyMail };
      else yield* listFiles(child, false, visited);
    }
  } catch (error) {
    yield { path, error };
  }
}
