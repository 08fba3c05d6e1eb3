// Compares the times of mails. A quoted or typed time has no zone, and may be in any language and field order.
import { DAY, HOUR, MINUTE } from "../util/time.ts";

export interface MailTime {
  /** Every reading of the text, as milliseconds since 1970 with local times taken as UTC. */
  candidates: number[];
  /** `utc` is a Date header, `local` a time of day in an unknown zone, and `day` a date without a time. */
  precision: "utc" | "local" | "day";
}

export const MAX_ZONE_OFFSET_MS = 14 * HOUR;
const ZONE_STEP_MS = 30 * MINUTE;
/** A client may quote the time of arrival, without its seconds. */
const MAX_TRANSIT_MS = 2 * MINUTE;
const MAX_TEXT_LENGTH = 400;

/** A Unicode property class would cost more to compile than all of the matching. */
const LETTER = "[a-zà-ÿа-я]";
const MONTH_PATTERNS = [
  "jan(?:uary?|vier|v|uari)?|ene(?:ro)?|gen(?:naio)?|janeiro|янв[а-я]*",
  "feb(?:ruary?|rero|braio|ruari)?|f[ée]v(?:r|rier|ereiro)?|фев[а-я]*",
  "march|mars|m[äa]rz|mär|mrz|marzo|março|maart|mrt|мар[а-я]*|mar(?!\\.?,? \\d\\d? [a-z])",
  "apr(?:ile?)?|avr(?:il)?|abr(?:il)?|апр[а-я]*",
  "ma[yij]o?|mag(?:gio)?|mei|ма[йя]",
  "jun[eio]?|juin|junio|junho|giu(?:gno)?|июн[а-я]*",
  "jul[yi]?|juil(?:let)?|julio|julho|lug(?:lio)?|июл[а-я]*",
  "aug(?:ust|ustus|usti)?|août|ago(?:sto)?|авг[а-я]*",
  "sep(?:t|tember|tembre|tiembre)?|set(?:tembre|embro)?|сен[а-я]*",
  "o[ck]t(?:ober|obre|ubre)?|ott(?:obre)?|out(?:ubro)?|окт[а-я]*",
  "nov(?:ember|embre|iembre|embro)?|ноя[а-я]*",
  "de[cz](?:ember|embro)?|déc(?:embre)?|dic(?:iembre|embre)?|дек[а-я]*",
];
const MONTH_PATTERN = new RegExp(
  `(?<!${LETTER})(?:${MONTH_PATTERNS.map((names) => `(${names})`).join("|")})(?!${LETTER})`,
  "g",
);
const ALL_MONTHS = MONTH_PATTERNS.map((_, index) => index + 1);
const CLOCK_PATTERN = /(?<![\d:+])(\d\d?)[:h](\d\d)(?::\d\d)?(?!\d)\s?([ap](?=\.? ?m\b))?/;
const NUMERIC_DATE_PATTERN = /(?<![\d.])(\d{4}|\d\d?) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d{4}|\d\d?)(?!\d)/;

type CalendarDate = [year: number, month: number, day: number];

function listDates(text: string): CalendarDate[] {
  const numeric = NUMERIC_DATE_PATTERN.exec(text);
  if (numeric) {
    const [first, second, third] = numeric.slice(1).map(Number) as CalendarDate;
    const expandYear = (year: number) => (year >= 100 ? year : year + (year < 70 ? 2000 : 1900));
    const year = expandYear(third);
    return [
      [year, first, second],
      [year, second, first],
      [expandYear(first), second, third],
    ];
  }
  const year = /(?<![\d+-])(?:19[7-9]|20\d)\d(?!\d)/.exec(text);
  if (!year) return [];
  // The day and the month are next to the year. A name farther away may look like a month.
  const context = text.slice(Math.max(0, year.index - 28), year.index + 20);
  const months = Array.from(context.matchAll(MONTH_PATTERN), (match) => match.findLastIndex(Boolean));
  const days = (context.match(/(?<![\d+:-])\d\d?(?![\d:])/g) ?? []).slice(0, 2).map(Number);
  return (months.length > 0 ? months : ALL_MONTHS).flatMap((month) =>
    days.map((day): CalendarDate => [Number(year[0]), month, day]),
  );
}

/** Returns null unless `written` contains a date with a year. */
export function parseMailTime(written: string): MailTime | null {
  const text = written
    .slice(0, MAX_TEXT_LENGTH)
    .toLowerCase()
    .replace(/<[^<>]*>|(?<!\S)\S*@\S*/g, " ")
    .replace(/\s+/g, " ");
  const clock = CLOCK_PATTERN.exec(text);
  const days = listDates(clock ? text.replace(clock[0], " ") : text)
    .filter(([year, month, day]) => year >= 1970 && year < 2100 && month >= 1 && month <= 12 && day >= 1 && day <= 31)
    .map(([year, month, day]) => Date.UTC(year, month - 1, day));
  if (days.length === 0) return null;
  if (!clock) return { candidates: [...new Set(days)].map((day) => day + DAY / 2), precision: "day" };
  const hour = Number(clock[1]);
  // Without an English marker, an hour up to 12 may have one in another language.
  const hours = clock[3] ? [(hour % 12) + (clock[3] === "p" ? 12 : 0)] : hour > 12 ? [hour] : [hour, (hour + 12) % 24];
  const candidates = days.flatMap((day) => hours.map((value) => day + value * HOUR + Number(clock[2]) * MINUTE));
  return { candidates: [...new Set(candidates)], precision: "local" };
}

export const createUtcTime = (time: number): MailTime => ({ candidates: [time], precision: "utc" });

function getUncertainty(a: MailTime, b: MailTime): number {
  if (a.precision === "utc" && b.precision === "utc") return 0;
  return MAX_ZONE_OFFSET_MS + (a.precision === "day" || b.precision === "day" ? DAY / 2 : 0);
}

/** `same` is the same minute in some zone, `near` the same day in some zone, and `conflict` neither. */
export function compareTimes(a: MailTime | null, b: MailTime | null): "same" | "near" | "conflict" | "unknown" {
  if (!a || !b) return "unknown";
  const differences = a.candidates
    .flatMap((left) => b.candidates.map((right) => Math.abs(left - right)))
    .filter((difference) => difference <= getUncertainty(a, b));
  if (differences.length === 0) return "conflict";
  if (a.precision === "day" || b.precision === "day") return "near";
  const isZoneOffset = (difference: number) =>
    (difference + MAX_TRANSIT_MS - 1) % ZONE_STEP_MS < 2 * MAX_TRANSIT_MS - 1;
  return differences.some(isZoneOffset) ? "same" : "near";
}

/** Ranks times that `compareTimes` calls the same, from 0 to 3: the same minute beats an adjacent one, and most zones are whole hours. */
export function rankSameTime(a: MailTime | null, b: MailTime | null): number {
  const toMinutes = (time: MailTime | null) =>
    time?.candidates.map((candidate) => Math.floor(candidate / MINUTE)) ?? [];
  const differences = toMinutes(a).flatMap((left) => toMinutes(b).map((right) => Math.abs(left - right) % 60));
  if (differences.includes(0)) return 3;
  if (differences.includes(30)) return 2;
  return differences.includes(1) || differences.includes(59) ? 1 : 0;
}

/** Whether `a` is more than `toleranceMs` after `b` in every reading of both. */
export function isLater(a: MailTime | null, b: MailTime | null, toleranceMs: number): boolean {
  if (!a || !b) return false;
  return Math.min(...a.candidates) > Math.max(...b.candidates) + getUncertainty(a, b) + toleranceMs;
}
