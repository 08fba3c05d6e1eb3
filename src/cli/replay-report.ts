// What `replay` ends with: the mails before and after, and what still gets through.
import type { ReplayedMail } from "../app/filter/replay.ts";
import { formatCount, formatPlural, toSingleLine } from "../util/text.ts";
import { formatDuration, formatLocalTime } from "../util/time.ts";
import { formatColumns, styleOutput } from "./terminal.ts";

interface Counts {
  before: number;
  after: number;
}

const MAX_LISTED_ROWS = 10;
const MAX_LISTED_DAYS = 31;

function addCount(table: Map<string, Counts>, key: string, column: keyof Counts): void {
  table.getOrInsert(key, { before: 0, after: 0 })[column]++;
}

function formatTable(title: string, heading: string, rows: [string, Counts][]): string[] {
  const cells = rows.map(([label, { before, after }]) => [
    formatCount(before).padStart(7),
    formatCount(after).padStart(7),
    toSingleLine(label, 90),
  ]);
  return rows.length > 0 ? ["", title, ...formatColumns([[" before", "  after", heading], ...cells])] : [];
}

export class ReplayReport {
  readonly #days = new Map<string, Counts>();
  readonly #senders = new Map<string, Counts>();
  readonly #groups = new Map<string, Counts>();
  readonly #subjects = new Map<string, string>();
  #mailCount = 0;
  #deliveredCount = 0;
  #digestCount = 0;
  #longestNewsDelay = 0;

  addMail({ outcome, subject, sender, receivedAt }: ReplayedMail): void {
    const isDelivered = outcome.action === "deliver";
    this.#mailCount++;
    this.#deliveredCount += Number(isDelivered);
    this.#subjects.getOrInsert(outcome.group, subject || "(no subject)");
    for (const [table, key] of [
      [this.#days, formatLocalTime(receivedAt).slice(0, 10)],
      [this.#senders, sender || "<>"],
      [this.#groups, outcome.group],
    ] as const) {
      addCount(table, key, "before");
      if (isDelivered) addCount(table, key, "after");
    }
  }

  /** `newsDelay` is the longest that any news among its mails has waited. */
  addDigest(sentAt: number, newsDelay: number): void {
    this.#digestCount++;
    this.#longestNewsDelay = Math.max(this.#longestNewsDelay, newsDelay);
    addCount(this.#days, formatLocalTime(sentAt).slice(0, 10), "after");
  }

  format(): string[] {
    const rank = (table: Map<string, Counts>, column: keyof Counts) =>
      [...table]
        .filter(([, counts]) => counts[column] > 1)
        .sort((a, b) => b[1][column] - a[1][column])
        .slice(0, MAX_LISTED_ROWS);
    const rankGroups = (column: keyof Counts) =>
      rank(this.#groups, column).map(([id, counts]): [string, Counts] => [`${id}  ${this.#subjects.get(id)}`, counts]);
    const isManyDays = this.#days.size > MAX_LISTED_DAYS;
    const days = [...this.#days]
      .sort((a, b) => (isManyDays ? b[1].before - a[1].before : 0))
      .slice(0, MAX_LISTED_DAYS)
      .sort(([a], [b]) => (a < b ? -1 : 1));
    const afterCount = this.#deliveredCount + this.#digestCount;
    const total = `${formatPlural(this.#mailCount, "mail")} in, ${formatCount(afterCount)} out`;
    return [
      `${styleOutput("bold", total)}: ${formatCount(this.#deliveredCount)} at once and ${formatPlural(this.#digestCount, "digest")}, about ${formatPlural(this.#groups.size, "problem")}.`,
      ...formatTable(
        isManyDays ? `The busiest ${MAX_LISTED_DAYS} of ${formatCount(this.#days.size)} days:` : "By day:",
        "day",
        days,
      ),
      ...formatTable("By sender, without the digests:", "sender", rank(this.#senders, "before")),
      ...formatTable("The largest storms, without the digests:", "group", rankGroups("before")),
      ...formatTable("What still gets through most:", "group", rankGroups("after")),
      "",
      this.#longestNewsDelay > 0
        ? `The longest delay of any news was ${formatDuration(this.#longestNewsDelay)}.`
        : "No news was delayed.",
    ];
  }
}
