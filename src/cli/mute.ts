import type { MuteRequest } from "../app/admin/mute.ts";
import type { Mute } from "../policy/mute.ts";
import type { MailPatterns } from "../policy/rules.ts";
import { formatPlural, toSingleLine } from "../util/text.ts";
import { DAY, formatIsoTime, formatZonedTime, MINUTE } from "../util/time.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION, withServices } from "./define.ts";
import { formatJson, printLines } from "./terminal.ts";

interface MuteFlags extends Omit<MailPatterns, "group_id"> {
  for?: string;
  until?: string;
  from?: string;
  list?: boolean;
  json?: boolean;
}

const MAX_MUTE_MS = 366 * DAY;

export function serializeMute({ id, patterns, startsAt, endsAt, heldCount }: Mute): object {
  const { group_id: group = null, sender = null, subject = null, resource = null, recipient = null } = patterns;
  return {
    id,
    from: formatIsoTime(startsAt),
    until: formatIsoTime(endsAt),
    heldCount,
    group,
    sender,
    subject,
    resource,
    recipient,
  };
}

export function formatMute({ id, patterns, startsAt, endsAt, heldCount }: Mute, now: number): string {
  const matches = Object.entries(patterns).map(([key, value]) => `${key.replace("_id", "")} ${toSingleLine(value)}`);
  const start = startsAt > now ? ` from ${formatZonedTime(startsAt)}` : "";
  return `Mute ${id}: ${matches.join(", ")},${start} until ${formatZonedTime(endsAt)}. ${formatPlural(heldCount, "mail")} held.`;
}

async function parsePeriod(flags: MuteFlags, now: number): Promise<{ startsAt: number; endsAt: number }> {
  const { DURATION, parseValue } = await import("../config/values.ts");
  const { parseLocalTime } = await import("../config/local-time.ts");
  const parseEnd = async (startsAt: number) =>
    flags.until === undefined
      ? startsAt + parseValue(DURATION, flags.for, "--for")
      : parseLocalTime(flags.until, startsAt, "--until");
  if (flags.from === undefined) return { startsAt: now, endsAt: await parseEnd(now) };
  // At 22:05, "--from 22:00 --until 02:00" means the period that has just begun, and not tomorrow's.
  const lastStart = /^[\d:. ]{1,8}(?:[ap]m)?$/i.test(flags.from)
    ? await parseLocalTime(flags.from, now - DAY, "--from")
    : now;
  const lastEnd = lastStart < now && now - lastStart < DAY / 4 ? await parseEnd(lastStart) : now;
  if (lastEnd > now) return { startsAt: now, endsAt: lastEnd };
  const startsAt = await parseLocalTime(flags.from, now, "--from");
  return { startsAt, endsAt: await parseEnd(startsAt) };
}

async function parseRequest(id: string | undefined, flags: MuteFlags, now: number): Promise<MuteRequest> {
  const { parseValue } = await import("../config/values.ts");
  const { RULE_TYPES } = await import("../config/policy-settings.ts");
  const patterns: MailPatterns = {};
  for (const key of ["sender", "subject", "resource", "recipient"] as const) {
    if (flags[key] !== undefined) patterns[key] = parseValue(RULE_TYPES[key], flags[key], `--${key}`) as string;
  }
  if (id === undefined && Object.keys(patterns).length === 0)
    throw new Error("give a group, or --sender, --subject, --resource or --recipient");
  if ((flags.for === undefined) === (flags.until === undefined))
    throw new Error("a mute needs one end: give either --for or --until");
  const { startsAt, endsAt } = await parsePeriod(flags, now);
  if (startsAt < now - MINUTE) throw new Error(`--from: ${formatZonedTime(startsAt)} is in the past`);
  if (endsAt - startsAt > MAX_MUTE_MS) throw new Error("a mute lasts a year at most");
  if (endsAt <= Math.max(now, startsAt))
    throw new Error(
      `the mute would end at ${formatZonedTime(endsAt)}, which is ${endsAt <= now ? "in the past" : "not after its start"}`,
    );
  return { id, patterns, startsAt, endsAt };
}

export const defineMute: CommandDefinition = (program) => {
  defineCommand(
    program,
    "mute [group]",
    "hold matching mail, news too, until a time; it then leaves in one digest",
    "bulkdozer mute 3f9a1c07b2de --until monday",
    "bulkdozer mute --resource db2 --from 22:00 --for 2h",
    "bulkdozer mute --list",
  )
    .option("--sender <pattern>", "the envelope sender or From address, where * stands for anything")
    .option("--subject <pattern>", "the subject")
    .option("--resource <pattern>", "the resource that has failed, or the sending host")
    .option("--recipient <pattern>", "the envelope recipient")
    .option("--for <duration>", "how long, such as 2h or 3d")
    .option("--until <time>", 'when it ends, in local time, such as monday or "2027-01-11 09:00"')
    .option("--from <time>", "when it starts (default: now)")
    .option("--list", "list the mutes that have not ended")
    .option(...JSON_OPTION)
    .action((id: string | undefined, { list, json, ...flags }: MuteFlags) =>
      withServices(async (services) => {
        if (list && (id ?? Object.keys(flags)[0])) throw new Error("--list takes no group, pattern or time");
        const mutes = list
          ? await (await import("../store/mutes.ts")).loadUnexpiredMutes(services.store, services.now())
          : [
              await (await import("../app/admin/mute.ts")).createMute(
                services,
                await parseRequest(id, flags, services.now()),
              ),
            ];
        if (mutes.length === 0 && !json) printLines("No mute is active.");
        printLines(...mutes.map((mute) => (json ? formatJson(serializeMute(mute)) : formatMute(mute, services.now()))));
      }),
    );
};
