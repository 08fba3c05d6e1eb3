// The problems of a digest, each with the current state of its resources. A recovery counts under what it ended.
import type { AlertState } from "../grouping/result.ts";
import { type CheckLog, isFailure } from "../policy/check.ts";
import { type Group, getQuietPeriod } from "../policy/group.ts";
import { DAY } from "../util/time.ts";
import type { CheckSummary, SummarizedMail } from "./summary.ts";

/** The checks of a bulk that belong to one problem. */
export interface ProblemMails {
  /** Its burst key, or else its group's id. */
  key: string;
  /** The failure's groups: one, unless several differ only in their resource. */
  groupIds: string[];
  checks: CheckSummary[];
}

export interface ResourceState {
  checkKey: string;
  /** Empty where the mail names no resource. */
  name: string;
  state: AlertState;
  lastAt: number;
}

export interface ProblemView {
  group: Group | undefined;
  groupId: string;
  /** Its resources are in several groups, so no one group id stands for it. */
  spansGroups: boolean;
  /** `silent` is a failure whose mails have stopped, with no recovery seen. `report` never named a failure. */
  status: "failing" | "silent" | "recovered" | "report";
  subject: string;
  errorLines: string[];
  count: number;
  isUrgent: boolean;
  latest: SummarizedMail;
  /** The checks that failed, and those that recovered, in this digest's mails. */
  failedCount: number;
  recoveredCount: number;
  failing: string[];
  recovered: string[];
  recoveredAt: number;
  checks: CheckSummary[];
}

export interface ProblemContext {
  checkLogs: ReadonlyMap<string, CheckLog>;
  group: Group | undefined;
  /** Its mails have stopped. */
  isSilent: boolean;
  /** Those that have this failure, whether or not they have mail in this digest. */
  resources: ResourceState[];
  /** The problem's latest failure, which may be in an earlier mail. */
  failure: { subject: string; errorLines: string[] };
}

const compareNames = (a: string, b: string): number => (padNumbers(a) < padNumbers(b) ? -1 : 1);
const padNumbers = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(12, "0"));

/** A flush records that repeats have stopped. It does not for a mute, which may end days after its last mail. */
export function isSilent(group: Group, now: number): boolean {
  return group.isReportedStopped || now - group.lastAt > getQuietPeriod(group, DAY);
}

export function findLatestMail(checks: CheckSummary[]): SummarizedMail | undefined {
  return checks.map(({ latest }) => latest).sort((a, b) => b.id - a.id)[0];
}

export function getFailureGroupId(
  { latest: { groupId, details } }: CheckSummary,
  checkLogs: ReadonlyMap<string, CheckLog>,
): string {
  return (details.state === "ok" && checkLogs.get(details.checkKey)?.failureGroupId) || groupId;
}

/** `burstKeys` has the key of each failure group that has one. */
export function groupByProblem(
  checks: CheckSummary[],
  checkLogs: ReadonlyMap<string, CheckLog>,
  burstKeys: ReadonlyMap<string, string>,
): ProblemMails[] {
  const getGroupId = (check: CheckSummary) => getFailureGroupId(check, checkLogs);
  const problems = Map.groupBy(checks, (check) => burstKeys.get(getGroupId(check)) ?? getGroupId(check));
  return Array.from(problems, ([key, own]) => ({ key, groupIds: [...new Set(own.map(getGroupId))], checks: own }));
}

/** A resource that has been silent for a day before the digest's mails is left out, since its state is not known. */
function listCurrentStates(checks: CheckSummary[], { resources, checkLogs }: ProblemContext): ResourceState[] {
  const cutoff = checks.reduce((min, { first }) => Math.min(min, first.receivedAt), Infinity) - DAY;
  const carried = checks
    .map(({ latest: { details, receivedAt } }) => ({
      checkKey: details.checkKey,
      name: details.resource,
      state: details.state,
      lastAt: receivedAt,
    }))
    .sort((a, b) => a.lastAt - b.lastAt);
  const byKey = new Map(
    [...resources.filter(({ lastAt }) => lastAt >= cutoff), ...carried].map((entry) => [entry.checkKey, entry]),
  );
  return Array.from(byKey.values(), (entry) => ({
    ...entry,
    state: checkLogs.get(entry.checkKey)?.state ?? entry.state,
  }));
}

function selectStatus(
  states: ResourceState[],
  hasFailed: boolean,
  { isSilent, checkLogs }: ProblemContext,
): ProblemView["status"] {
  if (states.every(({ state }) => state === "ok")) return hasFailed ? "recovered" : "report";
  if (!states.some(({ state }) => isFailure(state))) return hasFailed ? "silent" : "report";
  // A program that has reported a recovery would report the others too, so its silence means that they still fail.
  const reportsRecoveries = states.some(
    ({ state, checkKey }) => state === "ok" || checkLogs.get(checkKey)?.failures.length,
  );
  return isSilent && !reportsRecoveries ? "silent" : "failing";
}

export function describeProblem({ groupIds, checks }: ProblemMails, context: ProblemContext): ProblemView {
  const { checkLogs, group, failure } = context;
  const states = listCurrentStates(checks, context);
  const listNames = (matches: (state: AlertState) => boolean) =>
    [...new Set(states.filter(({ name, state }) => name && matches(state)).map(({ name }) => name))].sort(compareNames);
  const countChecks = (matches: (state: AlertState) => boolean) =>
    checks.filter(({ latest }) => matches(latest.details.state)).length;
  const isOk = (state: AlertState) => state === "ok";
  const hasFailed =
    countChecks(isFailure) > 0 ||
    checks.some(({ latest }) => !groupIds.includes(latest.groupId) && isOk(latest.details.state));
  const failing = listNames(isFailure);
  return {
    ...failure,
    group,
    groupId: groupIds[0] as string,
    spansGroups: groupIds.length > 1,
    status: selectStatus(states, hasFailed, context),
    count: checks.reduce((sum, { count }) => sum + count, 0),
    isUrgent: checks.some(({ isUrgent }) => isUrgent),
    latest: findLatestMail(checks) as SummarizedMail,
    failedCount: countChecks(isFailure),
    recoveredCount: countChecks(isOk),
    failing,
    recovered: listNames(isOk).filter((name) => !failing.includes(name)),
    recoveredAt: states.reduce(
      (max, { checkKey, lastAt }) => Math.max(max, checkLogs.get(checkKey)?.changedAt ?? lastAt),
      0,
    ),
    checks,
  };
}

const STATUS_ORDER = ["failing", "silent", "recovered", "report"];

/** News first, then what is failing now, and the youngest of those first. */
export function compareProblems(a: ProblemView, b: ProblemView): number {
  return (
    Number(b.isUrgent) - Number(a.isUrgent) ||
    STATUS_ORDER.indexOf(a.status) - STATUS_ORDER.indexOf(b.status) ||
    (b.group?.firstAt ?? 0) - (a.group?.firstAt ?? 0)
  );
}
