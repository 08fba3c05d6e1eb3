// A directory into which other programs write files, and from which several workers claim them.
import { isUtf8 } from "node:buffer";
import {
  closeSync,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
} from "node:fs";
import { basename, join } from "node:path";
import { getErrorCode } from "../util/errors.ts";
import { MINUTE, SECOND } from "../util/time.ts";

/** A file is complete once it has not changed for this long, and no process has it open for writing. */
const DEBOUNCE_MS = 0.45 * SECOND;
/** For an empty file, and for one whose writer's open files this process may not see. */
const LONG_DEBOUNCE_MS = 10 * SECOND;
const TEMPORARY_NAME_PATTERN = /^\.|\.(?:tmp|part|partial|crdownload|swp)$|~$/i;
const MAX_BATCH_FILES = 200;
const MAX_NAME_BYTES = 255;

function getDebounceMs({ size, uid }: Stats): number {
  const isWriterVisible = [0, uid].includes(process.geteuid?.() ?? 0);
  return size > 0 && isWriterVisible ? DEBOUNCE_MS : LONG_DEBOUNCE_MS;
}

const formatFileState = (stats: Stats | undefined): string | undefined =>
  stats && `${stats.ino} ${stats.size} ${stats.mtimeMs}`;

/** A name need not be UTF-8, so the names of waiting files are kept as their bytes, one to a character. */
const NAME_ENCODING = "latin1";

/** `a~2.txt` for the second `a.txt`, shortened where the file system would refuse it. */
function formatNumberedName(name: string, number: number): string {
  const type = /(?:\.mbox)?\.\w{1,8}$/i.exec(name)?.[0] ?? "";
  const [stem, suffix] = [[...name.slice(0, name.length - type.length)], number > 1 ? `~${number}${type}` : type];
  while (Buffer.byteLength(stem.join("") + suffix) > MAX_NAME_BYTES) stem.pop();
  return stem.join("") + suffix;
}

/** Runs `step`, and returns undefined if another worker or an exiting process has removed its file. */
function ignoreMissing<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch (error) {
    if (["ENOENT", "ESRCH", "ENOTEMPTY"].includes(getErrorCode(error) ?? "")) return undefined;
    throw error;
  }
}

/** The names in `directory` that a process has open for writing, as far as /proc shows them to this user. */
function listOpenForWriting(directory: string): Set<string> {
  const prefix = Buffer.from(`${directory}/`).toString(NAME_ENCODING);
  const names = new Set<string>();
  const processes = existsSync("/proc/self/fd") ? readdirSync("/proc").filter((name) => /^\d+$/.test(name)) : [];
  for (const id of processes) {
    try {
      for (const descriptor of readdirSync(`/proc/${id}/fd`)) {
        const path = ignoreMissing(() => readlinkSync(`/proc/${id}/fd/${descriptor}`, NAME_ENCODING));
        if (!path?.startsWith(prefix)) continue;
        const information = ignoreMissing(() => readFileSync(`/proc/${id}/fdinfo/${descriptor}`, "latin1"));
        if (/^flags:\s*\d*[12]$/m.test(information ?? "")) names.add(path.slice(prefix.length));
      }
    } catch {
      // Another user's process, or one that has ended.
    }
  }
  return names;
}

export class WatchDirectory {
  readonly #path: string;
  readonly #processing: string;
  /** By name: each waiting file's last state, and when it may be claimed if that state lasts. */
  readonly #seen = new Map<string, { state?: string | undefined; readyAt: number }>();
  #hasBacklog = false;

  constructor(path: string) {
    this.#path = realpathSync(path);
    if (!lstatSync(this.#path).isDirectory()) throw new Error(`${path} is not a directory`);
    this.#processing = join(this.#path, "processing");
    for (const name of ["processing", "processed", "failed"]) mkdirSync(join(this.#path, name), { recursive: true });
  }

  #getPath(name: string): Buffer {
    return Buffer.concat([Buffer.from(`${this.#path}/`), Buffer.from(name, NAME_ENCODING)]);
  }

  #getStats(name: string): Stats | undefined {
    return lstatSync(this.#getPath(name), { throwIfNoEntry: false });
  }

  /** Starts timing the files that are new. */
  #scanDirectory(): void {
    for (const name of readdirSync(this.#path, NAME_ENCODING)) {
      if (!this.#seen.has(name) && !TEMPORARY_NAME_PATTERN.test(name)) this.#checkStable(name);
    }
  }

  /** Whether the file has stayed as it is for long enough. */
  #checkStable(name: string): boolean {
    const stats = this.#getStats(name);
    if (!stats || stats.isDirectory()) {
      this.#seen.delete(name);
      return false;
    }
    const [before, state, now] = [this.#seen.get(name), formatFileState(stats), performance.now()];
    if (before && before.state === state) return now >= before.readyAt;
    this.#seen.set(name, { state, readyAt: now + getDebounceMs(stats) });
    return false;
  }

  /** One batch of the complete files, for `claimFiles`. Call it often: it compares their states between calls. */
  listCompleteFiles(): string[] {
    // Listing a large backlog again for each load would take longer than indexing it.
    if (!this.#hasBacklog) this.#scanDirectory();
    const names: string[] = [];
    let open: Set<string> | undefined;
    for (const name of this.#seen.keys()) {
      if (names.length === MAX_BATCH_FILES) break;
      if (!this.#checkStable(name)) continue;
      open ??= listOpenForWriting(this.#path);
      if (!open.has(name)) names.push(name);
    }
    this.#hasBacklog = names.length === MAX_BATCH_FILES;
    return names;
  }

  /** The names in `processing`: a directory for each claim. */
  listClaims(): string[] {
    return ignoreMissing(() => readdirSync(this.#processing)) ?? [];
  }

  /**
   * Moves the files that `listOrphans` and `listCompleteFiles` returned into the claim's own directory.
   * Returns the paths of those that no other worker got first.
   */
  claimFiles(token: string, orphans: string[], newNames: string[], onError: (error: unknown) => void): string[] {
    const directory = join(this.#processing, token);
    mkdirSync(directory, { recursive: true });
    const claimed = new Set<string>();
    const moveFile = (source: string | Buffer, name: string) => {
      const target = join(directory, formatNumberedName(name, 1));
      if (!claimed.has(target) && ignoreMissing(() => renameSync(source, target) ?? true)) claimed.add(target);
    };
    for (const path of orphans) moveFile(path, basename(path));
    for (const name of newNames) {
      // While this worker waited for the store, another may have taken the file, and a writer begun one of that name.
      if (!this.#checkStable(name)) continue;
      const bytes = Buffer.from(name, NAME_ENCODING);
      try {
        moveFile(this.#getPath(name), isUtf8(bytes) ? bytes.toString() : name);
        this.#seen.delete(name);
      } catch (error) {
        // One file that this user may not move must not block the others.
        this.#seen.set(name, { ...this.#seen.get(name), readyAt: performance.now() + MINUTE });
        onError(error);
      }
    }
    return [...claimed];
  }

  /** The files of a claim whose worker has died. */
  listOrphans(token: string): string[] {
    const path = join(this.#processing, token);
    if (lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === false) return [path];
    const names = ignoreMissing(() => readdirSync(path)) ?? [];
    if (names.length === 0) this.removeClaim(token);
    return names.map((name) => join(path, name));
  }

  /** A rename would overwrite, so the name is reserved first. Returns the new path, or undefined if another worker has the file. */
  moveToResult(path: string, result: "processed" | "failed"): string | undefined {
    if (!lstatSync(path, { throwIfNoEntry: false })) return undefined;
    // Operators empty these directories by removing them.
    mkdirSync(join(this.#path, result), { recursive: true });
    for (let number = 1; ; number++) {
      const target = join(this.#path, result, formatNumberedName(basename(path), number));
      try {
        closeSync(openSync(target, "wx"));
      } catch (error) {
        if (getErrorCode(error) === "EEXIST") continue;
        throw error;
      }
      const moved = ignoreMissing(() => renameSync(path, target) ?? true);
      if (!moved) rmSync(target);
      return moved ? target : undefined;
    }
  }

  removeClaim(token: string): void {
    ignoreMissing(() => rmdirSync(join(this.#processing, token)));
  }
}
