// Turns a parsed file and the environment into settings. An invalid key is reported and left out, so that mail flows.
import { distance } from "fastest-levenshtein";
import type { Rule } from "../policy/rules.ts";
import { describeError } from "../util/errors.ts";
import { RULE_TYPES, validateRule } from "./policy-settings.ts";
import { DEFAULTS, SETTING_TYPES, type Settings } from "./settings.ts";
import { parseValue, type ValueTypes } from "./values.ts";

export interface SettingProblem {
  /** Names the key, the value that was found and what is allowed. */
  message: string;
  /** What cannot be trusted as a result: nothing, the decision to hold, the store, or the way to send. */
  affects: "nothing" | "holding" | "store" | "transport";
}

/** An empty value resets these, so that the environment can undo the file. */
const OPTIONAL: Partial<Settings> = { relay: "", maildir: "", from: "", metrics: undefined };

/** Kubernetes sets such variables in every pod, for each service whose name starts with `bulkdozer`. */
const SERVICE_LINK = /_(?:SERVICE_HOST|SERVICE_PORT(?:_\w+)?|PORT(?:_\d+_\w+)?)$/;

const ESSENTIAL_KEYS = {
  relay: "transport",
  sendmail: "transport",
  maildir: "transport",
  database: "store",
  rule: "holding",
} as const;

/** A key within two edits of an essential one is taken for its misspelling, if its value has a path or a URL too. */
export function createProblem(
  key: string,
  value: unknown,
  message: string,
  fallback: SettingProblem["affects"],
): SettingProblem {
  const maxDistance = typeof value === "object" || String(value).includes("/") ? 2 : 0;
  const essential = Object.entries(ESSENTIAL_KEYS).find(([name]) => distance(name, key.toLowerCase()) <= maxDistance);
  return { message, affects: essential?.[1] ?? fallback };
}

function readTable<T>(
  types: ValueTypes<T>,
  table: object,
  formatName: (key: string) => string,
  onError: (key: string, value: unknown, message: string) => void,
): Partial<T> {
  const values: Partial<T> = {};
  for (const [writtenKey, value] of Object.entries(table)) {
    const [key, name] = [writtenKey.toLowerCase() as keyof T & string, formatName(writtenKey)];
    try {
      if (!Object.hasOwn(types, key))
        throw new Error(`${name}: unknown key, allowed are ${Object.keys(types).join(", ")}`);
      if (key in values) throw new Error(`${name}: set twice`);
      values[key] = value === "" && key in OPTIONAL ? (OPTIONAL as T)[key] : parseValue(types[key], value, name);
    } catch (error) {
      onError(key, value, describeError(error));
    }
  }
  return values;
}

/** An invalid rule might have passed mail on, so nothing is held while there is one. */
function readRules(tables: unknown, path: string, problems: SettingProblem[]): Rule[] {
  if (!Array.isArray(tables) || tables.some((table) => typeof table !== "object" || Array.isArray(table))) {
    problems.push({ message: `rule in ${path}: write each rule under [[rule]]`, affects: "holding" });
    return [];
  }
  return tables.flatMap((table, index) => {
    const [location, earlierCount] = [`rule ${index + 1} of ${path}`, problems.length];
    const onError = (key: string, value: unknown, message: string) =>
      problems.push(createProblem(key, value, message, "holding"));
    const rule = readTable(RULE_TYPES, table, (key) => `${key} in ${location}`, onError);
    const cause = problems.length === earlierCount ? validateRule(rule) : undefined;
    if (cause) onError("rule", table, `${location}: ${cause}`);
    return problems.length === earlierCount ? [rule] : [];
  });
}

export function readSettings(
  file: Record<string, unknown>,
  path: string,
  environment: NodeJS.ProcessEnv,
): { settings: Settings; problems: SettingProblem[] } {
  const problems: SettingProblem[] = [];
  const onError = (key: string, value: unknown, message: string) =>
    problems.push(createProblem(key, value, message, "nothing"));
  const ruleKey = Object.keys(file).find((key) => key.toLowerCase() === "rule") ?? "rule";
  const { [ruleKey]: ruleTables = [], rules: misnamedRules, ...table } = file;
  if (misnamedRules) onError("rules", misnamedRules, `rules in ${path}: write each rule under [[rule]]`);
  const variables = Object.keys(environment)
    .filter((name) => name.startsWith("BULKDOZER_") && name !== "BULKDOZER_CONFIG" && !SERVICE_LINK.test(name))
    .map((name) => [name.slice("BULKDOZER_".length), environment[name]]);
  const settings = {
    ...DEFAULTS,
    ...readTable(SETTING_TYPES, table, (key) => `${key} in ${path}`, onError),
    ...readTable(
      SETTING_TYPES,
      Object.fromEntries(variables),
      (key) => `BULKDOZER_${key} (${key.toLowerCase()})`,
      onError,
    ),
    rules: readRules(ruleTables, path, problems),
  };
  return { settings, problems };
}
