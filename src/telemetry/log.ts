import { existsSync } from "node:fs";
import { connect } from "node:net";
import type { Writable } from "node:stream";
import type { Settings } from "../config/settings.ts";
import { toSingleLine } from "../util/text.ts";
import type { Event, Reporter } from "./events.ts";

const JOURNAL_SOCKET = "/run/systemd/journal/stdout";
/** The header of a journal stream: identifier, unit, priority and four flags. */
const JOURNAL_HEADER = "bulkdozer\n\n6\n0\n0\n0\n0\n";
const SYSLOG_SOCKET = "/dev/log";
const MAX_BUFFERED_BYTES = 1e6;
const CLOSE_TIMEOUT_MS = 100;

export interface Log {
  report: Reporter;
  /** Waits at most `CLOSE_TIMEOUT_MS`, so that a blocked log cannot delay mail. */
  close(): Promise<void>;
}

function getLogFields(event: Event): Record<string, unknown> {
  if (event.event === "decision") {
    const { id, action, reason, group, copies } = event;
    return { id: id ?? "-", action, reason, group, copies };
  }
  if (!("bulk" in event)) return event;
  const { id, group, kind, count } = event.bulk;
  return { event: event.event, bulk: id, group, kind, count, error: "error" in event ? event.error : undefined };
}

/** Formats `key=value` pairs, which contain no mail text. */
function formatLogLine(event: Event): string {
  const pairs = Object.entries(getLogFields(event)).filter(([, value]) => value !== undefined && value !== "");
  const quoteValue = (value: string) => (/^[\w.@~-]+$/.test(value) ? value : JSON.stringify(toSingleLine(value, 400)));
  return `${pairs.map(([key, value]) => `${key}=${quoteValue(String(value))}`).join(" ")}\n`;
}

function openSystemLog(): Writable | undefined {
  if (existsSync(JOURNAL_SOCKET)) {
    const socket = connect(JOURNAL_SOCKET);
    socket.write(JOURNAL_HEADER);
    return socket;
  }
  if (!existsSync(SYSLOG_SOCKET)) return undefined;
  // Node cannot write to a Unix datagram socket, so logger(1) does.
  const { spawn } = process.getBuiltinModule("node:child_process");
  return spawn("logger", ["-t", "bulkdozer", "-p", "mail.info"], { stdio: ["pipe", "ignore", "ignore"] }).on(
    "error",
    () => {},
  ).stdin;
}

/** A resident command logs to standard error, which systemd and Kubernetes collect. Exim's pipe transport discards it. */
export function openLog(setting: Settings["log"], resident: boolean): Log {
  const toStderr = setting === "stderr" || (setting === "auto" && resident);
  let opened: { sink: Writable | undefined } | undefined;
  return {
    report(event) {
      if (setting === "off") return;
      opened ??= { sink: (toStderr ? process.stderr : openSystemLog())?.on("error", () => {}) };
      if (opened.sink && opened.sink.writableLength < MAX_BUFFERED_BYTES) opened.sink.write(formatLogLine(event));
    },
    async close() {
      const sink = opened?.sink;
      if (!sink || toStderr) return;
      await new Promise((resolve) => {
        setTimeout(resolve, CLOSE_TIMEOUT_MS).unref();
        sink.end(resolve);
      });
    },
  };
}
