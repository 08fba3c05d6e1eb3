// Every command but `serve`: on an empty store, a month of history, a million mails, and whole archives.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { dirname } from "node:path";
import { PROGRAM } from "../test/support/sandbox.js";
import { createStorePair, multiplyHistory } from "./history.js";
import { createStormSource, generateConversations, listInputs, makeWord, writeMbox } from "./inputs.js";
import { createBenchSandbox, runInterleaved, timeCommand, timeProgram, timeProgramWithMemory } from "./measure.js";
import { timeFilter } from "./pipe.js";

const ROUND_COUNT = 5;
const DOC_ID = "1.2@example.com";
const QUEUE_ID = "bench-first";
/** A word of medium frequency in the generated conversations. */
const SEARCH_WORD = makeWord(300);

const createCase =
  (...args) =>
  (sandbox) =>
    timeProgram(sandbox, args);

/** Adds the four docs and the one problem that the cases refer to. */
async function addFixtures(sandbox, getMail) {
  await sandbox.ok("ingest", writeMbox(sandbox.path("docs.mbox"), generateConversations(4, 1)));
  await sandbox.filter(getMail(0), { id: QUEUE_ID });
  await sandbox.ok("flush", "--all");
}

/** Each case takes a sandbox and a round. The order matters: `unmute` ends the mutes that `mute` has created. */
function createCases(getMail) {
  const writeMail = (sandbox, name, round) => sandbox.write(name, getMail(round));
  const getLargestGroup = async (sandbox) => (sandbox.largestGroup ??= (await sandbox.json("groups"))[0].group);
  return {
    "flush, idle": createCase("flush"),
    filter: (sandbox, round) => timeFilter(sandbox, getMail(round)),
    status: createCase("status"),
    groups: createCase("groups"),
    "groups --since 1d": createCase("groups", "--since", "1d"),
    "show, the largest group": async (sandbox) => timeProgram(sandbox, ["show", await getLargestGroup(sandbox)]),
    "show, a mail": createCase("show", QUEUE_ID),
    "show --raw": createCase("show", "--raw", QUEUE_ID),
    lookup: createCase("lookup", DOC_ID),
    mute: (sandbox, round) => timeProgram(sandbox, ["mute", "--resource", `host${round}`, "--for", "1h"]),
    "mute --list": createCase("mute", "--list"),
    unmute: async (sandbox) => timeProgram(sandbox, ["unmute", `${(await sandbox.json("mute", "--list"))[0].id}`]),
    async release(sandbox, round) {
      await sandbox.filter(getMail(round));
      const [{ bulks }] = await sandbox.json("status");
      return timeProgram(sandbox, ["release", `${bulks[0].bulk}`]);
    },
    async discard(sandbox, round) {
      const recipient = `invalid${round}@example.com`;
      await sandbox.filter(getMail(round), { recipient, env: { BULKDOZER_SENDMAIL: "/bin/false" } });
      return timeProgram(sandbox, ["discard", recipient]);
    },
    "ingest, one mail": (sandbox, round) => timeProgram(sandbox, ["ingest", writeMail(sandbox, `${round}.eml`, round)]),
    "prune, one doc": (sandbox, round) => timeProgram(sandbox, ["prune", `${round}.eml`]),
    explain: (sandbox) =>
      timeProgram(sandbox, ["explain", writeMail(sandbox, "a.eml", 0), writeMail(sandbox, "b.eml", 1)]),
    // The sendmail stub fails some checks, but all of them run.
    doctor: (sandbox) => timeProgram(sandbox, ["doctor"], { statuses: [0, 1] }),
    ...INDEX_CASES,
  };
}

const INDEX_CASES = {
  threads: createCase("threads"),
  search: createCase("search", SEARCH_WORD),
  "search --subject": createCase("search", "--subject", SEARCH_WORD),
  "export --format csv": createCase("export", "--format", "csv"),
  // It exits 1 after naming the docs whose mail has outlived `keep`.
  "export --format mbox": (sandbox) => timeProgram(sandbox, ["export", "--format", "mbox"], { statuses: [0, 1] }),
};

async function* compareStores(cases, sandboxes, largeStoreName, roundCount) {
  for (const [name, runCase] of cases) {
    const jobs = sandboxes.map((sandbox) => (round) => runCase(sandbox, round));
    const [small, large] = await runInterleaved(roundCount, jobs);
    yield {
      Command: name,
      "Empty, ms": small.wall,
      [`${largeStoreName}, ms`]: large.wall,
      Ratio: large.wall / small.wall,
    };
  }
}

async function assertAllCommandsTimed(sandbox, caseNames) {
  const commands = (await sandbox.ok("--help")).split("Commands:")[1].match(/(?<=^ {2})[a-z]+/gm);
  const timedCommands = [...caseNames.map((name) => name.split(/\W/)[0]), "serve", "replay", "snapshot", "help"];
  assert.deepEqual([...new Set(commands).difference(new Set(timedCommands))], [], "these commands have no benchmark");
}

export async function* benchCommands(scope, context) {
  const getMail = createStormSource();
  const sandboxes = await createStorePair(scope, context);
  for (const sandbox of sandboxes) await addFixtures(sandbox, getMail);
  const cases = createCases(getMail);
  yield* compareStores(Object.entries(cases), sandboxes, "With history", context.scale(ROUND_COUNT));
  const [sandbox] = sandboxes;
  cpSync(dirname(PROGRAM), sandbox.path("dist"), { recursive: true });
  yield {
    Command: "snapshot",
    "Empty, ms": (await timeCommand(sandbox, [sandbox.path("dist/bulkdozer"), "snapshot"])).wall,
  };
  await assertAllCommandsTimed(sandbox, Object.keys(cases));
}

export async function* benchMillion(scope, context) {
  const getMail = createStormSource();
  const sandboxes = await createStorePair(scope, context);
  const { mailCount, problemCount } = multiplyHistory(sandboxes[1].path("store.db"), context.scale(1_000_000));
  for (const sandbox of sandboxes) await sandbox.filter(getMail(0), { id: QUEUE_ID });
  const cases = Object.entries(createCases(getMail)).filter(([name]) =>
    /^(filter|status|groups|show|search)/.test(name),
  );
  const name = `${mailCount.toLocaleString("en")} mails of ${problemCount.toLocaleString("en")} problems`;
  yield* compareStores(cases, sandboxes, name, context.scale(ROUND_COUNT));
  const { wall, peakMb } = await timeProgramWithMemory(sandboxes[1], ["export", "--format", "csv"]);
  yield { Command: "export --format csv, one round", [`${name}, ms`]: wall, "Peak MB": peakMb };
}

export async function* benchArchives(scope, { mboxes }) {
  for (const { name, mails, path } of listInputs(mboxes)) {
    const sandbox = createBenchSandbox(scope);
    const archive = path ?? writeMbox(sandbox.path("in.mbox"), mails);
    const cases = { replay: createCase("replay", archive), ingest: createCase("ingest", archive), ...INDEX_CASES };
    const row = { Archive: name, Mails: mails.length };
    for (const [command, runCase] of Object.entries(cases)) row[`${command}, ms`] = (await runCase(sandbox)).wall;
    yield row;
  }
}
