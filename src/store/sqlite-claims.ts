// Claims on a SQLite store: one locked file for each, in a directory beside the database.
import {
  chownSync,
  closeSync,
  existsSync,
  lchownSync,
  mkdirSync,
  openSync,
  readdirSync,
  realpathSync,
  rmSync,
  statSync,
} from "node:fs";
import { dirname, join } from "node:path";
import Database from "better-sqlite3";
import { getErrorCode } from "../util/errors.ts";
import type { Claim } from "./sql.ts";

const isRoot = (): boolean => process.getuid?.() === 0;

/** SQLite gives its side files the mode and owner of the database. A file that root creates must open for the filter. */
export function createPrivateFile(path: string): void {
  if (existsSync(path)) return;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  closeSync(openSync(path, "a", 0o600));
  if (!isRoot()) return;
  const { uid, gid } = statSync(dirname(path));
  chownSync(path, uid, gid);
}

/** Node has no file locks, but SQLite has: an open transaction on an empty file, which ends with its process. */
function tryLock(path: string): Database.Database | undefined {
  const lock = new Database(path, { timeout: 0, fileMustExist: true });
  try {
    return lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  } catch (error) {
    lock.close();
    if (getErrorCode(error) === "SQLITE_BUSY") return undefined;
    throw error;
  }
}

/** Deletes the file of a claim whose process has ended. */
function checkClaimIsLive(path: string): boolean {
  try {
    if (!tryLock(path)?.close()) return true;
  } catch (error) {
    if (existsSync(path)) throw error;
  }
  rmSync(path, { force: true });
  return false;
}

/** Both methods run inside a write, so that no claim counts as dead between its creation and its lock. */
export function createFileClaims(database: string): { take(): Claim; listLive(): Set<string> } {
  function prepareDirectory(): string {
    const directory = `${realpathSync(database)}-claims`;
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    // The database's owner runs the filter. This also repairs a directory that root has left with another owner.
    if (isRoot()) {
      const { uid, gid } = statSync(database);
      lchownSync(directory, uid, gid);
    }
    return directory;
  }
  return {
    take() {
      const token = `${process.pid}-${Math.random().toString(36).slice(2)}`;
      const path = join(prepareDirectory(), token);
      createPrivateFile(path);
      const lock = tryLock(path);
      return {
        token,
        release() {
          rmSync(path, { force: true });
          lock?.close();
        },
      };
    },
    listLive() {
      const directory = prepareDirectory();
      return new Set(readdirSync(directory).filter((token) => checkClaimIsLive(join(directory, token))));
    },
  };
}
