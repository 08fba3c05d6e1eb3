import { lstatSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type ArchiveEntry, type ReadFailure, readFile } from "../../archive/reader.ts";
import { WatchDirectory } from "../../archive/watch-directory.ts";
import { moveSources } from "../../store/sources.ts";
import { describeError } from "../../util/errors.ts";
import { SECOND } from "../../util/time.ts";
import type { Services } from "../services.ts";
import { createBackgroundStore } from "./background-store.ts";
import { extractFeatures } from "./extract.ts";
import { ingestMails } from "./ingest.ts";

/** Polling, since change notifications do not work on the network file systems that workers share. */
const POLL_INTERVAL_MS = 0.1 * SECOND;
const SWEEP_INTERVAL_MS = 0.5 * SECOND;
const RETRY_DELAY_MS = 0.5 * SECOND;

/** The source of a claimed file until it is moved. It omits the claim, so that a retry records the same source. */
const getInterimSource = (path: string): string => join(path, "../..", basename(path));

/** A link's target may be half written, or a file that only the watcher may read. A pipe would block forever. */
async function* readClaimedFile(path: string): AsyncGenerator<ArchiveEntry | ReadFailure> {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isFile()) {
    yield { location: path, error: "not a regular file: copy or move it here" };
    return;
  }
  for await (const entry of readFile(path, true)) {
    yield "error" in entry
      ? entry
      : { ...entry, source: { path: getInterimSource(path), position: entry.source?.position ?? 0 } };
  }
}

/** Indexes claimed files and moves them to their result directory. Returns the errors of those that the store rejected. */
async function indexFiles(services: Services, directory: WatchDirectory, paths: string[]): Promise<string[]> {
  const { store, report } = services;
  const errors = new Map<string, string>();
  let current = "";
  const readMails = async function* () {
    for (current of paths) yield* readClaimedFile(current);
  };
  try {
    await ingestMails(createBackgroundStore(store), extractFeatures(readMails()), {
      onReadFailure: ({ error }) => errors.set(current, error),
    });
  } catch (failure) {
    // This throws if the store is down. If it is not, one file may be the cause, and must not block the others.
    await store.write(async () => {});
    if (paths.length <= 1) return paths.map((path) => `${basename(path)}: ${describeError(failure)}`);
    const half = paths.length >> 1;
    return [
      ...(await indexFiles(services, directory, paths.slice(0, half))),
      ...(await indexFiles(services, directory, paths.slice(half))),
    ];
  }
  const moves: [string, string][] = [];
  for (const path of paths) {
    const error = errors.get(path);
    const result = error ? "failed" : "processed";
    const target = directory.moveToResult(path, result);
    if (!target) continue;
    moves.push([getInterimSource(path), target]);
    report({ event: "file", result, name: basename(path), error });
  }
  await store.write(async (sql) => {
    for (const [source, target] of moves) await moveSources(sql, source, target);
  });
  return [];
}

/** Claims files and indexes them. If the store fails they stay in `processing`, where the next sweep finds them. */
async function processFiles(
  services: Services,
  directory: WatchDirectory,
  newNames: string[],
  isSweep: boolean,
): Promise<void> {
  const { store, report } = services;
  const tokens = isSweep ? directory.listClaims() : [];
  if (newNames.length === 0 && tokens.length === 0) return;
  const { claim, live } = await store.write(async (sql) => ({
    live: await sql.listLiveClaims(),
    claim: await sql.claim(),
  }));
  try {
    const orphans = tokens.filter((token) => !live.has(token)).flatMap((token) => directory.listOrphans(token));
    if (orphans.length + newNames.length === 0) return;
    const onError = (error: unknown) => report({ event: "trouble", error: describeError(error) });
    const [rejection] = await indexFiles(
      services,
      directory,
      directory.claimFiles(claim.token, orphans, newNames, onError),
    );
    if (rejection) throw new Error(rejection);
    directory.removeClaim(claim.token);
  } finally {
    claim.release();
  }
}

export async function watchDirectory(services: Services, path: string, stop: AbortSignal): Promise<void> {
  const directory = new WatchDirectory(path);
  let [sweptAt, lastError] = [-Infinity, ""];
  while (!stop.aborted) {
    const isSweep = performance.now() - sweptAt >= SWEEP_INTERVAL_MS;
    if (isSweep) sweptAt = performance.now();
    try {
      const newNames = directory.listCompleteFiles();
      await processFiles(services, directory, newNames, isSweep);
      lastError = "";
      await sleep(newNames.length > 0 ? 0 : POLL_INTERVAL_MS);
    } catch (failure) {
      const error = describeError(failure);
      if (error !== lastError) services.report({ event: "trouble", error });
      [sweptAt, lastError] = [-Infinity, error];
      await sleep(RETRY_DELAY_MS);
    }
  }
}
