// Adds up a bulk's mails one at a time, in memory that does not grow with their number.
import type { MailDetails } from "../policy/mail-details.ts";

export interface SummarizedMail {
  id: number;
  size: number;
  doc: string;
  groupId: string;
  receivedAt: number;
  host: string;
  exactHash: string;
  /** News, or a change of a flapping check. */
  isUrgent: boolean;
  details: MailDetails;
}

/** The mails of one group about one check. */
export interface CheckSummary {
  count: number;
  isUrgent: boolean;
  first: SummarizedMail;
  latest: SummarizedMail;
}

const BAR_COUNT = 24;
const MAX_DISTINCT_VALUES = 5000;
const MAX_FIELD_COUNT = 32;
export const MAX_SAMPLE_COUNT = 5;

/** How often each value occurred. Past `MAX_DISTINCT_VALUES`, new values are not counted. */
export class ValueCounter {
  readonly counts = new Map<string, number>();
  latest = "";
  isTruncated = false;

  add(value: string): void {
    const count = this.counts.get(value);
    if (count === undefined && this.counts.size >= MAX_DISTINCT_VALUES) this.isTruncated = true;
    else this.counts.set(value, (count ?? 0) + 1);
    this.latest = value;
  }

  listByFrequency(): [string, number][] {
    return [...this.counts].sort((a, b) => b[1] - a[1]);
  }
}

export class BulkSummary {
  count = 0;
  readonly bars: number[] = Array(BAR_COUNT).fill(0);
  readonly hosts = new ValueCounter();
  readonly copies = new ValueCounter();
  readonly senders = new ValueCounter();
  readonly fields = new Map<string, ValueCounter>();
  readonly checks = new Map<string, CheckSummary>();
  /** The first few mails that are not exact copies of each other. */
  readonly samples: SummarizedMail[] = [];
  readonly firstAt: number;
  readonly lastAt: number;

  constructor(firstAt: number, lastAt: number) {
    this.firstAt = firstAt;
    this.lastAt = lastAt;
  }

  add(mail: SummarizedMail): void {
    const { receivedAt, host, exactHash, groupId, details } = mail;
    this.count++;
    const index = Math.floor((BAR_COUNT * (receivedAt - this.firstAt)) / (this.lastAt - this.firstAt + 1));
    this.bars[index] = (this.bars[index] ?? 0) + 1;
    if (host) this.hosts.add(host);
    if (this.samples.length < MAX_SAMPLE_COUNT && !this.copies.counts.has(exactHash)) this.samples.push(mail);
    this.copies.add(exactHash);
    this.senders.add(details.from);
    for (const [label, value] of Object.entries(details.fields)) {
      if (this.fields.size < MAX_FIELD_COUNT || this.fields.has(label))
        this.fields.getOrInsertComputed(label, () => new ValueCounter()).add(value);
    }
    const key =
      this.checks.size < MAX_DISTINCT_VALUES || this.checks.has(groupId + details.checkKey)
        ? groupId + details.checkKey
        : groupId;
    const check = this.checks.getOrInsert(key, { count: 0, isUrgent: false, first: mail, latest: mail });
    Object.assign(check, { count: check.count + 1, isUrgent: check.isUrgent || mail.isUrgent, latest: mail });
  }
}
