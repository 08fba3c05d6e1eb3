// The rows of a digest about one problem: its rate, hosts, measurements and what varied.
import { formatCount, formatPlural, toSingleLine } from "../util/text.ts";
import { DAY, formatDuration, HOUR, MINUTE } from "../util/time.ts";
import type { BulkSummary, CheckSummary, ValueCounter } from "./summary.ts";

export type Row = [label: string, text: string];

const MAX_LISTED_VALUES = 3;
const MAX_LISTED_HOSTS = 200;
const MAX_LISTED_FIELDS = 8;
/** Fewer mails have no meaningful rate or trend. */
export const MIN_RATE_COUNT = 10;
const RATE_UNITS = [
  [MINUTE, "a minute"],
  [HOUR, "an hour"],
  [DAY, "a day"],
] as const;
const UNIT_FACTORS: Record<string, [dimension: string, factor: number]> = {
  ms: ["time", 1],
  s: ["time", 1e3],
  min: ["time", 6e4],
  h: ["time", 36e5],
  b: ["size", 1],
  kb: ["size", 1e3],
  mb: ["size", 1e6],
  gb: ["size", 1e9],
  tb: ["size", 1e12],
};

function formatCounts(values: [string, number][], maxCount: number): string {
  const listed = values
    .slice(0, maxCount)
    .map(([value, count]) => `${toSingleLine(value, 80)} (${formatCount(count)})`);
  return listed.join(", ") + (values.length > maxCount ? ` and ${formatCount(values.length - maxCount)} more` : "");
}

function describeTrend(bars: number[]): string {
  const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);
  const [early, late] = [sum(bars.slice(0, bars.length / 2)), sum(bars.slice(bars.length / 2))];
  // Within two standard deviations, or a quarter, the halves differ by chance.
  if (Math.abs(late - early) <= Math.max(2 * Math.sqrt(early + late), early / 4)) return "";
  return `, ${late > early ? "rising" : "falling"}: ${formatCount(early)} in the first half, ${formatCount(late)} in the second`;
}

export function describeRate({ count, firstAt, lastAt, bars }: BulkSummary): Row[] {
  const span = lastAt - firstAt;
  if (count < MIN_RATE_COUNT || span < MINUTE) return [];
  const [unit, name] = RATE_UNITS.find(([length]) => ((count - 1) * length) / span >= 0.95) ?? [];
  if (!unit) return [];
  return [["Mail rate", `${formatCount(Math.round(((count - 1) * unit) / span))} ${name}${describeTrend(bars)}`]];
}

export function formatSpan({ firstAt, lastAt }: BulkSummary): string {
  return lastAt - firstAt < 1000 ? "" : ` in ${formatDuration(lastAt - firstAt)}`;
}

/** `web1` and `web1.example.com` are one machine, unless two domains have a `web1`. */
export function describeHosts(hosts: ValueCounter): Row[] {
  const counts = new Map<string, number>();
  const qualified = Map.groupBy(
    hosts.counts.keys().filter((host) => host.includes(".")),
    (host) => host.split(".")[0],
  );
  for (const [host, count] of hosts.listByFrequency()) {
    const [only, other] = qualified.get(host) ?? [];
    const name = only && !other ? only : host;
    counts.set(name, (counts.get(name) ?? 0) + count);
  }
  return counts.size > 0
    ? [[`From ${formatPlural(counts.size, "host")}`, formatCounts([...counts], MAX_LISTED_HOSTS)]]
    : [];
}

/** How each measurement has moved between a check's first and latest mail. */
export function describeMeasurements(checks: CheckSummary[]): Row[] {
  const rows = checks.flatMap(({ first, latest }) =>
    latest.details.measurements.flatMap(({ label, value, text, isLowerWorse }, index): Row[] => {
      const before = first.details.measurements[index];
      if (before?.label !== label || before.value === value) return [];
      const name = [checks.length > 1 && latest.details.resource, label].filter(Boolean).join(": ");
      return [
        [
          toSingleLine(name || "Value", 40),
          toSingleLine(`${before.text} → ${text}, ${value < before.value === isLowerWorse ? "worse" : "better"}`, 100),
        ],
      ];
    }),
  );
  return rows.slice(0, MAX_LISTED_VALUES);
}

/** The least and the greatest value as written, if all are numbers of one dimension. */
function findRange(values: string[]): [string, string] | undefined {
  const parsed = values.map((text) => {
    const [, number, unit = ""] = /^(-?\d+(?:\.\d+)?) ?([a-z%]{0,3})$/i.exec(text) ?? [];
    const [dimension, factor] = Object.hasOwn(UNIT_FACTORS, unit.toLowerCase())
      ? (UNIT_FACTORS[unit.toLowerCase()] as [string, number])
      : [unit, 1];
    return { text, dimension, value: Number(number) * factor };
  });
  if (parsed.some(({ value, dimension }) => Number.isNaN(value) || dimension !== parsed[0]?.dimension))
    return undefined;
  parsed.sort((a, b) => a.value - b.value);
  return [parsed[0]?.text ?? "", parsed.at(-1)?.text ?? ""];
}

function describeField(field: ValueCounter): string {
  const values = field.listByFrequency();
  if (values.length <= MAX_LISTED_VALUES) return formatCounts(values, MAX_LISTED_VALUES);
  const latest = `latest ${toSingleLine(field.latest, 80)}`;
  const range = field.isTruncated ? undefined : findRange([...field.counts.keys()]);
  if (range) return `${range.join(" to ")}, ${latest}`;
  return values[0]?.[1] === 1 ? `different each time, ${latest}` : formatCounts(values, MAX_LISTED_VALUES);
}

export function describeVariation({ fields, copies, count }: BulkSummary): Row[] {
  const labels = new Map<string, string>();
  for (const [label, field] of fields)
    if (field.counts.size > 1) labels.getOrInsert(describeField(field), toSingleLine(label));
  const rows = Array.from(labels, ([text, label]): Row => [label, text]).slice(0, MAX_LISTED_FIELDS);
  const copyCount = copies.isTruncated ? 0 : count - copies.counts.size;
  return copyCount > 0 ? [...rows, ["Exact copies", `${formatCount(copyCount)} of ${formatCount(count)}`]] : rows;
}
