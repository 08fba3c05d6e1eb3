import { randomUUID } from "node:crypto";
import { openSync, unlinkSync } from "node:fs";
import { join } from "node:path";

/** A private file without a name, which is gone when it is closed or the process dies. */
export function openTemporaryFile(directory: string): number {
  const path = join(directory, `bulkdozer-${randomUUID()}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return file;
}
