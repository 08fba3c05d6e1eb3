// What `status` reports about the unsent mail.
import { formatPlural, formatSize } from "../util/text.ts";
import { formatDuration, MINUTE } from "../util/time.ts";
import { type Bulk, getDestination } from "./bulk.ts";
import { listOverLimitRecipients, STALL_TIMEOUT_MS } from "./fail-open.ts";

/** In the order of a monitoring plugin's exit codes. */
export const HEALTH_LEVELS = ["ok", "warning", "critical"] as const;
export type Health = (typeof HEALTH_LEVELS)[number];

export interface HealthFinding {
  health: Health;
  text: string;
}

const OVERDUE_WARNING_MS = 3 * MINUTE;
const CRITICAL_ATTEMPT_COUNT = 3;

function checkHeldLimit(bulks: Bulk[], maxHeld: number): HealthFinding[] {
  const heldBytes = new Map<string, number>();
  for (const { recipient, bytes } of bulks) heldBytes.set(recipient, (heldBytes.get(recipient) ?? 0) + bytes);
  return listOverLimitRecipients(heldBytes, maxHeld).map((recipient) => ({
    health: "critical",
    text: `more than max_held is held, ${formatSize(heldBytes.get(recipient) ?? 0)} of it for ${recipient}, whose repeats are passed on`,
  }));
}

function checkOverdue(bulks: Bulk[], now: number): HealthFinding[] {
  const overdue = bulks.reduce((max, { dueAt }) => Math.max(max, now - (dueAt ?? now)), 0);
  if (overdue <= OVERDUE_WARNING_MS) return [];
  const text = `a bulk has been due for ${formatDuration(overdue)}: is the timer running?`;
  return [{ health: overdue >= STALL_TIMEOUT_MS ? "critical" : "warning", text }];
}

function checkFailedSends(bulks: Bulk[]): HealthFinding[] {
  const { refused = [], failed = [] } = Object.groupBy(
    bulks.filter(({ error }) => error !== null),
    ({ metadata }) => (metadata.isRefused ? "refused" : "failed"),
  );
  const findings = Array.from(
    Map.groupBy(refused, getDestination),
    ([address, own]): HealthFinding => ({
      health: "critical",
      text: `mail for ${address} is refused permanently (${own[0]?.error}): redirect it with bulkdozer release --to, or delete it with bulkdozer discard`,
    }),
  );
  if (failed.length === 0) return findings;
  const isCritical = failed.some(
    ({ attempts, kind }) => attempts >= CRITICAL_ATTEMPT_COUNT || (kind !== "repeats" && kind !== "summary"),
  );
  return [
    ...findings,
    {
      health: isCritical ? "critical" : "warning",
      text: `${formatPlural(failed.length, "send")} failed: ${failed[0]?.error}`,
    },
  ];
}

/** `bulks` are all the unsent ones, with their current due times. */
export function checkBacklog(bulks: Bulk[], maxHeld: number, now: number): HealthFinding[] {
  return [...checkHeldLimit(bulks, maxHeld), ...checkOverdue(bulks, now), ...checkFailedSends(bulks)];
}

export function getWorstHealth(findings: HealthFinding[]): Health {
  return HEALTH_LEVELS.findLast((level) => findings.some(({ health }) => health === level)) ?? "ok";
}
