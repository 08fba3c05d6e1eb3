// The numbers in a mail's cause that say how bad the failure is.
import { computeHash32 } from "../util/hash.ts";
import { createWordSet } from "../util/text.ts";
import type { TextComponent } from "./components.ts";
import { CALENDAR_WORDS, FUNCTION_WORDS, KEYWORDS, UNITS } from "./lexicon.ts";
import type { Measurement } from "./result.ts";
import type { Token } from "./tokenize.ts";

const MAX_MEASUREMENT_COUNT = 4;
const MAX_NOUN_DISTANCE = 4;
const LIMIT_WORDS = createWordSet(`threshold limit max maximum min minimum of than above below over after every within
  attempt schwellwert seuil umbral порог`);
const RESERVE_WORDS =
  createWordSet(`free left remaining available avail idle battery charge expire expires frei verfügbar
  libre libres restant restants disponible disponibles livre свободно осталось 剩余 空き`);
const UNCOUNTED_WORDS = FUNCTION_WORDS.union(UNITS).union(CALENDAR_WORDS);
/** Each unit's names, and its value in percent, bytes or milliseconds. */
const UNIT_TABLE: [string, Measurement["kind"], number][] = [
  ["% percent", "percentage", 1],
  ["b byte bytes", "size", 1],
  ["k kb kib", "size", 2 ** 10],
  ["mb mib", "size", 2 ** 20],
  ["g gb gib", "size", 2 ** 30],
  ["t tb tib", "size", 2 ** 40],
  ["ms msec msecs millis millisecond milliseconds", "duration", 1],
  ["s sec secs second seconds", "duration", 1e3],
  ["min mins minute minutes minuten minuto minutos minuti", "duration", 6e4],
  ["h hr hrs hour hours", "duration", 36e5],
  ["d day days", "duration", 864e5],
];
const UNITS_BY_NAME = new Map(
  UNIT_TABLE.flatMap(([names, kind, value]) => names.split(" ").map((name) => [name, { kind, value }] as const)),
);

/** The noun that a number counts: `8 unreadable sectors`, `1 error`. */
function findCountedNoun(following: readonly Token[]): string | undefined {
  const end = following.findIndex(
    ({ type, gap, word }) => type !== "word" || /[,;:.[\]]/.test(gap) || UNCOUNTED_WORDS.has(word),
  );
  const phrase = end < 0 ? following : following.slice(0, end);
  return phrase.find(({ word }, index) => /..[^su]s$/.test(word) || (index === 0 && ["failed", "error"].includes(word)))
    ?.word;
}

function parseMeasurement(tokens: readonly Token[], index: number): Omit<Measurement, "key"> | undefined {
  const token = tokens[index] as Token;
  const { gap, previous, next } = token;
  // A comma splits `1,024` and `94,5` into two tokens, and the second one carries the unit.
  const isContinued = gap === "," && previous.type === "number" && /^\d+$/.test(previous.raw);
  const raw = isContinued ? previous.raw + (/^\d{3}(?!\d)/.test(token.raw) ? "" : ".") + token.raw : token.raw;
  const match = /^(?!0\d)(\d+(?:\.\d+)?)([%a-z]*)$/i.exec(raw);
  const isLimit = /[<>]/.test(gap) || (LIMIT_WORDS.has(previous.word) && previous.previous.word !== "usage");
  if (!match || isLimit || gap.includes("#") || (gap === ":" && previous.type !== "word")) return undefined;
  const [, digits, suffix] = match;
  const following = tokens.slice(index + 1, index + 1 + MAX_NOUN_DISTANCE);
  const unitText = suffix || (next.gap ? "" : next.raw);
  const unit = UNITS_BY_NAME.get(unitText.toLowerCase());
  const noun = unit || suffix || next.gap ? undefined : findCountedNoun(following);
  if (!unit && !noun) return undefined;
  const neighbors = [...following, ...tokens.slice(Math.max(0, index - 5), index).reverse()];
  const isUsage =
    ["full", "used"].includes((suffix ? next : next.next).word) || ["usage", "use", "used"].includes(previous.word);
  const reserve = isUsage ? undefined : neighbors.find(({ word }) => RESERVE_WORDS.has(word));
  const subject = tokens
    .slice(0, index)
    .findLast(({ type, word }) => type === "word" && word !== "resource" && !UNITS.has(word) && !KEYWORDS.has(word));
  return {
    label: noun ?? reserve?.word ?? subject?.word ?? (isUsage ? "used" : unit?.kind) ?? "",
    kind: unit?.kind ?? "count",
    value: Number(digits) * (unit?.value ?? 1),
    text: suffix ? raw : `${raw} ${noun ?? unitText}`,
    isLowerWorse: reserve !== undefined,
  };
}

export function extractMeasurements(components: TextComponent[]): Measurement[] {
  const measurements = new Map<string, Measurement>();
  for (const { text } of components) {
    text.tokens.forEach(({ type, role }, index) => {
      if (type !== "number" || role !== "context" || measurements.size >= MAX_MEASUREMENT_COUNT) return;
      const measurement = parseMeasurement(text.tokens, index);
      if (!measurement) return;
      const key = computeHash32(`${measurement.kind} ${measurement.label.replace(/s$/, "")}`).toString(36);
      measurements.getOrInsert(key, { key, ...measurement });
    });
  }
  return [...measurements.values()];
}
