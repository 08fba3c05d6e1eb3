// Fails when the manual falls behind the program.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "smol-toml";
import { COMMANDS } from "../../../src/cli/commands.ts";
import { createProgram } from "../../../src/cli/main.ts";
import { RULE_TYPES } from "../../../src/config/policy-settings.ts";
import { readSettings } from "../../../src/config/read-settings.ts";
import { DEFAULTS, SETTING_TYPES } from "../../../src/config/settings.ts";
import { SCHEDULE_DEFAULTS } from "../../../src/policy/due-time.ts";
import { LIMITS } from "../../../src/util/limits.ts";
import { formatCount, formatSize } from "../../../src/util/text.ts";
import { makeAlert } from "../../support/mail.js";
import { createSandbox, ROOT } from "../../support/sandbox.js";

const readPage = (name) => readFileSync(join(ROOT, "docs", `${name}.md`), "utf8");
const sections = new Map(
  (readPage("commands") + readPage("archive-commands")).split(/^## /m).map((text) => [text.split("\n", 1)[0], text]),
);
const findCellAfter = (name, key) => new RegExp(`^\\| \`${key}\` \\| ([^|]*) \\|`, "m").exec(readPage(name))?.[1];
const { commands } = createProgram(COMMANDS);

test("each command has a section that names exactly its flags", () => {
  for (const command of commands) {
    assert.ok(sections.has(command.name()), `docs/commands.md lacks ${command.name()}`);
    const named = new Set(sections.get(command.name()).match(/--[a-z][a-z-]*/g));
    assert.deepEqual(named, new Set(command.options.map(({ long }) => long)), command.name());
  }
});

test("each command's help has an example, and its parser takes every example", async (t) => {
  const sandbox = createSandbox(t);
  for (const name of commands.map((command) => command.name())) {
    const examples = [...(await sandbox.ok(name, "--help")).matchAll(/^ {2}(?:sudo )?bulkdozer ([^<\n]*)/gm)];
    const parsed = [];
    for (const [, line] of examples) {
      const program = createProgram(COMMANDS);
      for (const command of program.commands) command.action(() => parsed.push(command.name()));
      program.parse(line.trim().split(" "), { from: "user" });
    }
    assert.deepEqual([...new Set(parsed)], [name]);
  }
});

const listKeys = (value) =>
  value && typeof value === "object"
    ? Object.entries(value).flatMap(([key, inner]) => [...(Array.isArray(value) ? [] : [key]), ...listKeys(inner)])
    : [];

test("each JSON field is in its command's section", async (t) => {
  const sandbox = createSandbox(t);
  const files = [1, 2].map((n) => sandbox.write(`${n}.eml`, makeAlert(n)));
  for (const n of [1, 2]) await sandbox.filter(makeAlert(n), { id: `Q${n}` });
  const runs = {
    status: [],
    lookup: ["Q2"],
    threads: [],
    ingest: files,
    replay: files,
    explain: files,
    groups: [],
    show: ["Q2"],
    mute: ["--subject", "x", "--for", "1h"],
  };
  for (const [name, args] of Object.entries(runs)) {
    const text = sections.get(name) + (name === "lookup" ? sections.get("threads") : "");
    const keys = listKeys(await sandbox.json(name, ...args));
    assert.ok(keys.length > 0);
    for (const key of keys) assert.ok(text.includes(`\`${key}\``), `docs/commands.md lacks ${key} of ${name}`);
  }
});

test("each setting and each key of a rule has a row, and a stated default is the real one", () => {
  for (const key of Object.keys({ ...SETTING_TYPES, ...RULE_TYPES })) {
    const cell = findCellAfter("settings", key);
    assert.ok(cell, `docs/settings.md lacks ${key}`);
    const stated = /^`(.*)`$/.exec(cell)?.[1];
    const defaults = { ...DEFAULTS, ...SCHEDULE_DEFAULTS };
    if (key in defaults)
      assert.equal(String(stated ? SETTING_TYPES[key].read(stated) : ""), String(defaults[key] ?? ""), key);
  }
});

test("the example rules are valid", () => {
  const [, toml] = /```toml\n([^`]*)```/.exec(readPage("settings"));
  assert.equal(readSettings(parse(toml), "example", {}).settings.rules.length, toml.split("[[rule]]").length - 1);
});

test("each limit is stated", () => {
  for (const [name, value] of Object.entries(LIMITS)) {
    const stated = [formatCount(value), formatSize(value)].some((text) => readPage("limits").includes(`| ${text} |`));
    assert.ok(stated, `docs/limits.md lacks the limit ${name}`);
  }
});
