import type { Status } from "../app/admin/status.ts";
import { HEALTH_LEVELS } from "../policy/health.ts";
import { formatCount, formatPlural, formatSize, toSingleLine } from "../util/text.ts";
import { formatDuration, formatIsoTime, formatTime } from "../util/time.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION, withServices } from "./define.ts";
import { formatMute, serializeMute } from "./mute.ts";
import { formatColumns, formatJson, printLines, styleOutput } from "./terminal.ts";

const COLORS = { ok: "green", warning: "yellow", critical: "red" } as const;
const MAX_ROW_COUNT = 50;

function formatStatus(
  { health, problems, bulks, mutes, heldCount, counters, savedCount }: Status,
  now: number,
): string[] {
  const rows = bulks
    .slice(0, MAX_ROW_COUNT)
    .map(({ id, group, recipient, count, firstAt, dueAt, attempts, metadata }) => [
      String(id),
      group,
      toSingleLine(recipient),
      formatCount(count),
      formatTime(firstAt),
      `${dueAt > now ? `in ${formatDuration(dueAt - now)}` : "now"}${attempts > 0 ? `, failed ${formatPlural(attempts, "time")}` : ""}`,
      toSingleLine(metadata.ruleInput.subject, 60),
    ]);
  const held = `${formatPlural(heldCount, "mail")} held in ${formatPlural(bulks.length, "bulk")} (${formatSize(counters.heldBytes)})`;
  return [
    `${styleOutput(COLORS[health], health.toUpperCase())}: ${[...problems.map((problem) => toSingleLine(problem)), held].join("; ")}`,
    `Last flush: ${counters.flushedAt === null ? "never" : `${formatTime(counters.flushedAt)} UTC`}`,
    `So far: ${formatPlural(counters.mailsIn, "mail")} in, ${formatCount(counters.mailsOut)} out, ${formatCount(savedCount)} saved`,
    ...mutes.map((mute) => formatMute(mute, now)),
    ...(rows.length > 0
      ? ["", ...formatColumns([["bulk", "group", "for", "mails", "since (UTC)", "due", "subject"], ...rows])]
      : []),
    ...(bulks.length > MAX_ROW_COUNT ? [`and ${formatCount(bulks.length - MAX_ROW_COUNT)} more: see --json`] : []),
  ];
}

function serializeStatus({ health, problems, bulks, mutes, heldCount, counters, savedCount }: Status): object {
  return {
    health,
    problems,
    held: heldCount,
    heldBytes: counters.heldBytes,
    failed: bulks.filter(({ error }) => error !== null).length,
    lastFlush: formatIsoTime(counters.flushedAt),
    mailsIn: counters.mailsIn,
    mailsOut: counters.mailsOut,
    saved: savedCount,
    mutes: mutes.map(serializeMute),
    bulks: bulks.map(({ id, group, recipient, count, firstAt, dueAt, attempts, error, metadata }) => {
      return {
        bulk: id,
        group,
        recipient,
        count,
        since: formatIsoTime(firstAt),
        due: formatIsoTime(dueAt),
        attempts,
        error,
        subject: metadata.ruleInput.subject,
      };
    }),
  };
}

export const defineStatus: CommandDefinition = (program) => {
  defineCommand(
    program,
    "status",
    "show what is held; exits 0 (ok), 1 (warning), 2 (critical) or 3 (unknown)",
    "bulkdozer status",
  )
    .option(...JSON_OPTION)
    .action((options: { json?: boolean }) =>
      withServices(
        async (services) => {
          const { getStatus } = await import("../app/admin/status.ts");
          const status = await getStatus(services);
          process.exitCode = HEALTH_LEVELS.indexOf(status.health);
          printLines(...(options.json ? [formatJson(serializeStatus(status))] : formatStatus(status, services.now())));
        },
        { lenient: true },
      ),
    );
};
