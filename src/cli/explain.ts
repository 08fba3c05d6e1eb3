import type { ExplainedMail, Explanation } from "../app/admin/explain.ts";
import type { RuleSuggestion } from "../app/admin/suggest-rule.ts";
import { type ComponentDescription, describeTree, isCause } from "../grouping/compare.ts";
import { toSingleLine } from "../util/text.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION } from "./define.ts";
import { formatJson, printLines, styleOutput } from "./terminal.ts";

const MAX_SECTION_LINE_COUNT = 25;

function serializeMail({ grouped, exemption }: ExplainedMail) {
  const components = grouped ? describeTree(grouped.analysis) : [];
  const causes = components.filter((component) => isCause(component) && component.normalized);
  const masked = components.filter(isCause).flatMap(({ tokens }) => tokens.filter(({ role }) => role === "context"));
  return {
    cause: [...new Set(causes.map(({ normalized }) => normalized))],
    masked: [...new Set(masked.map(({ text }) => text))],
    exempt: exemption ?? null,
    resource: grouped?.analysis.initial.resource || null,
    resourceRule: grouped?.analysis.tree.resource.rule || null,
    state: grouped?.analysis.initial.state ?? null,
    components: components.map(({ role, rule, line, normalized, tokens }) => ({
      role,
      rule,
      line,
      normalized,
      tokens,
    })),
  };
}

/** TOML's basic strings accept JSON's escapes. */
function formatRules(suggestions: RuleSuggestion[]): string[] {
  const formatValue = (value: string) => JSON.stringify(toSingleLine(value));
  return suggestions.flatMap((rule) => [
    "[[rule]]",
    ...Object.entries(rule).map(([key, value]) => `${key} = ${formatValue(value)}`),
  ]);
}

function serializeExplanation({ isSame, reason, similarity, a, b, suggestions }: Explanation) {
  return {
    same: isSame,
    reason,
    similarity,
    a: serializeMail(a),
    b: serializeMail(b),
    rule: formatRules(suggestions).join("\n") || null,
  };
}

function formatSection(title: string, items: string[]): string[] {
  if (items.length === 0) return [];
  const shown = items.slice(0, MAX_SECTION_LINE_COUNT).map((item) => `  ${toSingleLine(item, 200)}`);
  const omitted = items.length > shown.length ? [`  and ${items.length - shown.length} more`] : [];
  return [styleOutput("bold", title), ...shown, ...omitted, ""];
}

function listCauses({ components, resource, resourceRule }: ReturnType<typeof serializeMail>): Set<string> {
  const causes = components.filter((component) => isCause(component) && component.normalized);
  const lines = causes.map(({ role, rule, normalized }) => `[${role}: ${rule}] ${normalized}`);
  return new Set(resource ? [`[resource: ${resourceRule}] ${resource}`, ...lines] : lines);
}

function listTokenRules(components: ComponentDescription[]): string[] {
  const tokens = components.filter(isCause).flatMap((component) => component.tokens);
  const byRule = Map.groupBy(tokens, ({ role, rule }) => `[${role}: ${rule}]`);
  return Array.from(byRule, ([rule, matched]) => `${rule} ${[...new Set(matched.map(({ text }) => text))].join(" ")}`);
}

function formatExplanation(explanation: Explanation): string[] {
  const { same, reason, a, b, rule } = serializeExplanation(explanation);
  const [causesA, causesB] = [listCauses(a), listCauses(b)];
  return [
    ...formatSection("Cause, in both", [...causesA.intersection(causesB)]),
    ...formatSection("Cause, only in A", [...causesA.difference(causesB)]),
    ...formatSection("Cause, only in B", [...causesB.difference(causesA)]),
    ...formatSection("Masked in A", a.masked),
    ...formatSection("Masked in B", b.masked),
    ...formatSection("Token rules", listTokenRules([...a.components, ...b.components])),
    ...(rule
      ? [styleOutput("bold", `To ${same ? "split" : "merge"} them, add to the settings file`), ...rule.split("\n"), ""]
      : []),
    `${same ? styleOutput("green", "The same problem") : styleOutput("red", "Different problems")}: ${toSingleLine(reason)}.`,
  ];
}

export const defineExplain: CommandDefinition = (program) => {
  defineCommand(
    program,
    "explain <a> <b>",
    "say why two mails are or are not the same problem",
    "bulkdozer explain one.eml two.eml",
    "bulkdozer explain --store alerts.mbox:1 alerts.mbox:17",
  )
    .option("--store", "use what the store has learnt, without changing it")
    .option(...JSON_OPTION)
    .action(async (a: string, b: string, options: { json?: boolean; store?: boolean }) => {
      const settings = (await import("../config/load.ts")).loadSettings();
      const { explainMails } = await import("../app/admin/explain.ts");
      const explanation = await explainMails(settings, a, b, options.store === true);
      printLines(...(options.json ? [formatJson(serializeExplanation(explanation))] : formatExplanation(explanation)));
    });
};
