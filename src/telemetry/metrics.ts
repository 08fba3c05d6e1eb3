import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Counter, Gauge, Registry } from "prom-client";
import type { Endpoint } from "../config/values.ts";
import { describeError } from "../util/errors.ts";
import { SECOND } from "../util/time.ts";
import type { Reporter } from "./events.ts";

export interface Backlog {
  heldMails: number;
  oldestAge: number;
}

export interface Metrics {
  report: Reporter;
  close(): void;
}

/** Well below Prometheus's scrape timeout of 10 s, so that a hung store shows as down and not as a failed scrape. */
const BACKLOG_TIMEOUT_MS = 3 * SECOND;

/** Label values come from fixed lists, so no address or subject can reach them. */
function registerCounters(registry: Registry): Reporter {
  const createCounter = (name: string, help: string, labelNames: string[] = []) =>
    new Counter({ name: `bulkdozer_${name}`, help, labelNames, registers: [registry] });
  const mails = createCounter("mails_total", "Mails filtered, by action and reason.", ["action", "reason"]);
  const sends = createCounter("sends_total", "Mails and digests sent.");
  const sendFailures = createCounter("send_failures_total", "Sends that failed and will be retried.");
  const files = createCounter("files_total", "Watched files indexed or rejected.", ["result"]);
  return (event) => {
    if (event.event === "decision") mails.inc({ action: event.action, reason: event.reason });
    if (event.event === "sent") sends.inc();
    if (event.event === "send-failed") sendFailures.inc();
    if (event.event === "file") files.inc({ result: event.result });
  };
}

/** Returns the function that updates the gauges from the store. */
function registerGauges(registry: Registry, loadBacklog: () => Promise<Backlog>): () => Promise<void> {
  const createGauge = (name: string, help: string) =>
    new Gauge({ name: `bulkdozer_${name}`, help, registers: [registry] });
  const storeUp = createGauge("store_up", "Whether the store responds.");
  const heldMails = createGauge("held_mails", "Unsent mails in the store.");
  const oldestAge = createGauge("oldest_held_seconds", "The age of the oldest unsent mail.");
  // Concurrent scrapes share one query. Otherwise they would queue ahead of mail while the store is slow.
  let pendingQuery: Promise<Backlog | undefined> | undefined;
  return async () => {
    pendingQuery ??= loadBacklog()
      .catch(() => undefined)
      .finally(() => (pendingQuery = undefined));
    const backlog = await Promise.race([pendingQuery, sleep(BACKLOG_TIMEOUT_MS, undefined, { ref: false })]);
    storeUp.set(backlog ? 1 : 0);
    if (backlog) {
      heldMails.set(backlog.heldMails);
      oldestAge.set(Math.round(backlog.oldestAge / SECOND));
    } else {
      heldMails.remove();
      oldestAge.remove();
    }
  };
}

/** Serves /healthz and /metrics on `endpoint`. */
export async function serveMetrics(endpoint: Endpoint, loadBacklog: () => Promise<Backlog>): Promise<Metrics> {
  const registry = new Registry();
  const report = registerCounters(registry);
  const updateGauges = registerGauges(registry, loadBacklog);
  const server = createServer(async (request, response) => {
    const path = request.url?.split("?")[0];
    // /healthz is a liveness check: without its store `serve` still delivers mail, and a restart would fix nothing.
    if (path === "/healthz") return response.writeHead(200, { "content-type": "text/plain" }).end("ok\n");
    if (path !== "/metrics") return response.writeHead(404).end();
    await updateGauges();
    const body = await registry.metrics();
    return response.writeHead(200, { "content-type": registry.contentType }).end(body);
  });
  await new Promise<void>((resolve, reject) => {
    server.on("error", (error) => reject(new Error(`metrics: ${describeError(error)}`))).listen(endpoint, resolve);
  });
  return { report, close: () => server.close().closeAllConnections() };
}
