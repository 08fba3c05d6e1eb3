import type { GroupView } from "../app/admin/groups.ts";
import { formatCount, formatSparkline, toSingleLine } from "../util/text.ts";
import { formatIsoTime, formatLocalTime, formatTimeZone } from "../util/time.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION, withServices } from "./define.ts";
import { formatColumns, formatJson, printLines, waitForDrain } from "./terminal.ts";

const MAX_ROW_COUNT = 50;
const PAGE_SIZE = 1000;

export function serializeGroup({ group, subject, state, failingResources, trend, mutedUntil }: GroupView): object {
  return {
    group: group.id,
    recipient: group.recipient,
    subject,
    count: group.count,
    firstSeen: formatIsoTime(group.firstAt),
    lastSeen: formatIsoTime(group.lastAt),
    state,
    failing: failingResources,
    trend,
    mutedUntil: formatIsoTime(mutedUntil),
  };
}

function formatRow({ group, subject, state, failingResources, trend, mutedUntil }: GroupView, count: number): string[] {
  const failing = failingResources.length > 0 ? `  [failing: ${toSingleLine(failingResources.join(", "), 60)}]` : "";
  const times = [group.firstAt, group.lastAt].map((time) => formatLocalTime(time).slice(5, 16));
  const status = mutedUntil === null ? state : `${state}, muted`;
  return [
    group.id,
    formatCount(count),
    formatSparkline(trend),
    ...times,
    status,
    toSingleLine(group.recipient, 40),
    toSingleLine(subject, 70) + failing,
  ];
}

export const defineGroups: CommandDefinition = (program) => {
  defineCommand(program, "groups", "list the problems, the noisiest first", "bulkdozer groups --since 7d")
    .option("--since <duration>", "only those with mail in this time, ranked by that mail")
    .option(...JSON_OPTION)
    .action((options: { since?: string; json?: boolean }) =>
      withServices(async (services) => {
        const { DURATION, parseValue } = await import("../config/values.ts");
        const { describeGroups, rankGroups, TREND_DAY_COUNT } = await import("../app/admin/groups.ts");
        const now = services.now();
        const ranked = await rankGroups(
          services,
          options.since === undefined ? undefined : now - parseValue(DURATION, options.since, "--since"),
        );
        const describePage = (start: number, count: number) =>
          describeGroups(
            services,
            ranked.slice(start, start + count).map(({ group }) => group),
          );
        if (options.json) {
          for (let start = 0; start < ranked.length; start += PAGE_SIZE) {
            const views = await describePage(start, PAGE_SIZE);
            printLines(
              ...views.map((view, index) =>
                formatJson({ ...serializeGroup(view), recentCount: ranked[start + index]?.recentCount }),
              ),
            );
            await waitForDrain();
          }
          return;
        }
        if (ranked.length === 0) return printLines("No problem has been seen.");
        const header = [
          "group",
          "mails",
          `${TREND_DAY_COUNT} days`,
          "first",
          `last (${formatTimeZone(now)})`,
          "state",
          "for",
          "subject",
        ];
        const rows = (await describePage(0, MAX_ROW_COUNT)).map((view, index) =>
          formatRow(view, ranked[index]?.recentCount ?? 0),
        );
        printLines(...formatColumns([header, ...rows]));
        if (ranked.length > MAX_ROW_COUNT)
          printLines(`and ${formatCount(ranked.length - MAX_ROW_COUNT)} more: see --json`);
      }),
    );
};
