// Holds each labeled set to its score.
import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import { loadCorpus } from "../../support/mail.js";
import { createSandbox, ROOT } from "../../support/sandbox.js";

/** The repeats that may open a group of their own, in the sets where any do. */
const NOISE = {
  celery: 2,
  ci: 18,
  "cron-tools": 3,
  "daemon-lines": 6,
  elixir: 11,
  fastify: 3,
  "go-rust": 3,
  html: 2,
  languages: 7,
  log4j: 1,
  monit: 1,
  native: 7,
  perl: 2,
  "proxy-lines": 5,
  sinatra: 7,
  subjects: 2,
  "unit-failures": 5,
  django: 1,
  "django-html": 1,
};

for (const path of globSync("*/*.labels", { cwd: join(ROOT, "test/corpus") })) {
  const name = basename(path, ".labels");
  test(`in the set ${name}, no problem is hidden and no repeat is misfiled`, async (t) => {
    const labels = loadCorpus(`${dirname(path)}/${name}`).map(({ label }) => label);
    const sandbox = createSandbox(t, { remember: "30d", ceiling: 100_000 });
    const events = await sandbox.json("replay", join(ROOT, "test/corpus", dirname(path), `${name}.mbox.zst`));
    const decisions = events.filter(({ action }) => action !== "digest");
    assert.equal(decisions.length, labels.length);
    const openers = new Map();
    for (const [index, { group, action, reason }] of decisions.entries()) {
      assert.equal(openers.getOrInsert(group, labels[index]), labels[index], `mail ${index + 1}`);
      if (labels.indexOf(labels[index]) === index)
        assert.ok(action === "deliver" || reason === "burst", `mail ${index + 1}`);
    }
    const noise = openers.size - new Set(labels).size;
    assert.ok(noise <= (NOISE[name] ?? 0), `${noise} repeats opened a group`);
  });
}
