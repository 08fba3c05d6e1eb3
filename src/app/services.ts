import { assertNoProblems, loadSettingsLeniently } from "../config/load.ts";
import type { Endpoint } from "../config/values.ts";
import { getUnsentTotals } from "../store/bulks.ts";
import { createLazyStore } from "../store/open.ts";
import type { Store } from "../store/sql.ts";
import type { Reporter } from "../telemetry/events.ts";
import { openLog } from "../telemetry/log.ts";
import { openTransport } from "../transport/open.ts";
import type { Adapters } from "./adapters.ts";
import { Dispatcher } from "./delivery/dispatch.ts";

export interface Services extends Adapters {
  dispatcher: Dispatcher;
}

export function createServices(adapters: Adapters): Services {
  return { ...adapters, dispatcher: new Dispatcher(adapters) };
}

async function startMetrics(endpoint: Endpoint, store: Store) {
  const { serveMetrics } = await import("../telemetry/metrics.ts");
  return serveMetrics(endpoint, async () => {
    const { mails, oldest } = await getUnsentTotals(store);
    return { heldMails: mails, oldestAge: oldest === null ? 0 : Math.max(0, Date.now() - oldest) };
  });
}

export interface ServiceOptions {
  /** A long-running command, which logs to standard error and serves metrics. */
  resident?: boolean;
  /** A command that must run on the valid settings where some are invalid. Any other throws. */
  lenient?: boolean;
}

/** Runs `work` with the configured services, none of which connects before its first use. */
export async function withServices<T>(
  work: (services: Services) => Promise<T>,
  { resident = false, lenient = false }: ServiceOptions = {},
): Promise<T> {
  const { settings, problems: settingProblems } = loadSettingsLeniently();
  if (!lenient) assertNoProblems(settingProblems);
  const store = createLazyStore(settings.database);
  const cache = settings.memcached.length > 0 ? new (await import("../cache/cache.ts")).Cache(settings) : undefined;
  const transport = openTransport(settings, settingProblems.find(({ affects }) => affects === "transport")?.message);
  const log = openLog(settings.log, resident);
  const metrics = resident && settings.metrics ? await startMetrics(settings.metrics, store) : undefined;
  const report: Reporter = (event) => {
    log.report(event);
    metrics?.report(event);
  };
  for (const { message } of settingProblems) report({ event: "trouble", error: message });
  try {
    return await work(createServices({ settings, settingProblems, store, cache, transport, report, now: Date.now }));
  } finally {
    metrics?.close();
    cache?.close();
    transport.close();
    await Promise.allSettled([store.close(), log.close()]);
  }
}
