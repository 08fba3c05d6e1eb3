// The settings that a rule can change, and the keys of a rule.
import { DEFAULT_SIMILARITY, type Policy, type Rule } from "../policy/rules.ts";
import { DAY } from "../util/time.ts";
import {
  BOOLEAN,
  createIntegerType,
  createStringType,
  DURATION,
  SIZE,
  type ValueType,
  type ValueTypes,
} from "./values.ts";

const TIME_OF_DAY: ValueType<number | "off"> = {
  allowed: 'a local time in quotes, such as "08:00", or "off"',
  read(value) {
    const text = String(value).trim().toLowerCase();
    if (text === "off") return text;
    const [, hours, minutes = "0", meridiem] = /^(\d\d?)(?:[:.]([0-5]\d)(?::00)?)? ?([ap]m)?$/.exec(text) ?? [];
    if (!hours || Number(hours) > (meridiem ? 12 : 23)) return undefined;
    return (meridiem ? (Number(hours) % 12) + (meridiem === "pm" ? 12 : 0) : Number(hours)) * 60 + Number(minutes);
  },
};

export const POLICY_TYPES: ValueTypes<Policy> = {
  similarity: createIntegerType(0, 100),
  quiet: DURATION,
  max_size: SIZE,
  max_wait: DURATION,
  digest_interval: {
    allowed: `${DURATION.allowed}, or 0`,
    read: (value) => (String(value).trim() === "0" ? 0 : DURATION.read(value)),
  },
  summary_at: TIME_OF_DAY,
  remember: DURATION,
  ceiling: createIntegerType(2, 1e9),
};

/** The other defaults are SCHEDULE_DEFAULTS in policy/due-time.ts. */
export const POLICY_DEFAULTS: Policy = {
  similarity: DEFAULT_SIMILARITY,
  max_size: 8e6,
  remember: 30 * DAY,
  ceiling: 30,
};

const TEXT_PATTERN = createStringType("a string, in which * stands for anything");

export const ADDRESS_PATTERN = createStringType(
  "one address, in which * stands for anything (write a rule for each)",
  (value) => value && !/[,;\s]/.test(value.replace(/"[^"]*"/, "")),
);

export const ADDRESS = createStringType("a bare address such as ops@example.com", (value) =>
  /^[^\s<>@,;"*]+@[^\s<>@,;"*]+$/.test(value),
);

const PATTERN_TYPES = {
  sender: ADDRESS_PATTERN,
  recipient: ADDRESS_PATTERN,
  subject: TEXT_PATTERN,
  resource: TEXT_PATTERN,
  text: TEXT_PATTERN,
  group_id: createStringType("a group id of 12 hexadecimal digits, in quotes", (value) => /^[\da-f]{12}$/i.test(value)),
};

export const RULE_TYPES: ValueTypes<Rule> = {
  ...PATTERN_TYPES,
  pass: BOOLEAN,
  group: createStringType("a name"),
  split: {
    allowed: '"host", or a regular expression',
    read(value) {
      if (typeof value !== "string" || !value) return undefined;
      try {
        return value.trim().toLowerCase() === "host" ? "host" : new RegExp(value, "im");
      } catch {
        return undefined;
      }
    },
  },
  digest_to: ADDRESS,
  ...POLICY_TYPES,
};

/** Why a rule with valid values is still invalid, if it is. */
export function validateRule(rule: Rule): string | undefined {
  const { patterns, effects } = Object.groupBy(Object.keys(rule), (key) =>
    key in PATTERN_TYPES ? "patterns" : "effects",
  );
  if (!patterns) return `needs a pattern: ${Object.keys(PATTERN_TYPES).join(", ")}`;
  if (!effects) return "needs pass, group, split, digest_to or a setting to change";
  const isCircular = rule.similarity !== undefined && (rule.resource ?? rule.group_id);
  return isCircular ? "similarity cannot depend on resource or group_id, which it helps to determine" : undefined;
}
