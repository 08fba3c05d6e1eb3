// groups, show, mute and unmute, on both databases.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { after, describe, test } from "node:test";
import { simpleParser } from "mailparser";
import { withClock } from "../../support/launch.js";
import { collectDeliveredMails, makeAlert, makeMail, splitMbox, toSortedTexts } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";
import { startPostgres } from "../../support/servers.js";

const postgres = await startPostgres({ after });
const DATABASES = { SQLite: () => ({}), PostgreSQL: () => ({ database: postgres.database() }) };
const DAY_MINUTES = 24 * 60;
const makeHostAlert = (host, state) =>
  makeMail({ subject: `Host ${host} is ${state}`, body: `Host: ${host}\nState: ${state}` });

async function runJson(sandbox, minute, args, env) {
  const { status, stdout, stderr } = await sandbox.run([...args, "--json"], withClock(minute, env));
  assert.equal(status, 0, stderr);
  return stdout.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
}

for (const [name, getDatabase] of Object.entries(DATABASES)) {
  describe(name, () => {
    test("groups lists the problems of last week, the noisiest first, with what is still failing", async (t) => {
      const sandbox = createSandbox(t, getDatabase());
      for (const n of [1, 2, 3]) await sandbox.filter(makeAlert(n), withClock(0));
      for (const [host, state] of [
        ["db1", "DOWN"],
        ["db2", "DOWN"],
        ["db1", "UP"],
      ])
        await sandbox.filter(makeHostAlert(host, state), withClock(DAY_MINUTES));
      for (const day of [2, 10]) await sandbox.run(["flush"], withClock(day * DAY_MINUTES));
      const [jobs, hosts] = await runJson(sandbox, 10 * DAY_MINUTES, ["groups"]);
      assert.deepEqual(
        [jobs.subject, jobs.count, jobs.firstSeen, jobs.trend[3]],
        ["Job export failed", 3, "2026-01-05T12:00:00.000Z", 3],
      );
      assert.deepEqual([hosts.state, hosts.failing, hosts.mutedUntil], ["critical", ["db2"], null]);
      assert.equal((await runJson(sandbox, 10 * DAY_MINUTES, ["groups", "--since", "228h"])).length, 2);
      await sandbox.run(["flush"], withClock(92 * DAY_MINUTES));
      assert.deepEqual(await sandbox.json("groups"), []);
    });

    test("every id that is printed works in show, lookup and release, even after a merge", async (t) => {
      const sandbox = createSandbox(t, getDatabase());
      const mails = [1, 2, 3].map((n) => makeAlert(n, "export", { id: `m${n}@example.com` }));
      const others = [makeAlert(1, "backup"), makeAlert(2, "backup")];
      for (const [n, raw] of [...mails, ...others].entries()) await sandbox.filter(raw, { id: `Q${n}` });
      const [{ bulks }] = await sandbox.json("status");
      await sandbox.ok("flush", "--all");
      const { messageId } = await simpleParser(sandbox.sent().at(-1).raw);
      for (const id of [
        ...bulks.flatMap(({ bulk, group }) => [String(bulk), group]),
        messageId,
        "Q1",
        "<m2@example.com>",
      ])
        for (const command of ["show", "lookup", "release"]) assert.match(await sandbox.ok(command, id), /\S/);
      assert.equal(await sandbox.ok("show", "--raw", "Q2"), String(mails[2]));
      assert.deepEqual(splitMbox(Buffer.from(await sandbox.ok("show", "--raw", messageId))), [
        ...mails.slice(1),
        others[1],
      ]);
    });

    test("a mute holds news but not a login code, and its closing digest says what is still failing", async (t) => {
      const sandbox = createSandbox(t, getDatabase());
      const [mute] = await runJson(sandbox, 0, ["mute", "--sender", "app@*", "--for", "2h"]);
      const muted = [
        ["db1", "DOWN"],
        ["db2", "DOWN"],
        ["db1", "UP"],
      ].map(([host, state]) => makeHostAlert(host, state));
      const code = makeMail({ subject: "Your login code", body: "Your code is 123456" });
      for (const raw of [...muted, code]) await sandbox.filter(raw, withClock(1));
      await sandbox.run(["flush"], withClock(119));
      assert.deepEqual(
        sandbox.sent().map(({ raw }) => raw),
        [code],
      );
      const [status] = await runJson(sandbox, 119, ["status"]);
      assert.deepEqual([status.health, status.mutes], ["ok", [{ ...mute, heldCount: 3 }]]);
      assert.equal((await runJson(sandbox, 119, ["groups"]))[0].mutedUntil, mute.until);
      await sandbox.run(["flush"], withClock(120));
      assert.match((await simpleParser(sandbox.sent()[1].raw)).subject, /^Still down: db2 /);
      assert.deepEqual(await collectDeliveredMails(sandbox.sent().slice(1)), toSortedTexts(muted));
    });

    test("a group's mute also holds its earlier repeats and its recovery", async (t) => {
      const sandbox = createSandbox(t, getDatabase());
      for (const n of [1, 2]) await sandbox.filter(makeHostAlert("db1", "DOWN"), { id: `Q${n}`, ...withClock(0) });
      await runJson(sandbox, 1, ["mute", "Q1", "--for", "1h"]);
      await sandbox.filter(makeHostAlert("db1", "UP"), withClock(2));
      await sandbox.run(["flush"], withClock(60));
      assert.equal(sandbox.sent().length, 1);
      await sandbox.run(["flush"], withClock(61));
      assert.match((await simpleParser(sandbox.sent()[1].raw)).subject, /^Recovered \(2 mails\)/);
    });

    test("a digest's command mutes its problem alone, and unmute sends what was held", async (t) => {
      const sandbox = createSandbox(t, getDatabase());
      for (const n of [1, 2, 3]) await sandbox.filter(makeAlert(n));
      await sandbox.ok("flush", "--all");
      const [, ...args] = /bulkdozer mute .*/.exec((await simpleParser(sandbox.sent()[1].raw)).text)[0].split(" ");
      await sandbox.ok(...args);
      for (const raw of [makeAlert(4), makeAlert(1, "backup")]) await sandbox.filter(raw);
      const [{ id, heldCount }] = await sandbox.json("mute", "--list");
      assert.deepEqual([heldCount, sandbox.sent().length], [1, 3]);
      await sandbox.ok("unmute", String(id));
      await sandbox.ok("flush");
      assert.deepEqual([sandbox.sent().length, await sandbox.json("mute", "--list")], [4, []]);
    });
  });
}

test("times read as people type them, in the local zone", async (t) => {
  const sandbox = createSandbox(t);
  // The clock stands at Monday, 13:00 in Berlin.
  const expected = {
    monday: "01-11T23:00",
    Friday: "01-08T23:00",
    "22:00": "01-05T21:00",
    "9:00": "01-06T08:00",
    "tomorrow 9am": "01-06T08:00",
    "monday 9:00": "01-12T08:00",
    "2026-01-11 09:00": "01-11T08:00",
    "2026-07-01": "06-30T22:00",
    "2026-01-11T09:00Z": "01-11T09:00",
  };
  for (const [time, until] of Object.entries(expected)) {
    const [mute] = await runJson(sandbox, 0, ["mute", "--subject", "x", "--until", time], { TZ: "Europe/Berlin" });
    assert.equal(mute.until, `2026-${until}:00.000Z`, time);
  }
  const [{ from, until }] = await runJson(
    sandbox,
    0,
    ["mute", "--resource", "db2", "--from", "22:00", "--until", "2:00"],
    { TZ: "UTC" },
  );
  assert.deepEqual([from, until], ["2026-01-05T22:00:00.000Z", "2026-01-06T02:00:00.000Z"]);
});

test("bad input gets a clear error, and changes nothing", async (t) => {
  const sandbox = createSandbox(t);
  const errors = [
    [["mute", "--for", "1h"], /give a group/],
    [["mute", "--subject", "x"], /--for or --until/],
    [["mute", "--subject", "", "--for", "1h"], /--subject: found ""/],
    [["mute", "--subject", "x", "--for", "2"], /--for: found "2"/],
    [["mute", "--subject", "x", "--until", "2020-01-01"], /in the past/],
    [["mute", "--subject", "x", "--until", "someday"], /--until: found "someday"/],
    [["mute", "--subject", "x", "--until", "01/02/2099"], /ambiguous/],
    [["mute", "0123456789ab", "--for", "1h"], /no group/],
    [["unmute", "7"], /no active mute/],
    [["show", "7"], /no group, bulk or filtered mail/],
  ];
  for (const [args, message] of errors) {
    const { status, stderr } = await sandbox.run(args);
    assert.deepEqual([status, message.test(stderr)], [1, true], stderr);
  }
  assert.deepEqual(await sandbox.json("mute", "--list"), []);
});

test("a period that has just begun is today's", async (t) => {
  const [{ from, until }] = await runJson(
    createSandbox(t),
    5,
    ["mute", "--resource", "db2", "--from", "12:00", "--until", "14:00"],
    { TZ: "UTC" },
  );
  assert.deepEqual([from, until], ["2026-01-05T12:05:00.000Z", "2026-01-05T14:00:00.000Z"]);
});

test("a mute of a subject does not take over waiting repeats, which may have other subjects", async (t) => {
  const sandbox = createSandbox(t);
  for (const host of ["db1", "db2", "db1", "db2"]) await sandbox.filter(makeHostAlert(host, "DOWN"), withClock(0));
  await runJson(sandbox, 0, ["mute", "--subject", "*db1*", "--for", "7d"]);
  await sandbox.run(["flush"], withClock(10));
  assert.equal(sandbox.sent().length, 3);
});

test("discard and --to spare the other groups of a bulk, and --to applies to one send", async (t) => {
  const sandbox = createSandbox(t);
  for (const job of ["export", "backup"])
    for (const n of [1, 2]) await sandbox.filter(makeAlert(n, job), { id: `${job}${n}` });
  sandbox.write("refuse", "");
  await sandbox.run(["flush", "--all"]);
  const [{ group }] = await sandbox.json("groups");
  assert.match((await sandbox.run(["discard", group])).stderr, /has other mail besides/);
  rmSync(sandbox.path("refuse"));
  assert.match((await sandbox.run(["release", group, "--to", "vendor@example.net"])).stderr, /has other mail besides/);
  await sandbox.ok("release", "export1", "--to", "vendor@example.net");
  await sandbox.ok("release", "export1");
  assert.deepEqual(
    sandbox
      .sent()
      .slice(2)
      .map(({ recipient }) => recipient),
    ["vendor@example.net", "ops@example.com"],
  );
});
