import assert from "node:assert/strict";
import { test } from "node:test";
import { simpleParser } from "mailparser";
import { MINUTE } from "../../support/launch.js";
import { makeAlert, makeMail } from "../../support/mail.js";
import { generateArray, makeWord, runTimeline } from "../../support/timeline.js";

const listMinutes = ({ inbox }) => inbox.map(({ minute }) => minute);
const listCarriedMails = ({ inbox }) => inbox.map(({ mails }) => mails);
const makeState = (name, host = "web") =>
  makeMail({ subject: `Host ${host} is ${name}`, body: `Host: ${host}\nState: ${name}` });
const [makeFailure, makeRecovery] = [(host) => makeState("DOWN", host), (host) => makeState("UP", host)];
const getSubject = async ({ raw }) => (await simpleParser(raw)).subject;
const DAY_MINUTES = 24 * 60;

process.env.TZ = "UTC";

test("a storm is its first mail and one digest once it is quiet, and its return is news", async () => {
  const later = [
    [30, makeAlert(4)],
    [31 * DAY_MINUTES, makeAlert(5)],
  ];
  const run = await runTimeline([...generateArray(4, (n) => [n / 2, makeAlert(n)]), ...later]);
  assert.deepEqual(run.reasons, ["first", "repeat", "repeat", "repeat", "after-quiet", "first"]);
  assert.deepEqual(listCarriedMails(run), [[0], [1, 2, 3], [4], [5]]);
  assert.deepEqual(listMinutes(run), [0, 7, 30, 31 * DAY_MINUTES]);
  assert.notEqual(run.outcomes[5].group, run.outcomes[0].group);
});

test("a nightly failure is news twice, and then waits for the daily summary", async () => {
  const run = await runTimeline(generateArray(4, (n) => [n * DAY_MINUTES + n, makeAlert(n)]));
  assert.deepEqual(run.reasons, ["first", "after-quiet", "repeat", "repeat"]);
  assert.deepEqual(
    run.inbox.slice(2).map(({ at }) => new Date(at).toISOString().slice(8, 16)),
    ["08T08:00", "09T08:00"],
  );
});

test("a daily report that names no failure is never held", async () => {
  const report = (n) => makeMail({ subject: "Daily report", body: `Orders: ${100 + n}` });
  assert.deepEqual(
    listMinutes(await runTimeline(generateArray(5, (n) => [n * 1439, report(n)]))),
    generateArray(5, (n) => n * 1439),
  );
});

test("the wait doubles from 15 min, a new host does not reset it, and an explicit one stops at 4 h", async () => {
  const getSender = (n) => `app@web${n >> 5}.example.com`;
  const events = generateArray(360, (n) => [n * 3, makeAlert(n, "export", { from: getSender(n) }), getSender(n)]);
  const listWaits = async (settings) =>
    (await runTimeline(events, settings)).inbox.slice(1, 7).map(({ minute, mails }) => minute - mails[0] * 3);
  assert.deepEqual(await listWaits(), [15, 30, 60, 120, 240, 480]);
  assert.deepEqual(await listWaits({ max_wait: 15 * MINUTE }), [15, 30, 60, 120, 240, 240]);
});

test("the repeats of all problems leave together, at an interval that doubles up to an hour", async () => {
  const events = generateArray(180, (n) => [n, makeAlert(n, makeWord(Math.floor(n / 3)))]);
  const listDigestMinutes = async (settings) =>
    (await runTimeline(events, settings)).inbox.filter(({ digest }) => digest).map(({ minute }) => minute);
  assert.deepEqual(await listDigestMinutes(), [7, 22, 52, 112, 172, 232]);
  assert.equal((await listDigestMinutes({ digest_interval: 0 })).length, 60);
});

test("a sudden tenfold rate makes an old problem young again", async () => {
  const slow = generateArray(48, (n) => [n * 60, makeAlert(n)]);
  const { inbox } = await runTimeline([...slow, ...generateArray(30, (n) => [2 * DAY_MINUTES + n / 10, makeAlert(n)])]);
  assert.ok(inbox.find(({ mails }) => mails.includes(50)).minute <= 2 * DAY_MINUTES + 16);
});

test("a recovery and a relapse go at once, and the digest that follows gives the state", async () => {
  const run = await runTimeline(
    [makeFailure, makeFailure, makeRecovery, makeFailure, makeRecovery].map((make, n) => [n / 10, make()]),
  );
  assert.deepEqual(run.reasons, ["first", "repeat", "first", "state-change", "state-change"]);
  assert.deepEqual(listCarriedMails(run), [[0], [2], [3], [4], [1]]);
  assert.match(await getSubject(run.inbox[4]), /^Recovered /);
});

test("of an outage, three resources go at once, and the rest at the next flush, then after 2, 4 and 5 min", async () => {
  const run = await runTimeline(generateArray(40, (n) => [0.2 + n * 0.4, makeFailure(`db${n}`)]));
  assert.deepEqual(run.reasons, ["first", "new-resource", "new-resource", ...Array(37).fill("burst")]);
  assert.deepEqual(listMinutes(run).slice(3), [2, 4, 8, 13, 18]);
  assert.match(await getSubject(run.inbox[4]), /^5 more checks failed: /);
});

test("a digest of recoveries names the resources that are still down", async () => {
  const hosts = generateArray(12, (n) => `db${n + 1}`);
  const { inbox } = await runTimeline([
    ...hosts.map((host) => [0, makeFailure(host)]),
    ...hosts.slice(2).map((host) => [10, makeRecovery(host)]),
  ]);
  assert.equal(await getSubject(inbox.at(-1)), "7 more checks recovered; still down: db1, db2");
});

for (const [count, subject] of [
  [20, /^Recovered /],
  [21, /^Still down /],
]) {
  test(`flapping is held from the third recovery, and the last of ${count} states is reported`, async () => {
    const run = await runTimeline(generateArray(count, (n) => [n / 2, n % 2 ? makeRecovery() : makeFailure()]));
    assert.deepEqual(run.reasons.slice(5), Array(count - 5).fill("flapping"));
    assert.deepEqual([run.inbox.length, run.inbox.at(-1).minute <= count / 2 + 6], [6, true]);
    assert.match(await getSubject(run.inbox.at(-1)), subject);
  });
}

test("a steady measurement that gets clearly worse is news, and one that jitters is not", async () => {
  const listEscalations = async (values) => {
    const makeReading = (value) => makeMail({ subject: "Disk space warning", body: `WARNING: /var is ${value}% full` });
    const { reasons } = await runTimeline(values.map((value, n) => [n, makeReading(value)]));
    return values.filter((_, n) => reasons[n] === "escalation");
  };
  assert.deepEqual(await listEscalations([86, 87, 86, 92, 93, 95, 97, 98, 99]), [93, 97, 99]);
  assert.deepEqual(await listEscalations([80, 60, 85, 50, 99]), []);
  assert.deepEqual(await listEscalations([91, 85, 92, 98]), [98]);
  assert.deepEqual(await listEscalations([92, 92, 81, 85, 90, 95, 100, 100]), [100]);
});

test("a measurement that returns after a silence escalates from its new value", async () => {
  const makeReading = (value) => makeMail({ subject: "Disk space warning", body: `WARNING: /var is ${value}% full` });
  const readings = [
    [0, 99],
    [7 * DAY_MINUTES, 90],
    [7 * DAY_MINUTES + 1, 96],
  ];
  const { reasons } = await runTimeline(readings.map(([minute, value]) => [minute, makeReading(value)]));
  assert.deepEqual(reasons, ["first", "after-quiet", "escalation"]);
});

test("a rule's deadline for one resource holds, whichever resource repeats first", async () => {
  const events = ["db1", "db2", "db1", "db2"].map((host, n) => [n / 10, makeFailure(host)]);
  const { inbox } = await runTimeline(events, { rules: [{ resource: "db2", max_wait: MINUTE }] });
  assert.equal(inbox.find(({ mails }) => mails.includes(3)).minute, 2);
});

test("groups that rules merge by id keep their resources and states", async () => {
  const makeUnreachable = (host) => makeMail({ subject: `Host ${host} is unreachable`, body: "Error: no route" });
  const mails = [
    makeFailure("db1"),
    makeUnreachable("db1"),
    makeRecovery("db1"),
    makeFailure("db1"),
    makeFailure("db2"),
  ];
  const events = mails.map((raw, n) => [n, raw]);
  const { outcomes } = await runTimeline(events);
  assert.notEqual(outcomes[0].group, outcomes[1].group);
  const rules = outcomes.slice(0, 2).map(({ group }) => ({ group_id: group, group: "merged" }));
  const { reasons } = await runTimeline(events, { rules });
  assert.deepEqual(reasons, ["first", "repeat", "first", "state-change", "new-resource"]);
});

test("the same text again and again is a machine's, whatever its headers", async () => {
  const makeReply = () =>
    makeMail({
      from: "kim@example.com",
      subject: "Re: lunch",
      body: "Yes, see you there.",
      headers: ["In-Reply-To: <a@example.com>"],
    });
  assert.deepEqual((await runTimeline(generateArray(5, (n) => [n, makeReply()]))).reasons, [
    "person",
    "person",
    "first",
    "repeat",
    "repeat",
  ]);
});

test("a failure that the ceiling has delayed is not the last word after its recovery", async () => {
  const flood = generateArray(20, (n) => [0.25, makeAlert(n, makeWord(n))]);
  const { inbox, reasons } = await runTimeline([...flood, [1.1, makeFailure()], [1.5, makeRecovery()]]);
  assert.equal(reasons[20], "ceiling");
  assert.match((await simpleParser(inbox.at(-1).raw)).text, /^Recovered at .*: Host web is DOWN/m);
});

test("one sender gets two thirds of the ceiling, and its excess comes in one digest", async () => {
  const flood = generateArray(50, (n) => [0.5, makeAlert(n, makeWord(n))]);
  const other = [0.75, makeAlert(1, "backup", { from: "db@example.org" }), "db@example.org"];
  const run = await runTimeline([...flood, other]);
  assert.deepEqual(run.reasons, [...Array(20).fill("first"), ...Array(30).fill("ceiling"), "first"]);
  assert.deepEqual([run.inbox.length, run.inbox.at(-1).minute, run.inbox.at(-1).mails.length], [22, 1, 30]);
});

test("a storm that is passed on for max_held does not keep the held mail from leaving", async () => {
  const burst = generateArray(150, (n) => [0, makeAlert(n)]);
  const storm = generateArray(600, (n) => [0.1 + n / 60, makeAlert(n)]);
  const { reasons } = await runTimeline([...burst, ...storm], { max_held: 20e3 });
  assert.equal(reasons[burst.length], "held-limit");
  assert.deepEqual(new Set(reasons.slice(burst.length + 60, burst.length + 120)), new Set(["repeat"]));
});

test("a flood under a rule's higher ceiling does not keep the overflow waiting", async () => {
  const flood = generateArray(200, (n) => [n / 40, makeAlert(n, makeWord(n))]);
  const other = [1.5, makeAlert(1, "backup", { from: "db@example.org" }), "db@example.org"];
  const { inbox } = await runTimeline([other, ...flood], { rules: [{ sender: "app@*", ceiling: 100 }] });
  assert.equal(inbox.find(({ mails }) => mails.includes(0)).minute, 2);
});

test("a login code is known despite its small print, and an alert about one is not taken for it", async () => {
  const listReasons = async (rest) => {
    const make = (n) => makeMail({ subject: "Your account", body: `Verification code 48${n}213\n\n${rest}` });
    return (await runTimeline(generateArray(2, (n) => [0, make(n)]))).reasons;
  };
  const disclaimers = [
    "If you received this mail\nin error, ignore it.",
    "Sent in error? Tell us.",
    "Should the button fail, type it in.",
    "It will time out in ten listMinutes.",
    "Si vous l'avez reçu par erreur, ignorez-le.",
  ];
  for (const rest of disclaimers) assert.deepEqual(await listReasons(rest), ["login-code", "login-code"], rest);
  assert.deepEqual(await listReasons("Error: it could not be sent."), ["first", "repeat"]);
});

const NEVER_HELD = {
  person: (n) =>
    makeMail({
      from: "someone@example.com",
      subject: "Re: lunch",
      body: `Table ${n} suits me.`,
      headers: ["In-Reply-To: <a@example.com>"],
    }),
  "login-code": (n) => makeMail({ subject: "Your login code", body: `Your code is 10000${n}` }),
  bounce: () => makeMail({ from: "Mailer-Daemon@example.com", subject: "Returned mail", body: "X-Bulkdozer-Count: 3" }),
  unparsed: (n) => Buffer.from(`no headers ${n}\n`),
  "too-large": (n) => makeAlert(n, "export", { body: "Error: disk full\n".repeat(2000) }),
  rule: (n) => makeAlert(n, "payroll"),
};

for (const [reason, make] of Object.entries(NEVER_HELD)) {
  test(`mail that is never held (${reason}) passes the ceiling, each in a group of its own`, async () => {
    const settings = { ceiling: 2, max_size: 30e3, rules: [{ subject: "*payroll*", pass: true }] };
    const run = await runTimeline(
      generateArray(5, (n) => [0, make(n)]),
      settings,
    );
    assert.deepEqual([run.reasons, listMinutes(run)], [Array(5).fill(reason), Array(5).fill(0)]);
    assert.equal(new Set(run.outcomes.map(({ group }) => group)).size, 5);
  });
}

test("password resets that differ only in their link are never held", async () => {
  const makeReset = (n) =>
    makeMail({
      subject: "Reset your password",
      headers: ["Content-Type: text/html"],
      body: `<a href="https://example.com/r/${n}">Reset</a>`,
    });
  assert.deepEqual(
    (await runTimeline(generateArray(5, (n) => [n, makeReset(n)]))).reasons,
    Array(5).fill("login-code"),
  );
});

test("a digest of named monitors' recoveries says which are still down, and how to mute them all", async () => {
  const names = ["shop", "blog", "wiki", "forum", "vault", "photos", "music", "notes"];
  const makeEvent = (minute, subject) => [minute, makeMail({ subject, body: subject })];
  const failures = names.map((name) => makeEvent(0, `[${name}] [Down] Connection refused`));
  const { inbox } = await runTimeline([
    ...failures,
    ...names.slice(2).map((name) => makeEvent(10, `[${name}] [Up] 200 - OK`)),
  ]);
  const { subject, text } = await simpleParser(inbox.at(-1).raw);
  assert.equal(subject, "3 more checks recovered; still down: blog, shop");
  assert.match(text, /bulkdozer mute --subject '\*Down\*Connection refused\*' --for 1d/);
});

test("each resource that returns with its problem is news", async () => {
  const events = [0, 14 * DAY_MINUTES].flatMap((minute) => ["db1", "db2"].map((host) => [minute, makeFailure(host)]));
  assert.deepEqual((await runTimeline(events)).reasons, ["first", "new-resource", "after-quiet", "after-quiet"]);
});
