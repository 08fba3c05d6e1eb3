// Runs the program with V8's code cache, which saves a short command a third of its CPU time. Node's own compile cache
// is separate for each user, and the service's user cannot write beside the program.
//   node startup-loader.cjs read|write CACHE PROGRAM [ARGUMENT…]
import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { debuglog } from "node:util";
import { Script } from "node:vm";

const [, mode, cachePath = ""] = process.argv.splice(1, 3);
const filename = realpathSync(process.argv[1] ?? "");
// The build writes ASCII only. "//" turns the #! line into a comment.
const source = `(function (exports, require, module, __filename, __dirname) { //${readFileSync(filename, "latin1")}\n})`;
// V8 rejects a cache from another version or other flags, and then compiles the source.
const script = new Script(source, { filename, ...(mode === "read" && { cachedData: readFileSync(cachePath) }) });
debuglog("bulkdozer")("code cache rejected: %s", script.cachedDataRejected);

// At exit, the cache includes every function that the command has run.
if (mode === "write") process.on("exit", () => writeFileSync(cachePath, script.createCachedData()));

const main = { exports: {} };
script.runInThisContext()(
  main.exports,
  Object.assign(createRequire(filename), { main }),
  main,
  filename,
  dirname(filename),
);
