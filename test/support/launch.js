// Options for a sandbox's `run` and `filter` that change the environment of the built program.
import { join } from "node:path";
import { PROGRAM } from "./sandbox.js";

export const START = Date.UTC(2026, 0, 5, 12);
export const MINUTE = 60_000;

/** Preloads `script` into the program's process. */
export function withPreload(script, env = {}) {
  return { command: [process.execPath, "--require", script, PROGRAM], env };
}

/** Fixes the clock at `minutes` after `START`. */
export function withClock(minutes, env = {}) {
  return withPreload(join(import.meta.dirname, "clock.cjs"), { CLOCK: String(START + minutes * MINUTE), ...env });
}

export function withCrashPoint(point) {
  return withPreload(join(import.meta.dirname, "crash.cjs"), { CRASH_AT: String(point) });
}

/** Runs the program from a shell command line, in which `"$@"` expands to the program and its arguments. */
export function withShell(line, env = {}) {
  return { command: ["/bin/bash", "-c", line, "bash", PROGRAM], env };
}

/** The kernel kills the program past 1 GB of data or 30 s of CPU time. Neither depends on the machine's load. */
export const withResourceLimits = () => withShell('ulimit -d 1000000 -t 30; exec "$@"');
