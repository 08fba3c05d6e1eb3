// Runs mails through the real intake and timer, in this process and on a made-up clock.
import { replayArchive } from "../../src/app/filter/replay.ts";
import { DEFAULTS } from "../../src/config/settings.ts";
import { MINUTE, START } from "./launch.js";
import { extractOriginals, isDigest } from "./mail.js";

/**
 * `events` are `[minute, raw, sender]`. Returns the `outcomes` in their order, and the `inbox`: for each mail that reached
 * it, its `minute`, its `raw` bytes, and the `mails` that it carries as indexes into `events`.
 */
export async function runTimeline(events, settings = {}) {
  async function* found() {
    for (const [minute, raw, sender = "app@example.com"] of events) {
      const time = new Date(START + Math.round(minute * 60) * 1000).toUTCString();
      yield { location: "", raw, fromLine: `From ${sender} ${time}` };
    }
  }
  const [outcomes, inbox] = [[], []];
  await replayArchive({ ...DEFAULTS, from: "postmaster@example.com", ...settings }, found(), {
    onReadFailure() {},
    onDecision: ({ outcome }) => outcomes.push(outcome),
    onDigest() {},
    onDelivery: (raw, at) => inbox.push({ raw, at, minute: (at - START) / MINUTE, digest: isDigest(raw) }),
    onProgress() {},
  });
  const indexes = new Map(events.map(([, raw], index) => [raw.toString("latin1"), index]));
  for (const one of inbox)
    one.mails = (await extractOriginals(one.raw)).map((raw) => indexes.get(raw.toString("latin1")));
  return { outcomes, inbox, reasons: outcomes.map(({ reason }) => reason) };
}

export const generateArray = (count, make) => Array.from({ length: count }, (_, n) => make(n));

/** A plain word for each number, since numbers themselves are masked. */
export const makeWord = (number) => `job${[...String(number)].map((digit) => "ghijklmnop"[digit]).join("o")}`;
