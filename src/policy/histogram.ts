import { DAY, HOUR } from "../util/time.ts";

/** Mail counts by UTC hour and day. Index 0 is the period of the latest mail, and higher indexes are older. */
export interface Histogram {
  hours: number[];
  days: number[];
}

const HOUR_COUNT = 48;
const DAY_COUNT = 90;

export const EMPTY_HISTOGRAM: Histogram = { hours: [], days: [] };

function shiftCounts(counts: number[], period: number, maxLength: number, from: number, to: number): number[] {
  const steps = Math.max(0, Math.floor(to / period) - Math.floor(from / period));
  if (steps >= maxLength || counts.length === 0) return [0];
  return [...Array<number>(steps).fill(0), ...counts].slice(0, maxLength);
}

/** Moves index 0 from the period of `lastAt` to that of `now`. */
export function shiftHistogram({ hours, days }: Histogram, lastAt: number, now: number): Histogram {
  return {
    hours: shiftCounts(hours, HOUR, HOUR_COUNT, lastAt, now),
    days: shiftCounts(days, DAY, DAY_COUNT, lastAt, now),
  };
}

export function addToHistogram(histogram: Histogram, lastAt: number, now: number): Histogram {
  const shifted = shiftHistogram(histogram, lastAt, now);
  for (const counts of [shifted.hours, shifted.days]) counts[0] = (counts[0] ?? 0) + 1;
  return shifted;
}

/** True for the one mail that takes this hour to ten times the busiest hour of the last two days. */
export function hasReachedTenfoldRate({ hours: [current, ...earlier] }: Histogram): boolean {
  return current === 10 * Math.max(1, ...earlier);
}

/** Counts whole hours within the last two days, and whole days beyond. */
export function countMailsSince({ hours, days }: Histogram, lastAt: number, since: number): number {
  const [counts, period] = lastAt - since < (HOUR_COUNT - 1) * HOUR ? [hours, HOUR] : [days, DAY];
  const periodCount = Math.floor(lastAt / period) - Math.floor(since / period) + 1;
  return counts.slice(0, Math.max(0, periodCount)).reduce((sum, count) => sum + count, 0);
}
