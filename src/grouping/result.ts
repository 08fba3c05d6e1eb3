// The result of grouping one mail. The policy and the digest read nothing else of this directory.

/** `unknown` is for a mail that names neither a failure nor a recovery, such as a routine report. */
export type AlertState = "ok" | "unknown" | "warning" | "critical";

/** A number that says how bad a failure is: 94%, 900 MB free, 624 sectors. */
export interface Measurement {
  /** Identifies the quantity among the mails of one group and resource. A short hash, since memcached may hold it. */
  key: string;
  /** A short name for a digest: `sectors`, `% full`. */
  label: string;
  kind: "percentage" | "count" | "size" | "duration";
  /** In percent, items, bytes or milliseconds. */
  value: number;
  /** As the mail wrote it, with the unit. */
  text: string;
  /** True for free space, battery charge or time left. */
  isLowerWorse: boolean;
}

/** Keys are 32 hexadecimal digits, and include the algorithm's version. The policy scopes them to the recipient. */
export interface GroupingResult {
  /** Equal for mails about one problem. A failure and its recovery have different group keys. */
  groupKey: string;
  /** Equal for mails that differ at most in their resource. */
  burstKey: string;
  /** Equal for all states of one check on one resource, however the program words them. */
  checkKey: string;
  /** The display name of what has failed, or empty. Names that differ only in letter case are one resource. */
  resource: string;
  state: AlertState;
  measurements: Measurement[];
  /** The sending program, without its host: `root@example.com`. It always contains an `@`. */
  sender: string;
  /** The machine that ran the sending program, under one canonical name, or empty. */
  host: string;
  /** Up to three lines, as written, that best say what failed. */
  errorLines: string[];
  /** Masked values and context fields by label, for the digest's list of what varied. */
  details: Record<string, string>;
}
