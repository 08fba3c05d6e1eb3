import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { parse } from "smol-toml";
import { assertNoProblems } from "../../../src/config/load.ts";
import { RULE_TYPES } from "../../../src/config/policy-settings.ts";
import { readSettings } from "../../../src/config/read-settings.ts";
import { DEFAULTS, SETTING_TYPES } from "../../../src/config/settings.ts";
import { makeAlert, makeMail } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { runTimeline } from "../../support/timeline.js";

function parseSettings(toml, environment = {}) {
  const { settings, problems } = readSettings(parse(toml), "config.toml", environment);
  assertNoProblems(problems);
  return settings;
}

test("the environment overrides the file, which overrides the defaults", () => {
  const file = 'quiet = "1.5m"\nkeep = "2 hours"\nmax_size = "2 MiB"\nceiling = 10\nmemcached = ["a:1", "[::1]:2"]';
  const memcached = [
    { host: "a", port: 1 },
    { host: "::1", port: 2 },
  ];
  const expected = { ...DEFAULTS, quiet: 90e3, keep: 7200e3, max_size: 2 ** 21, ceiling: 12, memcached };
  assert.deepEqual(parseSettings(file, { BULKDOZER_CEILING: "12" }), expected);
});

test("an empty variable takes back a setting that can be left out", () => {
  const file = 'from = "a@example.com"\nmetrics = "127.0.0.1:9100"\nmemcached = "a:1"\nrelay = "smtp://a"';
  const empty = { BULKDOZER_FROM: "", BULKDOZER_METRICS: "", BULKDOZER_MEMCACHED: "", BULKDOZER_RELAY: "" };
  assert.deepEqual(parseSettings(file, empty), DEFAULTS);
});

test("the variables that Kubernetes makes for a service named bulkdozer are no settings", () => {
  const names = ["SERVICE_HOST", "SERVICE_PORT_SMTP", "PORT", "PORT_25_TCP_ADDR", "DB_SERVICE_PORT", "DB_PORT"];
  assert.deepEqual(parseSettings("", Object.fromEntries(names.map((name) => [`BULKDOZER_${name}`, "1"]))), DEFAULTS);
  assert.throws(() => parseSettings("", { BULKDOZER_QUITE: "1m" }), /BULKDOZER_QUITE.*unknown key/);
});

const INVALID_SETTINGS = {
  'quite = "5m"': /quite in config.toml: unknown key, allowed are .*quiet/,
  "quiet = 5": /quiet in config.toml: found 5, allowed is a duration/,
  "similarity = 101": /found 101, allowed is a whole number from 0 to 100/,
  'memcached = "localhost"': /found "localhost", allowed is host:port/,
  'database = "mysql://me:secret@db/x"': /found "mysql:\/\/\*\*\*@db\/x"/,
  '[quiet]\nvalue = "5m"': /quiet in config.toml: found .*allowed is a duration/,
  'database = "~/store.db"': /no shell expands ~/,
  'summary_at = "25:00"': /allowed is a local time/,
  "metrics = 9100": /such as 127.0.0.1:9464/,
  '[[rules]]\nsubject = "x"': /write each rule under \[\[rule\]\]/,
  '[[rule]]\nsender = "a@example.com, b@example.com"\npass = true': /sender in rule 1 .*write a rule for each/,
  '[rule]\nsubject = "x"': /write each rule under \[\[rule\]\]/,
  "[[rule]]\npass = true": /rule 1 of config.toml: needs a pattern: sender/,
  '[[rule]]\nsubject = "x"': /needs pass, group, split, digest_to or a setting/,
  '[[rule]]\nsubject = "x"\nsplit = "("': /split in rule 1 of config.toml: found "\("/,
  '[[rule]]\nsubject = "x"\nkeep = "1d"': /keep in rule 1 of config.toml: unknown key/,
};

test("a mistake names the key, what was found and what is allowed", () => {
  for (const [toml, message] of Object.entries(INVALID_SETTINGS)) assert.throws(() => parseSettings(toml), message);
});

test("any value of any key is either taken, or refused under that key's name", async () => {
  const keys = fc.constantFrom(...Object.keys({ ...SETTING_TYPES, ...RULE_TYPES }), "rule", "constructor");
  const values = fc.oneof(
    fc.constantFrom("true", "nan", "-1", "1e99", "1.5", "2026-01-05", "[]", "{}", "[{}]", "[[1]]", "{toString = 1}"),
    fc.string({ unit: fc.constantFrom(..."01.:/@[], *(mMBd-é") }).map(JSON.stringify),
  );
  const starts = fc.constantFrom("", '[[rule]]\nsender = "*"\nremember = "1d"\n');
  const property = fc.property(starts, keys, values, (start, key, value) => {
    fc.pre(!start.includes(`${key} =`));
    try {
      return parseSettings(`${start}${key} = ${value}`).ceiling >= 2;
    } catch ({ message }) {
      return message.startsWith(`${key} `);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 5000 });
});

test("a broken file is named with its line, and its passwords are not shown", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("config.toml", "\ufeffceiling = 5\r\nrelay = smtp://me:secret@example.com\r\n");
  const { status, stderr } = await sandbox.run(["flush"]);
  assert.deepEqual([status, /config.toml, line 2: /.test(stderr), stderr.includes("secret")], [1, true, false]);
});

async function listReasons(rules, events) {
  return (await runTimeline(events, { rules: parseSettings(rules).rules })).reasons;
}

test("rules pass mail through, merge groups and split them", async () => {
  const host = (name) => [0, makeAlert(1, "export", { from: `app@${name}.example.com` }), `app@${name}.example.com`];
  const [two, orders] = [
    ["export", "backup"].map((job) => [0, makeAlert(1, job)]),
    [1, 2, 1].map((n) => [0, makeAlert(n)]),
  ];
  assert.deepEqual(await listReasons('[[rule]]\nsubject = "*EXPORT*"\npass = true', two), ["rule", "first"]);
  assert.deepEqual(await listReasons('[[rule]]\nrecipient = "ops@*"\ngroup = "jobs"', two), ["first", "repeat"]);
  const byHost = await listReasons('[[rule]]\nsender = "app@*"\nsplit = "host"', ["web1", "web2", "web1"].map(host));
  const byOrder = await listReasons("[[rule]]\nsender = '*'\nsplit = 'order (\\d+)'", orders);
  assert.deepEqual([byHost, byOrder], Array(2).fill(["first", "first", "repeat"]));
  assert.equal(parseSettings('[[rule]]\nsender = "app@*"\nsplit = "Host"').rules[0].split, "host");
});

test("a rule changes a setting only where all its patterns match, and the later rule wins", async () => {
  const { rules } = parseSettings(`[[rule]]\nsender = "app@*"\nquiet = "1m"\ndigest_interval = 0
    [[rule]]\nsender = "app@*"\nsubject = "*backup*"\nquiet = "10m"`);
  const events = ["export", "export", "backup", "backup"].map((job, n) => [0, makeAlert(n, job)]);
  assert.deepEqual(
    (await runTimeline(events, { rules })).inbox.map(({ minute }) => minute),
    [0, 0, 1, 10],
  );
});

test("summary_at reads a time as people write it", () => {
  const times = ["08:00", "8:00", "8am", "12 AM", "7.30pm", "off"].map(
    (time) => parseSettings(`summary_at = "${time}"`).summary_at,
  );
  assert.deepEqual(times, [480, 480, 480, 0, 1170, "off"]);
});

/** Each file, and the reasons that two mails of one problem get under it. */
const MISTYPED_FILES = {
  'quite = "5m"': ["quite", "first", "repeat"],
  'delay = "5m"': ["delay", "first", "repeat"],
  "quiet = 5m": ["quiet", "bad-settings", "bad-settings"],
  'databse = "/tmp/x"': ["databse", "bad-settings", "bad-settings"],
  '[[rule]]\nsender = "app@*"\npas = true': ["pas", "bad-settings", "bad-settings"],
};

for (const [toml, [key, ...reasons]] of Object.entries(MISTYPED_FILES)) {
  test(`mail flows despite the mistyped ${key}, which the log, status and doctor name`, async (t) => {
    const sandbox = createSandbox(t, { log: "stderr" });
    sandbox.write("config.toml", toml);
    for (const [n, reason] of reasons.entries()) {
      const { status, stderr } = await sandbox.filter(makeAlert(n));
      assert.equal(status, 0);
      assert.match(stderr, new RegExp(`error="${key} in .* reason=${reason}`, "s"));
    }
    for (const command of ["status", "doctor", "flush"]) {
      const { status, stdout, stderr } = await sandbox.run([command], { env: { BULKDOZER_LOG: "off" } });
      assert.ok(status > 0 && `${stdout}${stderr}`.includes(`${key} in `), command);
    }
  });
}

test("a split pattern that backtracks still finds its value, and one that cannot be run splits", async () => {
  const makeEvent = (host) => [
    0,
    makeMail({ subject: "Check failed", body: `Error: ${"x".repeat(60e3)}\n\n${"-\n".repeat(50)}id=${host} is DOWN` }),
  ];
  const events = [11, 12, 11].map(makeEvent);
  for (const pattern of ["(\\S+) is (DOWN|UP)", "(\\S+) is (?=DOWN)"])
    assert.deepEqual(await listReasons(`[[rule]]\nsender = "*"\nsplit = '${pattern}'`, events), [
      "first",
      "first",
      "repeat",
    ]);
});

test("rules match on the text, a resource and a group id", async () => {
  const makeEvent = (host) => [0, makeMail({ subject: `Host ${host} is DOWN`, body: `Ping to ${host} failed` })];
  const events = ["db1.example.com", "db2.example.com"].map(makeEvent);
  assert.deepEqual(await listReasons('[[rule]]\nresource = "db2"\npass = true', events), ["first", "rule"]);
  assert.deepEqual(await listReasons('[[rule]]\ntext = "ping to db1"\npass = true', events), ["rule", "first"]);
  const jobs = ["export", "backup", "billing"].map((job) => [0, makeAlert(1, job)]);
  const rules = (await runTimeline(jobs)).outcomes
    .slice(0, 2)
    .map(({ group }) => `[[rule]]\ngroup_id = "${group}"\ngroup = "jobs"`);
  assert.deepEqual(await listReasons(rules.join("\n"), jobs), ["first", "repeat", "first"]);
});

test("digest_to sends a problem's repeats elsewhere, and its first mail to the recipient", async (t) => {
  const sandbox = createSandbox(t);
  sandbox.write("config.toml", '[[rule]]\nsubject = "*export*"\ndigest_to = "archive@example.com"');
  for (const job of ["export", "backup"]) for (const n of [1, 2, 3]) await sandbox.filter(makeAlert(n, job));
  await sandbox.ok("flush", "--all");
  const recipients = sandbox.sent().map(({ recipient }) => recipient);
  assert.deepEqual(recipients.sort(), ["archive@example.com", ...Array(3).fill("ops@example.com")]);
});

test("digest_to opens no second ticket after a pause, and takes only the mail that its rule matches", async () => {
  const { rules } = parseSettings('[[rule]]\nsender = "app@web2.*"\ndigest_to = "team2@example.com"');
  const makeEvent = ([minute, host]) => [
    minute,
    makeAlert(1, "export", { from: `app@${host}.example.com` }),
    `app@${host}.example.com`,
  ];
  const paused = await runTimeline(
    [0, 0.1, 0.2, 9].map((minute) => makeEvent([minute, "web2"])),
    { rules },
  );
  assert.deepEqual(paused.reasons, ["first", "repeat", "repeat", "repeat"]);
  const { inbox } = await runTimeline(
    ["web1", "web2", "web2", "web1", "web1"].map((host) => makeEvent([0, host])),
    { rules },
  );
  const deliveries = inbox.slice(1).map(({ raw, mails }) => `${/^To: (\w+)/m.exec(raw)[1]} ${mails}`);
  assert.deepEqual(deliveries.sort(), ["ops 3,4", "team2 1,2"]);
});
