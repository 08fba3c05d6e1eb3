export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** `2027-01-05 14:03:09`, in UTC. */
export function formatTime(at: number): string {
  return new Date(at).toISOString().slice(0, 19).replace("T", " ");
}

export function formatDuration(span: number): string {
  if (span < 90 * SECOND) return `${Math.round(span / SECOND)} s`;
  if (span < 90 * MINUTE) return `${Math.round(span / MINUTE)} min`;
  if (span < 2 * DAY) return `${Number((span / HOUR).toFixed(1))} h`;
  return `${Math.round(span / DAY)} days`;
}

/** A time as JSON output has it. */
export const formatIsoTime = (at: number | null): string | null => (at === null ? null : new Date(at).toISOString());

/** The timer's ticks are not exact, so a delay of whole minutes ends this much early. */
export const TIMER_SLACK_MS = 2 * SECOND;

/** `2027-01-05 15:03:09`, in the local time zone. */
export function formatLocalTime(time: number): string {
  return formatTime(time - new Date(time).getTimezoneOffset() * MINUTE);
}

/** `UTC`, `UTC+1` or `UTC-3:30`: the local zone at `time`. Abbreviations are ambiguous, and need Intl's data. */
export function formatTimeZone(time: number): string {
  const offset = -new Date(time).getTimezoneOffset();
  const [hours, minutes] = [Math.floor(Math.abs(offset) / 60), Math.abs(offset) % 60];
  return offset === 0 ? "UTC" : `UTC${offset > 0 ? "+" : "-"}${hours}${minutes ? `:${minutes}` : ""}`;
}

/** `2027-01-05 15:03 UTC+1`. */
export const formatZonedTime = (time: number): string =>
  `${formatLocalTime(time).slice(0, 16)} ${formatTimeZone(time)}`;
