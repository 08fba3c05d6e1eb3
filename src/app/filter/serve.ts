import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Settings } from "../../config/settings.ts";
import type { Endpoint } from "../../config/values.ts";
import { createLowPriorityStore } from "../../store/low-priority.ts";
import { type Receiver, startListener } from "../../transport/listener.ts";
import { waitWithTimeout } from "../../util/concurrency.ts";
import { describeError } from "../../util/errors.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import { isStoreKnown } from "../adapters.ts";
import { runMaintenance } from "../admin/maintenance.ts";
import { claimDueBulks } from "../delivery/flush.ts";
import { createServices, type Services } from "../services.ts";
import { createIntake } from "./intake.ts";

/** Well inside the mail server's timeout. The mail is stored by then, and its send goes on after the answer. */
const SEND_WAIT_MS = 10 * SECOND;
const BUFFER_POOL_BYTES = 8192;

/** Runs `job` now and then every `periodMs`, never twice at once, until `stop` aborts. */
async function runPeriodically(
  services: Services,
  periodMs: number,
  stop: AbortSignal,
  job: () => Promise<unknown>,
): Promise<void> {
  while (!stop.aborted) {
    const startedAt = performance.now();
    await job().catch((error) => services.report({ event: "trouble", error: describeError(error) }));
    await sleep(Math.max(0, startedAt + periodMs - performance.now()), undefined, { signal: stop }).catch(() => {});
  }
}

/** A minute, like the timer's period, unless a setting gives a shorter wait. */
function getFlushPeriod(settings: Settings): number {
  const waits = [settings, ...settings.rules].flatMap(({ quiet, max_wait }) => [quiet ?? MINUTE, max_wait ?? MINUTE]);
  return Math.max(SECOND, Math.min(MINUTE, ...waits));
}

/** It does not wait for the sends, so that a slow recipient cannot delay the next flush. */
async function startFlush(services: Services): Promise<void> {
  const claimed = isStoreKnown(services) ? await claimDueBulks(services) : undefined;
  if (claimed) void services.dispatcher.dispatch(claimed);
}

export async function runServer(
  services: Services,
  listenAddresses: (string | Endpoint)[],
  stop: AbortSignal,
): Promise<void> {
  // A slice keeps its whole pool alive until a full collection. The default pool would also hold a mail's copies.
  Buffer.poolSize = BUFFER_POOL_BYTES;
  const { settings } = services;
  const intake = createIntake(services, () => SEND_WAIT_MS);
  const receive: Receiver = (raw, isReturned) => intake({ raw, isReturned });
  const background = createServices({ ...services, store: createLowPriorityStore(services.store) });
  const listeners = [];
  try {
    for (const address of listenAddresses) listeners.push(await startListener(address, settings.networks, receive));
    const jobs = [
      runPeriodically(services, getFlushPeriod(settings), stop, () => startFlush(background)),
      runPeriodically(services, MINUTE, stop, () => runMaintenance(background, stop)),
    ];
    if (!stop.aborted) await once(stop, "abort");
    await Promise.all([...jobs, ...listeners.splice(0).map((listener) => listener.close())]);
    const sends = [services, background].map(({ dispatcher }) => dispatcher.waitForIdle());
    await waitWithTimeout(Promise.all(sends), SEND_WAIT_MS);
  } finally {
    await Promise.all(listeners.map((listener) => listener.close()));
  }
}
