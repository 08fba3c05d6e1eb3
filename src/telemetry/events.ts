import type { Bulk } from "../policy/bulk.ts";
import type { Verdict } from "../policy/decide.ts";
import type { ExemptReason } from "../policy/exemption.ts";

export interface Outcome {
  doc: string;
  action: "deliver" | "hold" | "defer";
  group: string;
  reason: Verdict["reason"] | ExemptReason | "retry" | "loop" | "store-failed" | "bad-settings" | "probe";
}

/** What the log and the metrics are made from. */
export type Event =
  | ({ event: "decision"; id: string | undefined; copies?: number | undefined } & Outcome)
  | { event: "sent"; bulk: Bulk }
  | { event: "send-failed"; bulk: Bulk; error: string }
  | { event: "file"; result: "processed" | "failed"; name: string; error?: string | undefined }
  | { event: "trouble"; error: string };

export type Reporter = (event: Event) => void;
