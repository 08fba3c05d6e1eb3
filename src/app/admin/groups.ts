// The history of problems, for `groups` and `show`.
import type { AlertState } from "../../grouping/result.ts";
import { isFailure } from "../../policy/check.ts";
import type { Group } from "../../policy/group.ts";
import { countMailsSince, shiftHistogram } from "../../policy/histogram.ts";
import { findActiveMute } from "../../policy/mute.ts";
import { GROUP_PREFIX_LENGTH } from "../../policy/rules.ts";
import { loadGroupResources, loadGroupSubjects, loadGroupsSince } from "../../store/groups.ts";
import { loadGroupSenders } from "../../store/mails.ts";
import { loadUnexpiredMutes } from "../../store/mutes.ts";
import type { Adapters } from "../adapters.ts";
import { loadCurrentChecks } from "../delivery/check-states.ts";

export interface GroupView {
  group: Group;
  subject: string;
  /** The worst of the current states of its checks. */
  state: AlertState;
  failingResources: string[];
  /** Mails on each of the last `TREND_DAY_COUNT` days in UTC, today last. */
  trend: number[];
  mutedUntil: number | null;
}

export interface RankedGroup {
  group: Group;
  /** Its mails since the given time. */
  recentCount: number;
}

export const TREND_DAY_COUNT = 14;
const STATES_BY_SEVERITY: AlertState[] = ["critical", "warning", "unknown", "ok"];

/** The noisiest first. */
export async function rankGroups({ store }: Adapters, since: number | undefined): Promise<RankedGroup[]> {
  const ranked = (await loadGroupsSince(store, since ?? 0)).map((group) => ({
    group,
    recentCount:
      group.firstAt >= (since ?? 0)
        ? group.count
        : Math.max(1, countMailsSince(group.histogram, group.lastAt, since ?? 0)),
  }));
  return ranked.sort((a, b) => b.recentCount - a.recentCount || b.group.lastAt - a.group.lastAt);
}

export async function describeGroups(adapters: Adapters, groups: Group[]): Promise<GroupView[]> {
  const [store, now, ids] = [adapters.store, adapters.now(), groups.map(({ id }) => id)];
  const [subjects, resources, mutes] = await Promise.all([
    loadGroupSubjects(store, ids),
    loadGroupResources(store, ids),
    loadUnexpiredMutes(store, now),
  ]);
  const checks = await loadCurrentChecks(adapters, resources);
  const senders = mutes.length > 0 ? await loadGroupSenders(store, ids) : undefined;
  const resourcesByGroup = Map.groupBy(resources, ({ groupId }) => groupId);
  return groups.map((group) => {
    const { id, recipient, histogram, lastAt } = group;
    const current = (resourcesByGroup.get(id) ?? []).map((row) => ({
      ...row,
      state: checks.get(row.checkKey)?.state ?? row.state,
    }));
    const subject = subjects.get(id) ?? "";
    const latestName = current.reduce((latest, row) => (row.lastAt >= latest.lastAt ? row : latest), {
      name: "",
      lastAt: 0,
    }).name;
    const mail = senders?.get(id);
    const input = {
      senders: mail?.senders ?? [],
      recipient,
      subject,
      matchedTexts: [],
      resources: [latestName, mail?.host ?? ""].filter(Boolean),
      groupPrefixes: [id.slice(0, GROUP_PREFIX_LENGTH)],
    };
    const { days } = shiftHistogram(histogram, lastAt, now);
    return {
      group,
      subject,
      state: STATES_BY_SEVERITY.find((state) => current.some((row) => row.state === state)) ?? "unknown",
      failingResources: [
        ...new Set(current.filter(({ name, state }) => name && isFailure(state)).map(({ name }) => name)),
      ].sort(),
      trend: Array.from({ length: TREND_DAY_COUNT }, (_, index) => days[TREND_DAY_COUNT - 1 - index] ?? 0),
      mutedUntil: findActiveMute(mutes, input, now)?.endsAt ?? null,
    };
  });
}
