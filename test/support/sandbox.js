// A scratch directory with its own store, settings and sendmail, and the built program run inside it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const ROOT = join(import.meta.dirname, "../..");
export const PROGRAM = join(ROOT, "dist/bulkdozer");

/** Keeps each mail and its arguments in sent/, named by the time. It refuses while the file `refuse` exists. */
const SENDMAIL = `#!/bin/sh
cd "\${0%/*}"
[ -e refuse ] && { echo refused >&2; exit 1; }
mail=$(mktemp -d part.XXXXXXXX)
printf '%s\\0' "$@" > "$mail/args" && cat > "$mail/raw" && mv "$mail" "sent/$(date +%s%N).$$"
`;

let queueIds = 0;

/** `settings` become BULKDOZER_ variables. Everything is removed, and every started process ended, when `t` ends. */
export function createSandbox(t, settings = {}) {
  const directory = mkdtempSync(join(tmpdir(), "bulkdozer-test-"));
  const children = new Set();
  t.after(async () => {
    for (const child of children) child.kill("SIGKILL");
    await Promise.all([...children].map((child) => child.done));
    rmSync(directory, { recursive: true, force: true });
  });
  const path = (...names) => join(directory, ...names);
  mkdirSync(path("sent"));
  writeFileSync(path("config.toml"), "");
  writeFileSync(path("sendmail"), SENDMAIL, { mode: 0o755 });
  const all = { config: path("config.toml"), database: path("store.db"), sendmail: path("sendmail"), ...settings };
  const variables = Object.entries(all).map(([key, value]) => [`BULKDOZER_${key.toUpperCase()}`, value]);

  const sandbox = {
    directory,
    path,
    env: { PATH: process.env.PATH, HOME: directory, ...Object.fromEntries(variables) },

    /** Writes a file, with its directories, and returns its path. */
    write(name, content) {
      mkdirSync(dirname(path(name)), { recursive: true });
      writeFileSync(path(name), content);
      return path(name);
    },

    /** Returns the child process, with `done`: a promise of its status, signal and output. */
    start(args, { input = "", env = {}, command = [PROGRAM] } = {}) {
      const child = spawn(command[0], [...command.slice(1), ...args], {
        env: { ...sandbox.env, ...env },
        cwd: directory,
      });
      child.stdin.on("error", () => {}).end(input);
      const exit = new Promise((resolve, reject) => {
        child.on("exit", (status, signal) => resolve({ status, signal })).on("error", reject);
      });
      child.done = Promise.all([exit, text(child.stdout), text(child.stderr)]).then(([end, stdout, stderr]) => {
        children.delete(child);
        return { ...end, stdout, stderr };
      });
      children.add(child);
      return child;
    },

    run: (args, options) => sandbox.start(args, options).done,

    /** Runs a command that must succeed, and returns its output. */
    async ok(...args) {
      const { status, stdout, stderr } = await sandbox.run(args);
      assert.equal(status, 0, `${args[0]} exited ${status}: ${stderr}`);
      return stdout;
    },

    async json(...args) {
      const lines = (await sandbox.ok(...args, "--json")).split("\n").filter(Boolean);
      return lines.map((line) => JSON.parse(line));
    },

    /** Pipes a mail as Exim does. The result has the queue `id` too. */
    async filter(raw, { sender = "app@example.com", recipient = "ops@example.com", id, env, ...options } = {}) {
      const MESSAGE_ID = id ?? `1vAAAA-${String(++queueIds).padStart(6, "0")}-AA`;
      const envelope = { SENDER: sender, RECIPIENT: recipient, MESSAGE_ID };
      return {
        ...(await sandbox.run(["filter"], { input: raw, env: { ...envelope, ...env }, ...options })),
        id: MESSAGE_ID,
      };
    },

    /** What sendmail has taken, oldest first. */
    sent() {
      return readdirSync(path("sent"))
        .sort()
        .map((name) => {
          const args = readFileSync(path("sent", name, "args"), "utf8")
            .split("\0")
            .slice(0, -1);
          return { args, sender: args.at(-3), recipient: args.at(-1), raw: readFileSync(path("sent", name, "raw")) };
        });
    },
  };
  return sandbox;
}

/** Waits for a condition, and returns its value. The timeout is there to end a test that would hang, not to time it. */
export async function waitUntil(condition, description = "the condition", timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(50)) {
    const value = await condition();
    if (value) return value;
  }
  assert.fail(`timed out waiting for ${description}`);
}
