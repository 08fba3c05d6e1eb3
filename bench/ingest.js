// `ingest` beside notmuch on one Maildir, and on mboxes of increasing size.
import { mkdirSync, rmSync, statSync } from "node:fs";
import { generateConversations, writeMbox } from "./inputs.js";
import {
  createBenchSandbox,
  isInstalled,
  runInterleaved,
  timeCommand,
  timeProgram,
  timeProgramWithMemory,
} from "./measure.js";

const ROUND_COUNT = 3;

function timeNotmuch(sandbox) {
  const index = sandbox.path("index");
  rmSync(index, { recursive: true, force: true });
  mkdirSync(index);
  sandbox.write(".notmuch-config", `[database]\npath=${index}\nmail_root=${sandbox.path("Maildir")}\n`);
  return timeCommand(sandbox, ["notmuch", "new", "--quiet"]);
}

export async function* benchIngest(scope, { mboxes, scale }) {
  const hasNotmuch = isInstalled("notmuch");
  const generated = [100, 3000].map((count) => ({
    name: "generated",
    mails: [...generateConversations(scale(count), 12)],
  }));
  for (const { name, mails } of [...generated, ...mboxes]) {
    const sandbox = createBenchSandbox(scope);
    for (const [index, raw] of mails.entries()) sandbox.write(`Maildir/cur/${index}`, raw);
    mkdirSync(sandbox.path("Maildir/new"));
    const [ingest, notmuch] = await runInterleaved(scale(ROUND_COUNT), [
      (round) =>
        timeProgram(sandbox, ["ingest", "Maildir"], { env: { BULKDOZER_DATABASE: sandbox.path(`${round}.db`) } }),
      ...(hasNotmuch ? [() => timeNotmuch(sandbox)] : []),
    ]);
    const getRate = (cost) => cost && (1000 * mails.length) / cost.wall;
    yield {
      Maildir: name,
      Mails: mails.length,
      "Mails/s": getRate(ingest),
      "notmuch mails/s": getRate(notmuch),
      Ratio: notmuch && notmuch.wall / ingest.wall,
    };
  }
}

export async function* benchScaling(scope, { scale }) {
  for (const mailCount of [2_000, 20_000].map(scale)) {
    const sandbox = createBenchSandbox(scope);
    const path = writeMbox(sandbox.path("in.mbox"), generateConversations(mailCount, 300));
    const { wall, peakMb } = await timeProgramWithMemory(sandbox, ["ingest", path]);
    yield { Mails: mailCount, "mbox MB": statSync(path).size / 1e6, Seconds: wall / 1000, "Peak MB": peakMb };
  }
}
