// A user without root, as docs/without-root.md sets one up.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { collectDeliveredMails, makeAlert, toSortedTexts } from "../../support/mail.js";
import { findProgram } from "../../support/programs.js";
import { createSandbox, PROGRAM, ROOT } from "../../support/sandbox.js";

const FROM_LINE = "From app@example.com Mon Jan  5 12:00:00 2026\n";
const page = readFileSync(`${ROOT}/docs/without-root.md`, "utf8");
const readExample = (language) => new RegExp(`\`\`\`${language}\n([^\`]*)`).exec(page)[1];

function createHome(t) {
  const home = createSandbox(t);
  home.env = { PATH: home.env.PATH, HOME: home.directory };
  home.write(".config/bulkdozer/config.toml", readExample("toml"));
  // procmail resets HOME and PATH from the account.
  const preamble = `HOME=${home.directory}\nPATH=${home.env.PATH}\nSHELL=/bin/sh\nDEFAULT=$HOME/fallback\n`;
  const runProcmail = (raw, program = PROGRAM) => {
    const rules = home.write(
      "procmailrc",
      preamble + readExample("procmail").replace("$HOME/bulkdozer/bulkdozer", program),
    );
    return home.run(["-m", rules], { command: [findProgram("procmail")], input: FROM_LINE + raw });
  };
  const readInbox = () => globSync(home.path("Maildir/new/*")).map((file) => ({ raw: readFileSync(file) }));
  return { ...home, runProcmail, readInbox };
}

test("procmail filters into the user's Maildir, and a flush from cron adds the digest", async (t) => {
  const home = createHome(t);
  const mails = [1, 2, 3].map((n) => makeAlert(n));
  for (const raw of mails) assert.equal((await home.runProcmail(raw)).status, 0);
  assert.deepEqual(home.readInbox(), [{ raw: mails[0] }]);
  await home.ok("flush", "--all");
  assert.deepEqual([home.readInbox().length, await collectDeliveredMails(home.readInbox())], [2, toSortedTexts(mails)]);
  await home.ok("flush");
  assert.equal((await home.run(["doctor"])).status, 0);
});

test("procmail delivers the mail itself when the filter fails", async (t) => {
  const home = createHome(t);
  await home.runProcmail(makeAlert(1), "/bin/false");
  assert.match(readFileSync(home.path("fallback"), "utf8"), /could not process order 1/);
});
