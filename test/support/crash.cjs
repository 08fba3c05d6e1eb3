// Loaded with `node --require`. Counts the moments around each durable step and each send, and kills the program at
// number CRASH_AT, after naming the moment on standard error.
const childProcess = require("node:child_process");
const fs = require("node:fs");

let remainingCount = Number(process.env.CRASH_AT);

function countCrashPoint(moment) {
  if (--remainingCount !== 0) return;
  fs.writeSync(2, `crash ${moment}\n`);
  process.kill(process.pid, "SIGKILL");
}

function addCrashPoints(owner, name, step, applies = () => true) {
  const original = owner[name];
  owner[name] = function (...args) {
    if (!applies(this)) return original.apply(this, args);
    countCrashPoint(`before ${step}`);
    const result = original.apply(this, args);
    countCrashPoint(`after ${step}`);
    return result;
  };
}

addCrashPoints(fs, "renameSync", "rename");

// The bundle hides its SQLite driver, but the native addon must come through here.
const { dlopen } = process;
process.dlopen = (addon, ...rest) => {
  dlopen(addon, ...rest);
  const { Database, Statement } = addon.exports;
  const commits = new WeakSet();
  const { prepare } = Database.prototype;
  Database.prototype.prepare = function (query, ...args) {
    const statement = prepare.call(this, query, ...args);
    if (query === "COMMIT") commits.add(statement);
    return statement;
  };
  addCrashPoints(Statement.prototype, "run", "commit", (statement) => commits.has(statement));
};

const { spawn } = childProcess;
childProcess.spawn = (program, ...rest) => {
  if (program !== process.env.BULKDOZER_SENDMAIL) return spawn(program, ...rest);
  countCrashPoint("before send");
  const child = spawn(program, ...rest);
  countCrashPoint("during send");
  return child.on("exit", () => countCrashPoint("after send"));
};
