// Runs the examples of every rule, and keeps the tree of one mail of each set as a snapshot.
import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { analyzeMail } from "../../../src/grouping/analyze.ts";
import { annotateText } from "../../../src/grouping/annotate.ts";
import { describeTree, isCause } from "../../../src/grouping/compare.ts";
import { findExemption } from "../../../src/grouping/exempt.ts";
import { DEFAULT_LINE_RULE, LAST_OUTPUT_RULE, LINE_RULES } from "../../../src/grouping/line-rules.ts";
import { RESOURCE_RULES } from "../../../src/grouping/resource-rules.ts";
import { DEFAULT_TOKEN_RULE, TOKEN_RULES } from "../../../src/grouping/token-rules.ts";
import { parseMail } from "../../../src/mime/parse.ts";
import { analyzeText, createTextMail, matchTexts } from "../../support/grouping.js";
import { loadCorpus } from "../../support/mail.js";
import { ROOT } from "../../support/sandbox.js";

const splitExample = (example) => [example.replace(/[{}]/g, ""), /\{(.*)\}/.exec(example)[1]];
/** Lines that give a body each form. */
const PADDING = {
  notice: "",
  trace: "\n\nEnd of report\n    at main (/srv/app/main.js:1:2)",
  log: "\nand so on".repeat(70),
};

for (const { name, examples, exampleForm = "notice" } of [...TOKEN_RULES, DEFAULT_TOKEN_RULE]) {
  test(`token rule ${name}`, () => {
    for (const [line, marked] of examples.map(splitExample)) {
      const { tokens } = annotateText(line, exampleForm);
      assert.equal(tokens.find(({ raw }) => raw === marked)?.rule, name, line);
    }
  });
}

for (const { name, examples, exampleForm = "notice" } of [...LINE_RULES, DEFAULT_LINE_RULE, LAST_OUTPUT_RULE]) {
  test(`line rule ${name}`, () => {
    for (const example of examples) {
      const { body } = analyzeText(`Report\n${example.replace("»", "")}${PADDING[exampleForm]}`).tree;
      const marked = /»(.*)/.exec(example)[1];
      assert.equal(body.find(({ line }) => line.raw === marked)?.rule, name, example);
    }
  });
}

for (const { name, examples } of RESOURCE_RULES) {
  test(`resource rule ${name}`, () => {
    for (const [line, marked] of examples.map(splitExample)) {
      const { resource } = analyzeText(name === "failed-unit" ? `Report\n${line}` : line).tree;
      assert.deepEqual([resource.name, resource.rule], [marked, name], line);
    }
  });
}

test("a monitor's host is a resource, and an application's host or a pod is not", () => {
  const getResource = (text) => analyzeText(text).initial.resource;
  assert.equal(getResource("Problem: Unavailable by ICMP ping\nHost: db2\nSeverity: High"), "db2");
  assert.equal(getResource("Application error\nHost: web2\nKeyError: 'cart'"), "");
  assert.equal(getResource("api-7d9f8b6c5d-x2kqp is down"), "");
});

test("measurements have a value and a direction, and a threshold is none", () => {
  const listValues = (text) =>
    analyzeText(text).initial.measurements.map(({ value, isLowerWorse }) => [value, isLowerWorse]);
  assert.deepEqual(listValues("High usage\nDisk usage on / is 86.5% (threshold: 85%)"), [[86.5, false]]);
  assert.deepEqual(listValues("WARNING: only 2 KB free"), [[2048, true]]);
  assert.deepEqual(listValues("ERROR: 1,200 unreadable sectors"), [[1200, false]]);
  assert.deepEqual(listValues("UPS on battery\nBattery charge: 12%\nSize: 4 KB"), [[12, true]]);
});

test("a recovery in other words has its failure's check, and an exit status is no recovery", () => {
  for (const pair of [
    ["Power failure, on battery", "Power has returned"],
    ["Alerte : l'hôte atlas est hors service", "Rétabli : l'hôte atlas est en service"],
  ]) {
    const [failure, recovery] = matchTexts(pair).results;
    assert.deepEqual([failure.state, analyzeText(pair[1]).initial.state], ["critical", "ok"], pair[0]);
    assert.equal(recovery.checkKey, failure.checkKey, pair[0]);
  }
  for (const text of ["Sync script returned 3", "Power has not returned"])
    assert.notEqual(analyzeText(text).initial.state, "ok", text);
});

test("one signal does not make a person, and an alert is no login code", () => {
  const find = (text, address, headers = {}, references = []) =>
    findExemption(
      { sender: address },
      createTextMail(text, { from: { name: "", address }, headers: new Map(Object.entries(headers)), references }),
      Buffer.alloc(0),
    );
  assert.equal(
    find("Export failed\nRead-only file system", "exports@example.com", { "user-agent": "Mutt/2.2" }),
    undefined,
  );
  assert.equal(find("DiskFull\nalertname = DiskFull", "prometheus@example.com", {}, ["a@example.com"]), undefined);
  assert.equal(
    find("Re: Request\nI am away.", "kim@example.com", { "x-autoreply": "yes" }, ["a@example.com"]),
    undefined,
  );
  assert.equal(find("CRITICAL: access token expired\nIt has expired.", "exporter@example.com"), undefined);
  assert.equal(find("Re: Request\nDone.", "kim@example.com", {}, ["a@example.com"]), "person");
  assert.equal(find("Tonight\nI will restart it at 22:00.", "ana.lopez@example.com"), "person");
  assert.equal(find("Problem signing in? Your login code\nEnter 123456.", "accounts@example.com"), "login-code");
  assert.equal(find("Acme\nDid the last one fail? Your login code is 123456.", "accounts@example.com"), "login-code");
  assert.equal(find("Error in /reset?step=2 of the password reset\nKeyError", "accounts@example.com"), undefined);
  assert.equal(find("Your sign-in code\nEnter 123456.", "accounts@example.com"), "login-code");
});

for (const path of globSync("*/*.labels", { cwd: join(ROOT, "test/corpus") }).sort()) {
  const name = path.replace(".labels", "");
  test(`the tree of the first mail in ${name}`, async (t) => {
    const analysis = analyzeMail("", await parseMail(loadCorpus(name)[0].raw));
    const lines = describeTree(analysis)
      .filter(isCause)
      .map(({ role, rule, normalized }) => `${role} (${rule}): ${normalized}`);
    const { state, resource } = analysis.initial;
    t.assert.snapshot([`${analysis.tree.form}, ${state}, resource "${resource}"`, ...lines].join("\n"), {
      serializers: [String],
    });
  });
}

// A pattern that can split each "ZEST" in two ways would not finish.
test("a field with a long run of time zone names is context", () => {
  const getKey = (zones) => analyzeText(`Job failed\nError: x failed\nHost: a\nTime: 12:00 ${zones}!`).initial.checkKey;
  assert.equal(getKey("ZEST".repeat(60)), getKey("ZEST"));
});
