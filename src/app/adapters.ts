import type { Cache } from "../cache/cache.ts";
import type { SettingProblem } from "../config/read-settings.ts";
import type { Settings } from "../config/settings.ts";
import type { Store } from "../store/sql.ts";
import type { Reporter } from "../telemetry/events.ts";
import type { Transport } from "../transport/transport.ts";

/** With an invalid `database`, `store` is the default one, and not the one that has the mail. */
export const isStoreKnown = ({ settingProblems }: Adapters): boolean =>
  !settingProblems.some(({ affects }) => affects === "store");

/** The adapters that use cases do I/O through. `replay` gives a temporary store, a stub transport and the archive's clock. */
export interface Adapters {
  settings: Settings;
  /** The settings that are invalid, and left out of `settings`. */
  settingProblems: SettingProblem[];
  store: Store;
  cache: Cache | undefined;
  transport: Transport;
  report: Reporter;
  now(): number;
}
