import type { Policy, Rule } from "../policy/rules.ts";
import { DAY } from "../util/time.ts";
import { POLICY_DEFAULTS, POLICY_TYPES } from "./policy-settings.ts";
import type { Endpoint, Network, ValueTypes } from "./values.ts";
import {
  createEndpointType,
  createEnumType,
  createListType,
  createStringType,
  DURATION,
  NETWORK,
  SIZE,
} from "./values.ts";

/** Times are in milliseconds and sizes in bytes. An empty string means the machine's default, or none. */
export interface Settings extends Policy {
  database: string;
  memcached: Endpoint[];
  sendmail: string;
  relay: string;
  maildir: string;
  from: string;
  max_held: number;
  keep: number;
  keep_index: number;
  networks: Network[];
  metrics: Endpoint | undefined;
  log: "auto" | "stderr" | "off";
  rules: Rule[];
}

export const SETTING_TYPES: ValueTypes<Omit<Settings, "rules">> = {
  database: createStringType("a path (no shell expands ~ here) or a postgres:// URL", (value) =>
    value.includes("://") ? /^postgres(ql)?:\/\//i.test(value) : value && !value.startsWith("~"),
  ),
  memcached: createListType(createEndpointType(11211)),
  sendmail: createStringType("a path"),
  relay: createStringType(
    "an smtp:// or smtps:// URL",
    (value) => /^smtps?:\/\//i.test(value) && URL.parse(value)?.hostname,
  ),
  maildir: createStringType("a path that starts with / or ~/", (value) => /^~?\//.test(value)),
  from: createStringType("a bare address such as postmaster@example.com", (value) =>
    /^[^\s<>@,"]+@[^\s<>@,"]+$/.test(value),
  ),
  ...POLICY_TYPES,
  max_held: SIZE,
  keep: DURATION,
  keep_index: DURATION,
  networks: createListType(NETWORK),
  metrics: createEndpointType(9464),
  log: createEnumType("auto", "stderr", "off"),
};

export const DEFAULTS: Settings = {
  database: "",
  memcached: [],
  sendmail: "/usr/sbin/sendmail",
  relay: "",
  maildir: "",
  from: "",
  ...POLICY_DEFAULTS,
  max_held: 1e9,
  keep: 7 * DAY,
  keep_index: 90 * DAY,
  networks: [],
  metrics: undefined,
  log: "auto",
  rules: [],
};
