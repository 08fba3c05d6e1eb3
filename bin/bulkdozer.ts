import { parentPort } from "node:worker_threads";
import { COMMANDS } from "../src/cli/commands.ts";
import { main } from "../src/cli/main.ts";

const port = parentPort;
// `ingest` also runs this file as its worker thread.
if (port) void import("../src/app/index/extract.ts").then(({ runParserWorker }) => runParserWorker(port));
else void main(COMMANDS, process.argv.slice(2));
