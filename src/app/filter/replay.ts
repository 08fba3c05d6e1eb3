// Runs an archive through the real intake and flush, on the archive's own clock.
import { closeSync, readSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { inferEnvelope, parseFromLineTime, parseHeaderTime } from "../../archive/envelope.ts";
import { type ArchiveEntry, parseArchiveEntry, type ReadFailure } from "../../archive/reader.ts";
import type { Settings } from "../../config/settings.ts";
import { createOpaqueMail } from "../../mime/parse.ts";
import { type Bulk, isImmediate } from "../../policy/bulk.ts";
import { getEarliestDueTime } from "../../store/bulks.ts";
import { decodeDetails } from "../../store/codecs.ts";
import { iterateBulkMails } from "../../store/mails.ts";
import { openStore } from "../../store/open.ts";
import type { Reader } from "../../store/sql.ts";
import type { Outcome } from "../../telemetry/events.ts";
import { openTemporaryFile } from "../../util/temporary-file.ts";
import { MINUTE } from "../../util/time.ts";
import { flushBulks } from "../delivery/flush.ts";
import { createServices } from "../services.ts";
import { createIntake } from "./intake.ts";

export interface ReplayedMail {
  outcome: Outcome;
  subject: string;
  sender: string;
  receivedAt: number;
}

export interface ReplayedDigest {
  group: string;
  docs: string[];
  sentAt: number;
  /** The longest that any news among its mails has waited. */
  newsDelay: number;
}

export interface ReplayListener {
  onReadFailure(failure: ReadFailure): void;
  /** Called in the order of the input. */
  onDecision(mail: ReplayedMail): void;
  /** Held mail has left, in a digest or as a bulk of one. */
  onDigest(digest: ReplayedDigest): void;
  /** Any mail has reached the inbox. */
  onDelivery(raw: Buffer, time: number): void;
  onProgress(doneCount: number, totalCount?: number): void;
}

/** A later date is an error in the mail, and the timer would run past what a Date can hold. */
const MAX_TIME = Date.UTC(9999, 0);

type SpooledMail = Omit<ArchiveEntry, "raw"> & { index: number; at: number | undefined; offset: number; size: number };

/** Copies the mails to a file, so that they can be taken in the order of time, whatever the order of the input. */
async function spoolMails(
  mails: AsyncIterable<ArchiveEntry | ReadFailure>,
  file: number,
  listener: ReplayListener,
): Promise<SpooledMail[]> {
  const spooled: SpooledMail[] = [];
  let offset = 0;
  for await (const entry of mails) {
    if ("error" in entry) {
      listener.onReadFailure(entry);
      continue;
    }
    const { raw, ...rest } = entry;
    const time =
      parseFromLineTime(entry.fromLine) ?? (await parseArchiveEntry(entry).then(parseHeaderTime, () => undefined));
    const at = time !== undefined && time < MAX_TIME ? time : undefined;
    writeFileSync(file, raw);
    // A mail without a time is taken to follow the one before it.
    spooled.push({ ...rest, index: spooled.length, at: at ?? spooled.at(-1)?.at, offset, size: raw.length });
    offset += raw.length;
    listener.onProgress(spooled.length);
  }
  const start = spooled.find(({ at }) => at !== undefined)?.at ?? Date.now();
  for (const mail of spooled) mail.at ??= start;
  return spooled.sort((a, b) => (a.at as number) - (b.at as number));
}

const getNextTick = (at: number): number => (Math.floor(at / MINUTE) + 1) * MINUTE;

async function describeDigest(store: Reader, bulk: Bulk, sentAt: number): Promise<ReplayedDigest> {
  const digest: ReplayedDigest = { group: bulk.group, docs: [], sentAt, newsDelay: 0 };
  for await (const page of iterateBulkMails(store, bulk.id)) {
    for (const { doc, details, received_at } of page) {
      digest.docs.push(doc);
      if (decodeDetails(details).isNews) digest.newsDelay = Math.max(digest.newsDelay, sentAt - received_at);
    }
  }
  return digest;
}

export async function replayArchive(
  settings: Settings,
  mails: AsyncIterable<ArchiveEntry | ReadFailure>,
  listener: ReplayListener,
): Promise<void> {
  const file = openTemporaryFile(tmpdir());
  const store = await openStore("");
  let [clock, tick] = [0, Infinity];
  const sentBulks: Bulk[] = [];
  const services = createServices({
    settings,
    settingProblems: [],
    store,
    cache: undefined,
    now: () => clock,
    transport: { send: async (_, chunks) => listener.onDelivery(Buffer.concat(chunks), clock), close() {} },
    report(event) {
      if (event.event === "send-failed" || event.event === "trouble") throw new Error(event.error);
      if (event.event === "sent" && !isImmediate(event.bulk)) sentBulks.push(event.bulk);
    },
  });

  /** Runs the timer's flushes up to `until`, skipping those in which nothing can be due. */
  async function runTimer(until: number): Promise<void> {
    while (tick <= until && tick < Infinity) {
      clock = tick;
      await flushBulks(services);
      for (const bulk of sentBulks.splice(0)) listener.onDigest(await describeDigest(store, bulk, clock));
      const dueAt = await getEarliestDueTime(store);
      tick = dueAt === undefined ? Infinity : getNextTick(Math.max(clock, dueAt - 1));
    }
  }

  try {
    const intake = createIntake(services, () => Infinity);
    const spooled = await spoolMails(mails, file, listener);
    const reorderBuffer = new Map<number, ReplayedMail>();
    let next = 0;
    for (const [done, { index, at = 0, offset, size, ...entry }] of spooled.entries()) {
      await runTimer(at);
      [clock, tick] = [at, getNextTick(at)];
      const raw = Buffer.allocUnsafe(size);
      readSync(file, raw, 0, size, offset);
      const mail = await parseArchiveEntry({ ...entry, raw }).catch(() => undefined);
      const envelope = inferEnvelope(mail ?? createOpaqueMail(raw), entry.fromLine);
      const outcome = await intake({ raw, archived: { name: entry.name, mail } })(envelope);
      reorderBuffer.set(index, {
        outcome,
        subject: mail?.subject ?? "",
        sender: mail?.from.address || envelope.sender,
        receivedAt: at,
      });
      for (let ready = reorderBuffer.get(next); ready; ready = reorderBuffer.get(next)) {
        listener.onDecision(ready);
        reorderBuffer.delete(next++);
      }
      listener.onProgress(done + 1, spooled.length);
    }
    await runTimer(Infinity);
  } finally {
    closeSync(file);
    await store.close();
  }
}
