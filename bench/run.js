// npm run bench -- [PART…] [MBOX…] [--scale FACTOR]. docs/performance.md gives the method of each part.
import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { benchArchives, benchCommands, benchMillion } from "./commands.js";
import { benchExim } from "./exim.js";
import { benchFleet } from "./fleet.js";
import { createHistoryStore } from "./history.js";
import { benchIngest, benchScaling } from "./ingest.js";
import { loadMbox } from "./inputs.js";
import { measureSeconds } from "./measure.js";
import { benchPipe, benchProblems } from "./pipe.js";
import { benchServe } from "./serve.js";
import { benchLatency, benchStorm } from "./storm.js";

const DEFAULT_PARTS = {
  pipe: benchPipe,
  serve: benchServe,
  latency: benchLatency,
  storm: benchStorm,
  commands: benchCommands,
  million: benchMillion,
  archives: benchArchives,
  ingest: benchIngest,
};
const PARTS = { ...DEFAULT_PARTS, exim: benchExim, fleet: benchFleet, scaling: benchScaling, problems: benchProblems };

function exitWithUsage(message) {
  console.error(`bench: ${message}`);
  process.exit(2);
}

function printTable(rows) {
  const formatNumber = (value) => Number(Number.isInteger(value) ? value : value.toPrecision(3)).toLocaleString("en");
  const formatCell = (value) => (typeof value === "number" ? formatNumber(value) : value || "");
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const cells = rows.map((row) => columns.map((name) => formatCell(row[name])));
  for (const line of [columns, columns.map(() => "---"), ...cells]) console.log(`| ${line.join(" | ")} |`);
}

/** The tests' servers and sandboxes use only `after` of a test context. */
const createScope = (stack) => ({ after: (cleanUp) => stack.defer(cleanUp) });

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { scale: { type: "string", default: "1" } },
});
const factor = Number(values.scale);
if (!(factor > 0)) exitWithUsage(`--scale must be a positive number, not ${values.scale}`);
const { names = Object.keys(DEFAULT_PARTS), paths = [] } = Object.groupBy(positionals, (argument) =>
  Object.hasOwn(PARTS, argument) ? "names" : "paths",
);
const mboxes = paths.map((argument) => {
  // npm runs scripts in the project's directory, and keeps the user's working directory in INIT_CWD.
  const path = resolve(process.env.INIT_CWD ?? ".", argument);
  if (!existsSync(path)) exitWithUsage(`${argument} is neither a file nor a part (${Object.keys(PARTS).join(", ")})`);
  return loadMbox(path);
});

await using sharedCleanUps = new AsyncDisposableStack();
let historyStore;
const context = {
  mboxes,
  /** Applies --scale to a count of mails or rounds. */
  scale: (count) => Math.ceil(count * factor),
  /** The path of a store with a month of history. It is built once for all parts, which work on copies. */
  getHistoryStore: () => (historyStore ??= createHistoryStore(createScope(sharedCleanUps), context)),
};

console.log(`Node.js ${process.version} on ${availableParallelism()} cores, ${process.arch}, scale ${factor}`);
for (const name of names) {
  await using cleanUps = new AsyncDisposableStack();
  const rows = [];
  console.log(`\n## ${name}\n`);
  const seconds = await measureSeconds(async () => {
    try {
      for await (const row of PARTS[name](createScope(cleanUps), context)) rows.push(row);
    } catch (error) {
      console.error(`bench: ${name} failed:`, error);
      process.exitCode = 1;
    }
  });
  if (rows.length > 0) printTable(rows);
  console.log(`\n(${Math.round(seconds)} s)`);
}
