// Reads from the store what a digest says about each of its problems.
import {
  compareProblems,
  describeProblem,
  findLatestMail,
  getFailureGroupId,
  groupByProblem,
  isSilent,
  type ProblemMails,
  type ProblemView,
} from "../../digest/problems.ts";
import { BulkSummary } from "../../digest/summary.ts";
import type { Bulk } from "../../policy/bulk.ts";
import { isFailure } from "../../policy/check.ts";
import { decodeDetails } from "../../store/codecs.ts";
import { loadDocs } from "../../store/docs.ts";
import { loadBurstResources, loadGroupResources, loadGroups } from "../../store/groups.ts";
import { iterateBulkMails, loadLatestGroupMails } from "../../store/mails.ts";
import type { Reader } from "../../store/sql.ts";
import { DAY } from "../../util/time.ts";
import type { Adapters } from "../adapters.ts";
import { loadCurrentChecks } from "./check-states.ts";

export async function summarizeBulk(store: Reader, bulk: Bulk): Promise<BulkSummary> {
  const summary = new BulkSummary(bulk.firstAt, bulk.lastAt);
  for await (const page of iterateBulkMails(store, bulk.id)) {
    for (const { id, size, doc, host, ...row } of page) {
      const details = decodeDetails(row.details);
      const isUrgent = details.isNews || row.reason === "flapping";
      summary.add({
        id,
        size,
        doc,
        host,
        details,
        isUrgent,
        groupId: row.group_id,
        receivedAt: row.received_at,
        exactHash: row.exact,
      });
    }
  }
  return summary;
}

/** A digest of recoveries has no mail of the failure itself. */
async function findLatestFailure(
  store: Reader,
  { groupIds, checks }: ProblemMails,
): Promise<{ doc: string; errorLines: string[] }> {
  const carried = findLatestMail(
    checks.filter(({ latest }) => isFailure(latest.details.state) || latest.groupId === groupIds[0]),
  );
  const [stored] = carried ? [] : await loadLatestGroupMails(store, groupIds[0] as string, 1);
  if (stored) return { doc: stored.doc, errorLines: decodeDetails(stored.details).errorLines };
  const mail = carried ?? findLatestMail(checks);
  return { doc: mail?.doc ?? "", errorLines: mail?.details.errorLines ?? [] };
}

/** In the order in which the digest lists them. */
export async function loadProblems(adapters: Adapters, summary: BulkSummary): Promise<ProblemView[]> {
  const { store } = adapters;
  const carriedLogs = await loadCurrentChecks(
    adapters,
    Array.from(summary.checks.values(), ({ latest }) => latest.details),
  );
  const checks = [...summary.checks.values()];
  const groupIds = [...new Set(checks.map((check) => getFailureGroupId(check, carriedLogs)))];
  const [groups, groupResources] = await Promise.all([
    loadGroups(store, groupIds),
    loadGroupResources(store, groupIds),
  ]);
  const burstKeys = new Map(groupResources.flatMap(({ groupId, burstKey }) => (burstKey ? [[groupId, burstKey]] : [])));
  const problems = groupByProblem(checks, carriedLogs, burstKeys);
  const [burstResources, failures] = await Promise.all([
    loadBurstResources(store, [...new Set(burstKeys.values())], summary.firstAt - DAY),
    Promise.all(problems.map((problem) => findLatestFailure(store, problem))),
  ]);
  const resources = [...groupResources, ...burstResources];
  const [otherLogs, docs] = await Promise.all([
    loadCurrentChecks(
      adapters,
      resources.filter(({ checkKey }) => !carriedLogs.has(checkKey)),
    ),
    loadDocs(
      store,
      failures.map(({ doc }) => doc),
    ),
  ]);
  const checkLogs = new Map([...otherLogs, ...carriedLogs]);
  const groupsById = new Map(groups.map((group) => [group.id, group]));
  const resourcesByProblem = Map.groupBy(
    resources,
    ({ groupId, burstKey }) => burstKeys.get(groupId) ?? burstKey ?? groupId,
  );
  const subjects = new Map(docs.map(({ id, subject }) => [id, subject]));
  const views = problems.map((problem, index) => {
    const group = groupsById.get(problem.groupIds[0] as string);
    return describeProblem(problem, {
      checkLogs,
      group,
      isSilent: group !== undefined && isSilent(group, adapters.now()),
      resources: resourcesByProblem.get(problem.key) ?? [],
      failure: {
        subject: subjects.get(failures[index]?.doc ?? "") ?? "",
        errorLines: failures[index]?.errorLines ?? [],
      },
    });
  });
  return views.sort(compareProblems);
}
