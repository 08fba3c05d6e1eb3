import type { AlertState, Measurement } from "../grouping/result.ts";

/** What a digest needs of one held mail without parsing it. It is deleted with the mail's bytes. */
export interface MailDetails {
  /** Empty for exempt mail, and for mail from format 1. */
  checkKey: string;
  /** The key of the same check in the cache, or empty without a cache. */
  peerCheckKey: string;
  /** Equal for mails that differ only in their resource. Empty without a resource. */
  burstKey: string;
  resource: string;
  state: AlertState;
  isNews: boolean;
  /** The From address. */
  from: string;
  errorLines: string[];
  measurements: Pick<Measurement, "label" | "value" | "text" | "isLowerWorse">[];
  fields: Record<string, string>;
}
