import { assertNoProblems } from "../../config/load.ts";
import type { Bulk } from "../../policy/bulk.ts";
import { checkBacklog, getWorstHealth, type Health, type HealthFinding } from "../../policy/health.ts";
import type { Mute } from "../../policy/mute.ts";
import { loadUnsentBulks } from "../../store/bulks.ts";
import { loadCounters, type StoreCounters } from "../../store/counters.ts";
import { loadUnexpiredMutes } from "../../store/mutes.ts";
import { NotificationLogRepository } from "../../store/notification-log.ts";
import { type Adapters, isStoreKnown } from "../adapters.ts";
import { computeDueTimes } from "../delivery/pending.ts";
import { findInstallationProblems } from "./doctor/run.ts";

export interface Status {
  health: Health;
  problems: string[];
  bulks: (Bulk & { dueAt: number })[];
  mutes: Mute[];
  heldCount: number;
  counters: StoreCounters;
  /** The mails that have left, less the mails that carried them. */
  savedCount: number;
}

export async function getStatus(adapters: Adapters): Promise<Status> {
  const { store, settings, settingProblems, now } = adapters;
  if (!isStoreKnown(adapters)) assertNoProblems(settingProblems);
  const counters = await loadCounters(store);
  const timed = await computeDueTimes(
    new NotificationLogRepository(store, now()),
    await loadUnsentBulks(store),
    settings,
    now(),
  );
  const bulks = timed.map(({ bulk, dueAt }) => ({ ...bulk, dueAt }));
  const findings = [
    ...settingProblems.map(
      ({ message, affects }): HealthFinding => ({
        health: affects === "nothing" ? "warning" : "critical",
        text: message,
      }),
    ),
    ...checkBacklog(bulks, settings.max_held, now()),
    ...(await findInstallationProblems(adapters)).map((text): HealthFinding => ({ health: "warning", text })),
  ];
  const heldCount = bulks.reduce((sum, { count }) => sum + count, 0);
  return {
    health: getWorstHealth(findings),
    problems: findings.map(({ text }) => text),
    bulks,
    mutes: await loadUnexpiredMutes(store, now()),
    heldCount,
    counters,
    savedCount: Math.max(0, counters.mailsIn - heldCount - counters.mailsOut),
  };
}
