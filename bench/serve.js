// The whole CPU cost of a mail in `serve`, by LMTP and SMTP, beside rspamd.
import assert from "node:assert/strict";
import { createStorePair } from "./history.js";
import { createMailSource, listInputs } from "./inputs.js";
import { getMedian, isInstalled, readCpuMs, runInterleaved, sendConcurrently, timeProgram } from "./measure.js";
import { startRspamd } from "./peers.js";
import { CLIENT_COUNT, startServer } from "./server.js";

const WARM_UP_ROUND_COUNT = 3;
const ROUND_COUNT = 3;
const MAX_ROUND_MAILS = 400;
const MAX_ROUND_BYTES = 10e6;

async function startServers(scope, context) {
  const servers = [];
  for (const [protocol, socketName] of [["LMTP", "lmtp.sock"], ["SMTP"]]) {
    const [empty, history] = await createStorePair(scope, context);
    for (const [store, sandbox] of Object.entries({ empty, history }))
      servers.push(startServer(sandbox, socketName).then((server) => ({ ...server, protocol, store, sandbox })));
  }
  return Promise.all(servers);
}

/** The CPU time of the digests and thread links that `serve` has left for later. */
async function measureDeferredCpu({ sandbox, stop }) {
  await stop();
  const { cpu } = await timeProgram(sandbox, ["flush", "--all"]);
  assert.equal((await sandbox.json("status"))[0].held, 0);
  return cpu;
}

export async function* benchServe(scope, context) {
  const rspamd = isInstalled("rspamd") ? [await startRspamd(scope)] : [];
  for (const { name, mails } of listInputs(context.mboxes)) {
    const getMail = createMailSource(mails);
    const medianSize = getMedian(mails.map(({ length }) => length));
    const roundSize = context.scale(Math.min(MAX_ROUND_MAILS, MAX_ROUND_BYTES / medianSize));
    const servers = await startServers(scope, context);
    const allServers = [...servers, ...rspamd];
    const runRounds = (roundCount, firstRound) =>
      runInterleaved(
        roundCount,
        allServers.map(({ send }) => async (round) => {
          const offset = (firstRound + round) * roundSize;
          return { rate: await sendConcurrently(roundSize, CLIENT_COUNT, (index) => send(getMail(offset + index))) };
        }),
      );
    await runRounds(WARM_UP_ROUND_COUNT, 0);
    const initialCpu = allServers.map(({ pid }) => readCpuMs(pid));
    const results = await runRounds(ROUND_COUNT, WARM_UP_ROUND_COUNT);
    const cpuPerMail = allServers.map(
      ({ pid }, index) => (readCpuMs(pid) - initialCpu[index]) / (ROUND_COUNT * roundSize),
    );
    const rspamdCpu = cpuPerMail[servers.length];
    for (const [index, server] of servers.entries()) {
      const deferredCpu = (await measureDeferredCpu(server)) / ((WARM_UP_ROUND_COUNT + ROUND_COUNT) * roundSize);
      const totalCpu = cpuPerMail[index] + deferredCpu;
      yield {
        Mail: name,
        Protocol: server.protocol,
        Store: server.store,
        "Mails/s": results[index].rate,
        "CPU ms until the reply": cpuPerMail[index],
        "All CPU ms": totalCpu,
        "rspamd CPU ms": rspamdCpu,
        "rspamd over all CPU": rspamdCpu && rspamdCpu / totalCpu,
      };
    }
  }
}
