// The promises of the policy, on seeded random timelines.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { simpleParser } from "mailparser";
import { MINUTE, START } from "../../support/launch.js";
import { makeAlert, makeMail } from "../../support/mail.js";
import { generateArray, makeWord, runTimeline } from "../../support/timeline.js";

process.env.TZ = "Europe/Berlin";

const DAY_MINUTES = 24 * 60;
/** Minutes from `START` to a day and a half before each change of daylight saving time in Berlin. */
const DST_OFFSETS = [Date.UTC(2026, 2, 27, 12), Date.UTC(2026, 9, 23, 12)].map((time) => (time - START) / MINUTE);
const MAX_DELAYS = { ceiling: MINUTE, burst: 6 * MINUTE };
const makeState = (host, state, options) =>
  makeMail({ subject: `Host ${host} is ${state}`, body: `Host: ${host}\nState: ${state}`, ...options });

const MAIL_KINDS = {
  storm: (n, index, options) => makeAlert(n, makeWord(index % 2), options),
  flood: (n, index, options) => makeAlert(n, makeWord(100 * index + n), options),
  outage: (n, _, options) => makeState(`db${n}`, "DOWN", options),
  states: (n, _, options) => makeState("web", n % 3 ? "DOWN" : "UP", options),
};

const series = fc.record({
  from: fc.constantFrom("app@example.com", "cron@example.org", "nagios@example.net"),
  to: fc.constantFrom("ops@example.com", "dev@example.com"),
  kind: fc.constantFrom(...Object.keys(MAIL_KINDS)),
  startSecond: fc.nat(300),
  gapSeconds: fc.constantFrom(0, 1, 7, 45, 280, 3000, 10_000, 71_000),
  count: fc.integer({ min: 1, max: 30 }),
});

function createEvents(allSeries, offsetMinutes) {
  return allSeries.flatMap(({ from, to, kind, startSecond, gapSeconds, count }, index) =>
    generateArray(count, (n) => [
      offsetMinutes + (startSecond + n * gapSeconds) / 60,
      MAIL_KINDS[kind](n, index, { from, to }),
      from,
    ]),
  );
}

test("each mail arrives once and in time, across daylight saving time too, and the ceiling holds", async () => {
  const inputs = [
    fc.array(series, { minLength: 3, maxLength: 7 }),
    fc.constantFrom(2, 3, 8, 30),
    fc.constantFrom(...DST_OFFSETS),
  ];
  const property = fc.asyncProperty(...inputs, async (allSeries, ceiling, offsetMinutes) => {
    const events = createEvents(allSeries, offsetMinutes);
    const { inbox, outcomes } = await runTimeline(events, { ceiling });
    assert.deepEqual(
      inbox.flatMap(({ mails }) => mails).sort((a, b) => a - b),
      [...events.keys()],
    );
    const getRecipient = (raw) => /^To: (.*)/m.exec(raw)[1];
    for (const { at, raw, mails } of inbox) {
      for (const index of mails) {
        const { action, reason } = outcomes[index];
        const delay = at - START - Math.round(events[index][0] * 60) * 1000;
        const maxDelay = action === "deliver" ? 0 : (MAX_DELAYS[reason] ?? DAY_MINUTES * MINUTE);
        assert.ok(delay <= maxDelay, `mail ${index} (${reason}) waited ${delay} ms`);
        assert.equal(getRecipient(events[index][1]), getRecipient(raw));
      }
    }
    for (const own of Map.groupBy(inbox, ({ raw }) => getRecipient(raw)).values()) {
      for (const [n, { at }] of own.slice(ceiling).entries()) assert.ok(at - own[n].at >= MINUTE, "over the ceiling");
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

/** The state of each host, as one mail in the inbox gives it. */
async function readStates({ raw, digest }) {
  const { subject, text } = await simpleParser(raw);
  if (!digest) return [/^Host (\w+) is (\w+)/.exec(subject).slice(1)];
  const titles = [...text.matchAll(/^(Still|No mail|Recovered|Repeated).*?: Host (\w+) is/gm)];
  const named = titles.map(([, status, host]) => [host, status.startsWith("Re") ? "UP" : "DOWN"]);
  const listed = [...text.matchAll(/^ {2}(Still down|Still failing|Last seen failing|Recovered|OK) +(.*)/gm)].flatMap(
    ([, label, names]) => names.split(", ").map((name) => [name, /Recovered|OK/.test(label) ? "UP" : "DOWN"]),
  );
  return [...named, ...listed];
}

test("once mail stops, the last word on each resource is its true state", async () => {
  const step = fc.tuple(
    fc.constantFrom(1, 5, 20, 100, 301, 1000, 3500, 90_000),
    fc.constantFrom("db1", "db1", "db2", "db3", "db4", "db5"),
    fc.constantFrom("DOWN", "UP"),
  );
  const property = fc.asyncProperty(
    fc.array(step, { minLength: 2, maxLength: 40, size: "max" }),
    fc.constantFrom(3, 30),
    async (steps, ceiling) => {
      let second = 0;
      const events = steps.map(([gapSeconds, host, state]) => {
        second += gapSeconds;
        return [second / 60, makeState(host, state)];
      });
      const { inbox } = await runTimeline(events, { ceiling });
      const reported = new Map((await Promise.all(inbox.map(readStates))).flat());
      assert.deepEqual(reported, new Map(steps.map(([, host, state]) => [host, state])));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
