// The checks of Bulkdozer's own parts: its store, cache, sender address, timer and snapshot.
import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { getFromAddress } from "../../../config/load.ts";
import { loadCounters } from "../../../store/counters.ts";
import { getErrorCode, redactPassword } from "../../../util/errors.ts";
import { formatDuration, MINUTE, SECOND } from "../../../util/time.ts";
import { isSnapshotCurrent } from "../snapshot.ts";
import { type Check, CheckError, failWithFix, queryAccount } from "./check.ts";

const REBUILD_FIX = "rebuild it with sqlite3's .recover";
const MAX_FLUSH_AGE_MS = 3 * MINUTE;

function isCorruption(error: unknown): boolean {
  const code = getErrorCode(error) ?? getErrorCode((error as Error).cause);
  return code === "SQLITE_NOTADB" || code === "SQLITE_CORRUPT";
}

/** Root can write anywhere, so a write by `doctor` says nothing about the filter's user. */
export const checkStoreOwner: Check = async ({ store, settings: { database }, stanzas, postfixConfig }) => {
  if (store.dialect === "postgres" || !existsSync(database)) return { skipped: "the store is not a file" };
  const user = stanzas?.user ?? postfixConfig?.user;
  const uid = Number((user ? queryAccount("-u", user)[0] : undefined) ?? statSync(database).uid);
  const paths = [...(user ? [database, dirname(database)] : []), `${realpathSync(database)}-claims`];
  const foreignPath = paths.find((path) => existsSync(path) && statSync(path).uid !== uid);
  if (!foreignPath) return "it belongs to the filter's user";
  throw new CheckError(
    `${foreignPath} does not belong to ${user ?? `user ${uid}`}, who runs the filter`,
    `keep the store in a directory of its own, and chown -R ${user ?? uid} that directory`,
  );
};

export const checkStore: Check = async (context) => {
  const { store, settings } = context;
  const path = settings.database;
  if (store.dialect === "postgres") {
    await store.write(loadCounters).catch(failWithFix("start PostgreSQL, or correct the setting database"));
    return `${redactPassword(path)} takes writes`;
  }
  await store.write(loadCounters).catch((error) => {
    const accessFix = "run doctor as root or as the filter's user, who needs to write there, with free space";
    failWithFix(isCorruption(error) ? REBUILD_FIX : accessFix)(error);
  });
  const [result] = await store.all<{ quick_check: string }>("PRAGMA quick_check(1)").catch(failWithFix(REBUILD_FIX));
  if (result?.quick_check !== "ok") throw new CheckError(`${path} is damaged: ${result?.quick_check}`, REBUILD_FIX);
  if (statSync(path).mode & 0o077) throw new CheckError(`other users can open ${path}`, `chmod 600 ${path}*`);
  await checkStoreOwner(context);
  return `${path} is intact, private and takes writes`;
};

export const checkMemcached: Check = async ({ cache }) => {
  if (!cache) return { skipped: "none is configured, so the store alone decides" };
  for (const server of cache.servers) {
    if (!(await server.get(["bulkdozer:doctor"], performance.now() + SECOND)))
      throw new CheckError(`${server.address} does not answer`, "start memcached, or correct the setting memcached");
  }
  return `${cache.servers.map(({ address }) => address).join(", ")} answers`;
};

export const checkFromAddress: Check = async ({ settings }) => {
  const address = getFromAddress(settings);
  const isRoutable = /@[^@]+\.[^@]+$/.test(address) && !/\.(?:localdomain|local|invalid)$/.test(address);
  if (isRoutable || settings.maildir) return `digests come from ${address}`;
  throw new CheckError(
    `other servers will refuse digests from ${address}`,
    "set from to a real address in your own domain",
  );
};

export const checkTimer: Check = async ({ store, settings, now }) => {
  const { flushedAt } = await loadCounters(store).catch(failWithFix("repair the store first"));
  const fix = settings.maildir
    ? "run bulkdozer flush each minute from your crontab"
    : "systemctl enable --now bulkdozer-flush.timer";
  if (flushedAt === null) throw new CheckError("flush has never run", fix);
  const age = Math.abs(now() - flushedAt);
  if (age > MAX_FLUSH_AGE_MS) throw new CheckError(`flush last ran ${formatDuration(age)} ago`, fix);
  return `flush last ran ${formatDuration(age)} ago`;
};

export const checkSnapshot: Check = async () =>
  isSnapshotCurrent()
    ? "the start-up snapshot fits this Node"
    : { skipped: "no snapshot fits this Node, so each launch is slower: run bulkdozer snapshot" };
