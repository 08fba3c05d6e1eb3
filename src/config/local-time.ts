import { DAY } from "../util/time.ts";

/**
 * Reads a time as people type it, in the local zone: `monday`, `tomorrow 9am`, `22:00`, `2027-01-11 09:00`. A weekday or
 * a time of day means its next occurrence after `after`. A day without a time means its start.
 */
export async function parseLocalTime(text: string, after: number, name: string): Promise<number> {
  const input = text.trim().replace(/\s+/g, " ");
  if (/\b\d\d?[./]\d\d?[./]\d{2,4}\b|\b\d\d?\/\d\d?\b/.test(input))
    throw new Error(`${name}: found "${input}", in which day and month are ambiguous: write it as in 2027-01-11 09:00`);
  const { casual } = await import("chrono-node/en");
  const [result] = casual.parse(input, new Date(after), { forwardDate: true });
  if (result?.text.length !== input.length || result.end)
    throw new Error(
      `${name}: found "${input}", allowed is a time such as 22:00, monday, "tomorrow 9am" or "2027-01-11 09:00"`,
    );
  const { start } = result;
  const date = start.date();
  const hasTimeOfDay = start.isCertain("hour") || /night|noon|morning|evening/i.test(input);
  if (!hasTimeOfDay) date.setHours(0, 0, 0, 0);
  const isTodaysWeekday =
    start.isCertain("weekday") && !start.isCertain("day") && date.getTime() <= after && after - date.getTime() < DAY;
  if (isTodaysWeekday && !/last|past/i.test(input)) date.setDate(date.getDate() + 7);
  return date.getTime();
}
