// Loaded with `node --require`. Kills the program at number CRASH_AT of the moments before each request that
// it makes over TCP, which covers every commit to PostgreSQL and every step of a send to a relay.
const { writeSync } = require("node:fs");
const { Socket } = require("node:net");

let remainingCount = Number(process.env.CRASH_AT);

function countCrashPoint(moment) {
  if (--remainingCount !== 0) return;
  writeSync(2, `crash ${moment}\n`);
  process.kill(process.pid, "SIGKILL");
}

const awaitingReply = new WeakSet();
const { write, push } = Socket.prototype;

Socket.prototype.write = function (...args) {
  if (this.remotePort && !awaitingReply.has(this)) countCrashPoint("before request");
  awaitingReply.add(this);
  return write.apply(this, args);
};

Socket.prototype.push = function (...args) {
  awaitingReply.delete(this);
  return push.apply(this, args);
};
