// One `filter` process for each mail, beside an empty Node process and Pyzor's client.
import { randomBytes } from "node:crypto";
import { makeAlert, makeMail } from "../test/support/mail.js";
import { startMemcached } from "../test/support/servers.js";
import { createStorePair } from "./history.js";
import { createMailSource, listInputs, makeWord } from "./inputs.js";
import {
  createBenchSandbox,
  isInstalled,
  runInterleaved,
  sendConcurrently,
  timeCommand,
  timeProgram,
  timeProgramWithMemory,
} from "./measure.js";
import { startPyzor } from "./peers.js";
import { CLIENT_COUNT, startServer } from "./server.js";

const ROUND_COUNT = 25;

let queueIdCount = 0;

export function timeFilter(sandbox, raw, measure = timeProgram) {
  const args = ["filter", "--sender=app@example.com", "--recipient=ops@example.com", `--id=bench-${++queueIdCount}`];
  return measure(sandbox, args, { input: sandbox.write("in.eml", raw) });
}

export async function* benchPipe(scope, context) {
  const pyzorCommand = isInstalled("pyzord") && (await startPyzor(scope));
  const getSettings = async () => ({ memcached: (await startMemcached(scope)).address });
  const [sandbox, historySandbox] = await createStorePair(scope, context, getSettings);
  const emptyScript = sandbox.write("empty.cjs", "");
  for (const { name, mails } of listInputs(context.mboxes, { oneProblem: true })) {
    const getMail = createMailSource(mails);
    const [empty, history, node, pyzor] = await runInterleaved(context.scale(ROUND_COUNT), [
      (round) => timeFilter(sandbox, getMail(round)),
      (round) => timeFilter(historySandbox, getMail(round)),
      () => timeCommand(sandbox, [process.execPath, emptyScript]),
      // Pyzor exits 1 for a mail that is not spam.
      ...(pyzorCommand
        ? [() => timeCommand(sandbox, pyzorCommand, { input: sandbox.path("in.eml"), statuses: [1] })]
        : []),
    ]);
    yield {
      Mail: name,
      "Wall ms": empty.wall,
      "CPU ms": empty.cpu,
      "CPU ms, with history": history.cpu,
      "CPU over an empty Node": empty.cpu / node.cpu,
      "Pyzor CPU ms": pyzor?.cpu,
      "Peak MB": (await timeFilter(sandbox, getMail(0), timeProgramWithMemory)).peakMb,
    };
  }
  const largeBodies = {
    "One line of 5 MB": "error 17 in /srv/a1, ".repeat(240e3),
    "50 MB": randomBytes(37e6).toString("base64").replace(/.{76}/g, "$&\n"),
  };
  for (const [name, body] of Object.entries(largeBodies)) {
    const { wall, cpu, peakMb } = await timeFilter(sandbox, makeMail({ body }), timeProgramWithMemory);
    yield { Mail: name, "Wall ms": wall, "CPU ms": cpu, "Peak MB": peakMb };
  }
}

/** First mails above the ceiling are held, so creating the problems starts few sendmail processes. */
export async function* benchProblems(scope, { scale }) {
  const problemCounts = [100, scale(50_000)];
  const jobs = [];
  for (const count of problemCounts) {
    const sandbox = createBenchSandbox(scope);
    const { send, stop } = await startServer(sandbox, "lmtp.sock");
    const getMail = (index) => makeAlert(index, `${makeWord(index % count)}x`);
    await sendConcurrently(count, CLIENT_COUNT * 4, (index) => send(getMail(index)));
    await stop();
    jobs.push((round) => timeFilter(sandbox, getMail(round + count)));
  }
  for (const [index, { wall, cpu }] of (await runInterleaved(scale(ROUND_COUNT), jobs)).entries())
    yield { "Remembered problems": problemCounts[index], "Wall ms": wall, "CPU ms": cpu };
}
