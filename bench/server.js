// Starts `serve` for a benchmark.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { startServe } from "../test/support/smtp.js";

export const CLIENT_COUNT = 8;

/** Listens by LMTP on `socketName` in the sandbox, or by SMTP without it. `send` opens a new connection for each mail. */
export async function startServer(sandbox, socketName, env) {
  const { child, submit, stop } = await startServe(sandbox, { address: socketName && sandbox.path(socketName), env });
  // The maintenance run at start-up must end first, or it would link mails for as long as they arrive.
  await sleep(500);
  return { pid: child.pid, stop, send: async (raw) => assert.deepEqual(await submit(raw), [250]) };
}
