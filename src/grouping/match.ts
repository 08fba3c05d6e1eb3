// Finds a mail's group: a pure function of its analysis and of what was learnt from its sender.
import { DAY } from "../util/time.ts";
import type { MailAnalysis } from "./analyze.ts";
import { type Check, computeCheckKey, findFailedCheck } from "./check.ts";
import { applyResourceSpan, buildSubjectProfile, findResourceSpan } from "./learnt-resource.ts";
import { type Cluster, createModel, type SenderModel } from "./model.ts";
import type { GroupingResult } from "./result.ts";
import { selectCluster } from "./select-cluster.ts";

export interface Match {
  result: GroupingResult;
  /** The same object as the argument if nothing was learnt. */
  model: SenderModel;
}

const isFailure = ({ state }: Check): boolean => state === "critical" || state === "warning";

function createCluster(
  { initial, getFingerprint, tree }: MailAnalysis,
  clusters: readonly Cluster[],
  lastDay: number,
): Cluster {
  const { identity, failures, specificCount, messages, parameters, sketch } = getFingerprint();
  const profile = initial.resource || tree.form === "trace" ? undefined : buildSubjectProfile(tree);
  return {
    groupKey: initial.groupKey,
    identity,
    lastDay,
    hasRecurred: false,
    specificCount,
    resourceSpan: profile ? findResourceSpan(profile, clusters) : 0,
    subject: Uint32Array.from(profile?.hashes ?? []),
    failures: Uint32Array.from(failures),
    messages: Uint32Array.from(messages),
    slots: Uint32Array.from(parameters, ({ slot }) => slot),
    values: Uint32Array.from(parameters, ({ value }) => value),
    sketch: Uint32Array.from(sketch),
  };
}

function buildResult(
  { initial, check, tree, scope }: MailAnalysis,
  cluster: Cluster,
  { failedChecks }: SenderModel,
): GroupingResult {
  const result = { ...initial, groupKey: cluster.groupKey };
  const failedCheck = isFailure(check) ? undefined : findFailedCheck(check, failedChecks);
  // The pairing is a guess, so it makes the next failure a relapse but lets no digest report a recovery.
  if (failedCheck !== undefined)
    Object.assign(result, { checkKey: computeCheckKey(scope, failedCheck), state: "unknown" });
  if (!cluster.resourceSpan || initial.resource) return result;
  return { ...result, ...applyResourceSpan(buildSubjectProfile(tree), cluster.resourceSpan, scope) };
}

/** Clusters without a mail in the `remember` milliseconds before `now` are ignored and dropped. */
export function matchMail(analysis: MailAnalysis, model: SenderModel, now: number, remember: number): Match {
  const { initial, check } = analysis;
  if (analysis.similarity === 100) return { result: initial, model };
  const lastDay = Math.max(0, Math.floor(now / DAY));
  const clusters = model.clusters.filter((cluster) => (lastDay - cluster.lastDay - 1) * DAY < remember);
  const equal = clusters.find(({ groupKey }) => groupKey === initial.groupKey);
  const { cluster, hasEqualValues, learntSlots } = equal
    ? { cluster: equal, hasEqualValues: true, learntSlots: [] }
    : selectCluster(analysis, clusters, model.variableSlots);
  const hasRecurred = cluster?.hasRecurred || hasEqualValues;
  const isNewFailure = isFailure(check) && !model.failedChecks.some((failed) => failed[0] === check.id);
  const isUnchanged =
    cluster &&
    cluster.lastDay >= lastDay &&
    cluster.hasRecurred === hasRecurred &&
    learntSlots.length === 0 &&
    !isNewFailure;
  if (isUnchanged) return { result: buildResult(analysis, cluster, model), model };
  // A learnt resource stays as it was found for the group's first mail, since the notification log is keyed by it.
  const used = cluster ? { ...cluster, lastDay, hasRecurred } : createCluster(analysis, clusters, lastDay);
  const next = createModel(
    [used, ...clusters.filter((other) => other !== cluster)],
    [...learntSlots, ...model.variableSlots],
    [...(isNewFailure ? [Uint32Array.from(check.profile)] : []), ...model.failedChecks],
  );
  return { result: buildResult(analysis, used, model), model: next };
}
