// Each way of getting the program out of the checkout must give one that filters.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, globSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { collectDeliveredMails, makeAlert, makeMbox, toSortedTexts } from "../../support/mail.js";
import { findProgram } from "../../support/programs.js";
import { createSandbox, ROOT } from "../../support/sandbox.js";

// The variables of the `npm test` around us would point npm back at the checkout.
const outside = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(?!config_)|npm_config_local_prefix|GIT_)/.test(name),
);
const env = { ...Object.fromEntries(outside), PATH: `${process.env.PATH}:${dirname(findProgram("git"))}` };
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

/** Packing rebuilds dist/, which the other tests are using, so it happens in a copy. */
function copySources(sandbox) {
  const sources = globSync(["*", ".gitignore"], {
    cwd: ROOT,
    exclude: ["node_modules", "dist", "test", "*.{deb,tgz}"],
  });
  for (const name of sources) cpSync(join(ROOT, name), sandbox.path("source", name), { recursive: true });
  return sandbox.path("source");
}

async function assertFilters(sandbox, program) {
  const [mails, command] = [[1, 2, 3].map((n) => makeAlert(n)), [program]];
  const results = [];
  for (const raw of mails) results.push(await sandbox.filter(raw, { command }));
  assert.equal(sandbox.sent().length, 1, results[0].stderr);
  results.push(await sandbox.run(["flush", "--all"], { command }));
  assert.deepEqual(
    results.map(({ status, stderr }) => [status, stderr]),
    Array(4).fill([0, ""]),
  );
  assert.deepEqual([sandbox.sent().length, await collectDeliveredMails(sandbox.sent())], [2, toSortedTexts(mails)]);
  assert.match((await sandbox.run(["lookup", results[2].id], { command })).stdout, /digested/);
}

const ORIGINS = {
  async "npm pack's tarball"(source) {
    symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
    await run(source, "npm", "pack");
    return globSync(join(source, "*.tgz"))[0];
  },
  async "a git URL"(source) {
    const git = (...args) => run(source, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", ...args);
    await git("init");
    await git("add", "--all");
    await git("commit", "--no-gpg-sign", "--message=Test");
    return `git+file://${source}`;
  },
};

for (const [name, publish] of Object.entries(ORIGINS)) {
  test(`installed from ${name}`, async (t) => {
    const origin = await publish(copySources(createSandbox(t)));
    const install = (sandbox, ...flags) =>
      run(sandbox.directory, "npm", "install", "--prefer-offline", ...flags, origin);

    await t.test("into a project, it filters", async (t) => {
      const sandbox = createSandbox(t);
      sandbox.write("package.json", "{}");
      await install(sandbox);
      await assertFilters(sandbox, sandbox.path("node_modules/.bin/bulkdozer"));
    });

    await t.test("globally, it filters from a snapshot of its own making", async (t) => {
      const sandbox = createSandbox(t);
      await install(sandbox, "--global", `--prefix=${sandbox.directory}`);
      const program = sandbox.path("bin/bulkdozer");
      assert.equal((await sandbox.run(["snapshot"], { command: [program] })).status, 0);
      await assertFilters(sandbox, program);
      const shipped = "{dist/NOTICES,exim/router.conf,systemd/config.toml}";
      assert.equal(globSync(shipped, { cwd: sandbox.path("lib/node_modules/bulkdozer") }).length, 3);
    });
  });
}

test("a copy of dist/ filters with no node_modules", async (t) => {
  const sandbox = createSandbox(t);
  cpSync(join(ROOT, "dist"), sandbox.path("a copy"), { recursive: true });
  await assertFilters(sandbox, sandbox.path("a copy/bulkdozer"));
});

test("the Debian package filters with its own Node, and has its manual, completion and notices", async (t) => {
  const sandbox = createSandbox(t);
  await run(ROOT, process.execPath, "tools/deb.ts", "--out", sandbox.path("package.deb"));
  await run(sandbox.directory, "dpkg-deb", "--extract", "package.deb", "root");
  sandbox.env.PATH = `${dirname(sandbox.write("old/node", "#!/bin/sh\nexit 1\n"))}:/usr/bin:/bin`;
  await run(sandbox.directory, "chmod", "+x", "old/node");
  await assertFilters(sandbox, sandbox.path("root/usr/bin/bulkdozer"));

  const share = sandbox.path("root/usr/share");
  assert.match(await run(share, "zcat", "man/man1/bulkdozer.1.gz"), /^\.SS flush .*\\-\\-all/ms);
  const complete = 'COMP_WORDS=(bulkdozer flush --a) COMP_CWORD=2; _bulkdozer bulkdozer --a; echo "$COMPREPLY"';
  assert.equal(await run(share, "bash", "-c", `. bash-completion/completions/bulkdozer; ${complete}`), "--all\n");
  assert.match(readFileSync(join(share, "doc/bulkdozer/NOTICES"), "utf8"), /^better-sqlite3 .*Permission is hereby/ms);
});

test("the demo filters an mbox into a Maildir, and prints a lookup that works", async (t) => {
  const sandbox = createSandbox(t);
  const mails = [1, 2, 3].map((n) => makeAlert(n));
  const archive = sandbox.write("my mail.mbox", makeMbox(mails.map((raw) => ({ raw }))));
  const output = await run(ROOT, process.execPath, "tools/demo.ts", archive);
  const [, maildir] = /^The inbox is (.*)/m.exec(output);
  t.after(() => rmSync(dirname(maildir), { recursive: true }));
  assert.match(output, /digest of 2 .*^3 mails in, 2 out/ms);
  const inbox = globSync(join(maildir, "new/*")).map((file) => ({ raw: readFileSync(file) }));
  assert.deepEqual(await collectDeliveredMails(inbox), toSortedTexts(mails));
  assert.match(await run("/", "sh", "-c", output.trimEnd().split("\n").at(-1)), /digested/);
});
