// `serve` and `flush` in a storm of one problem: the latency of new problems, and peak memory.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { makeAlert } from "../test/support/mail.js";
import { createStormSource, makeWord } from "./inputs.js";
import { createBenchSandbox, getPercentile, readPeakMb, sendConcurrently, timeProgramWithMemory } from "./measure.js";
import { CLIENT_COUNT, startServer } from "./server.js";

const MAILS_PER_SECOND = 400;
/** `serve` flushes and links threads once a minute, and the run must include all of that work. */
const DURATION_SECONDS = 115;
const MAILS_PER_NEW_PROBLEM = 80;
/** Below the number of connections that `serve` accepts. */
const MAX_CONNECTIONS = 64;

/** Names each mail by the time at which all of it was read. Only shell builtins run. */
const TIMING_SENDMAIL = `#!/bin/bash
mapfile lines
printf %s "\${lines[@]:0:100}" > "\${0%/*}/sent/$EPOCHREALTIME-$$"
`;

/** The arrival time at sendmail of each new problem, by its index. */
function readArrivalTimes(sandbox) {
  return new Map(
    readdirSync(sandbox.path("sent")).flatMap((name) => {
      const match = /^Message-ID: <new\.(\d+)@/m.exec(readFileSync(sandbox.path("sent", name), "latin1"));
      return match ? [[Number(match[1]), 1000 * Number.parseFloat(name)]] : [];
    }),
  );
}

export async function* benchLatency(scope, { scale }) {
  // The default ceiling would hold most of these new problems on purpose.
  const sandbox = createBenchSandbox(scope, { ceiling: "1000000" });
  writeFileSync(sandbox.path("sendmail"), TIMING_SENDMAIL);
  const getRepeat = createStormSource();
  const { pid, send, stop } = await startServer(sandbox, "lmtp.sock");
  const startTime = Date.now();
  // Latency counts from the scheduled time, so a server that falls behind is charged for the backlog.
  const getScheduledTime = (index) => startTime + (1000 * index) / MAILS_PER_SECOND;
  const newProblemIndexes = [];
  const rate = await sendConcurrently(scale(DURATION_SECONDS) * MAILS_PER_SECOND, MAX_CONNECTIONS, async (index) => {
    await sleep(Math.max(0, getScheduledTime(index) - Date.now()));
    if ((index + 1) % MAILS_PER_NEW_PROBLEM > 0) return send(getRepeat(index));
    newProblemIndexes.push(index);
    return send(makeAlert(index, `${makeWord(index)}x`, { id: `new.${index}@example.com` }));
  });
  const peakMb = readPeakMb(pid);
  await stop();
  const arrivalTimes = readArrivalTimes(sandbox);
  assert.equal(arrivalTimes.size, newProblemIndexes.length, "not every new problem was delivered at once");
  const latencies = newProblemIndexes.map((index) => arrivalTimes.get(index) - getScheduledTime(index));
  yield {
    "Mails/s": rate,
    "New problems": latencies.length,
    "Median ms": getPercentile(latencies, 50),
    "99th percentile ms": getPercentile(latencies, 99),
    "Maximum ms": getPercentile(latencies, 100),
    "Peak MB": peakMb,
  };
}

/** The settings keep `serve` from sending digests, so that one `flush` has the whole storm to send. */
export async function* benchStorm(scope, { scale }) {
  const mailCount = scale(100_000);
  const sandbox = createBenchSandbox(scope, { max_held: "10GB", quiet: "4h", max_wait: "4h", max_size: "50MB" });
  const getMail = createStormSource();
  const { pid, send, stop } = await startServer(sandbox, "lmtp.sock");
  const rate = await sendConcurrently(mailCount, CLIENT_COUNT * 4, (index) => send(getMail(index)));
  yield { Command: "serve", Mails: mailCount, Seconds: mailCount / rate, "Peak MB": readPeakMb(pid) };
  await stop();
  // `status` exits with a warning for this much held mail.
  const { held } = JSON.parse((await sandbox.run(["status", "--json"])).stdout);
  const { wall, peakMb } = await timeProgramWithMemory(sandbox, ["flush", "--all"], {
    env: { BULKDOZER_MAX_SIZE: "8MB" },
  });
  yield { Command: "flush --all", Mails: held, Seconds: wall / 1000, "Peak MB": peakMb };
}
