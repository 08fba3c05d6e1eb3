// Measurement helpers. A command that fails throws, so that it yields no figure.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { createSandbox, PROGRAM } from "../test/support/sandbox.js";

const TIME_SCRIPT = 'TIMEFORMAT="%3R %3U %3S"; time "$@" < "$INPUT" > /dev/null';
const MS_PER_CLOCK_TICK = 10;

const convertKibToMb = (kibibytes) => (kibibytes * 1024) / 1e6;

/** By the nearest-rank method. */
export const getPercentile = (numbers, percent) =>
  numbers.toSorted((a, b) => a - b)[Math.ceil((numbers.length * percent) / 100) - 1];

export const getMedian = (numbers) => getPercentile(numbers, 50);

export function isInstalled(program) {
  const isFound = spawnSync("sh", ["-c", 'command -v "$0"', program]).status === 0;
  if (!isFound) console.log(`(${program} is not installed, so its column is empty)\n`);
  return isFound;
}

/** A sandbox whose sendmail discards the mail, so that the stub adds little to the measured time. */
export function createBenchSandbox(scope, settings) {
  const sandbox = createSandbox(scope, settings);
  writeFileSync(sandbox.path("sendmail"), "#!/bin/sh\nexec cat >/dev/null\n");
  return sandbox;
}

export async function measureSeconds(job) {
  const start = performance.now();
  await job();
  return (performance.now() - start) / 1000;
}

/** The wall and CPU time of `command`, in ms. `input` is a file's path, and `statuses` are the exit codes of success. */
export async function timeCommand(sandbox, command, { input = "/dev/null", env, statuses = [0] } = {}) {
  const { status, stderr } = await sandbox.run(command, {
    command: ["bash", "-c", TIME_SCRIPT, "-"],
    env: { ...env, INPUT: input },
  });
  assert.ok(statuses.includes(status), `${command.join(" ")} exited ${status}: ${stderr}`);
  const [wall, user, system] = stderr
    .trim()
    .split(/\s+/)
    .slice(-3)
    .map((text) => Math.round(1000 * text));
  return { wall, cpu: user + system };
}

export const timeProgram = (sandbox, args, options) => timeCommand(sandbox, [PROGRAM, ...args], options);

/** Adds the peak resident memory in MB, if GNU time is installed. */
export async function timeProgramWithMemory(sandbox, args, options) {
  if (!isInstalled("/usr/bin/time")) return timeProgram(sandbox, args, options);
  const cost = await timeCommand(sandbox, ["/usr/bin/time", "-f", "%M", "-o", "peak", PROGRAM, ...args], options);
  return { ...cost, peakMb: convertKibToMb(readFileSync(sandbox.path("peak"), "utf8")) };
}

/** Runs each of `jobs` once in each round, so that background load affects them equally. Returns the medians of each. */
export async function runInterleaved(roundCount, jobs) {
  const samples = jobs.map(() => []);
  for (let round = 0; round < roundCount; round++)
    for (const [index, job] of jobs.entries()) samples[index].push(await job(round));
  return samples.map((results) =>
    Object.fromEntries(Object.keys(results[0]).map((key) => [key, getMedian(results.map((result) => result[key]))])),
  );
}

export const readPeakMb = (pid) =>
  convertKibToMb(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);

/** The CPU time that a running process and its descendants have used. */
export function readCpuMs(pid) {
  const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ").slice(11, 15);
  const childPids = globSync(`/proc/${pid}/task/*/children`).flatMap(
    (file) => readFileSync(file, "utf8").match(/\d+/g) ?? [],
  );
  try {
    const parts = [...ticks.map((count) => MS_PER_CLOCK_TICK * count), ...childPids.map(readCpuMs)];
    return parts.reduce((sum, part) => sum + part);
  } catch (error) {
    // A child has exited in the meantime, and its time is now in the parent's total.
    if (["ENOENT", "ESRCH"].includes(error.code)) return readCpuMs(pid);
    throw error;
  }
}

/** Calls `send(index)` for `mailCount` mails from `clientCount` concurrent clients. Returns the mails per second. */
export async function sendConcurrently(mailCount, clientCount, send) {
  let nextIndex = 0;
  const runClient = async () => {
    while (nextIndex < mailCount) await send(nextIndex++);
  };
  return mailCount / (await measureSeconds(() => Promise.all(Array.from({ length: clientCount }, runClient))));
}
