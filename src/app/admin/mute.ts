import { getMuteKeyPrefix, type Mute } from "../../policy/mute.ts";
import type { MailPatterns } from "../../policy/rules.ts";
import { loadUnsentBulks, saveBulks } from "../../store/bulks.ts";
import { loadCounters, saveCounters } from "../../store/counters.ts";
import { loadGroups } from "../../store/groups.ts";
import { loadUnexpiredMutes, saveMutes } from "../../store/mutes.ts";
import type { Reader } from "../../store/sql.ts";
import type { Adapters } from "../adapters.ts";
import { resolveGroupIds } from "../resolve-id.ts";

export interface MuteRequest {
  /** Any id that names one group. */
  id: string | undefined;
  patterns: MailPatterns;
  startsAt: number;
  endsAt: number;
}

async function resolveMutableGroup(sql: Reader, id: string): Promise<string> {
  const groupIds = await resolveGroupIds(sql, id);
  const groups = (await loadGroups(sql, groupIds)).filter(({ key }) => key);
  const [group] = groups;
  if (!group)
    throw new Error(
      `${id} is mail that is never held, or from before the upgrade to format 2: mute it by --subject or --sender`,
    );
  if (groups.length > 1)
    throw new Error(`${id} has mail of several groups: name one of ${groupIds.slice(0, 10).join(", ")}`);
  return group.id;
}

export function createMute({ store, now }: Adapters, { id, patterns, startsAt, endsAt }: MuteRequest): Promise<Mute> {
  return store.write(async (sql) => {
    const groupPattern = id === undefined ? {} : { group_id: await resolveMutableGroup(sql, id) };
    const counters = await loadCounters(sql);
    const mute = {
      id: counters.nextId++,
      patterns: { ...groupPattern, ...patterns },
      startsAt: Math.max(startsAt, now()),
      endsAt,
      heldCount: 0,
    };
    saveMutes(sql, [mute]);
    saveCounters(sql, counters);
    return mute;
  });
}

/** Ends the mute with this id, or the mutes of the group that it names. Their mail leaves at the next flush. */
export function endMutes({ store, now }: Adapters, id: string): Promise<Mute[]> {
  return store.write(async (sql) => {
    const endsAt = now();
    const unexpired = await loadUnexpiredMutes(sql, endsAt);
    const numbered = unexpired.filter((mute) => String(mute.id) === id.trim());
    const groupIds =
      numbered.length > 0 || /^\d{1,11}$/.test(id) ? [] : await resolveGroupIds(sql, id).catch((): string[] => []);
    const mutes = [...numbered, ...unexpired.filter(({ patterns }) => groupIds.includes(patterns.group_id ?? ""))];
    if (mutes.length === 0) throw new Error(`no active mute has the id or the group ${id}: see bulkdozer mute --list`);
    const bulks = (await loadUnsentBulks(sql)).filter(({ openFor }) =>
      mutes.some((mute) => openFor?.startsWith(getMuteKeyPrefix(mute.id))),
    );
    saveBulks(
      sql,
      bulks.map((bulk) => ({ ...bulk, dueAt: endsAt })),
    );
    saveMutes(
      sql,
      mutes.map((mute) => ({ ...mute, endsAt })),
    );
    return mutes;
  });
}
