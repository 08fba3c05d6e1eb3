// A digest's subject says what is failing now.
import type { Bulk } from "../policy/bulk.ts";
import { formatCount, formatPlural, toSingleLine } from "../util/text.ts";
import type { ProblemView } from "./problems.ts";
import { capitalize, formatFailing, formatNames, formatStatus, getErrorLine, hasManyResources } from "./wording.ts";

const MAX_LISTED_NAMES = 3;

function formatBurstSubject(problems: ProblemView[]): string {
  const [problem] = problems as [ProblemView];
  const sum = (key: "failedCount" | "recoveredCount") => problems.reduce((total, each) => total + each[key], 0);
  const failing = problems.flatMap((each) => each.failing);
  const remaining = failing.length > 0 ? `; ${formatFailing(problem)}: ${formatNames(failing, MAX_LISTED_NAMES)}` : "";
  if (sum("recoveredCount") > 0) return `${formatPlural(sum("recoveredCount"), "more check")} recovered${remaining}`;
  if (problem.status === "report")
    return `${formatPlural(problem.checks.length, "more report")}: ${getErrorLine(problem)}`;
  const verb = problem.status === "recovered" ? "failed and recovered" : "failed";
  return `${formatPlural(sum("failedCount"), "more check")} ${verb}: ${getErrorLine(problem)}`;
}

/** `problems` are the first of `problemCount`. */
export function formatSubject(bulk: Bulk, problems: ProblemView[], problemCount: number, now: number): string {
  const [problem] = problems as [ProblemView];
  if (bulk.kind === "burst") return formatBurstSubject(problems);
  if (bulk.kind === "overflow")
    return `${formatPlural(bulk.count, "mail")} over the ceiling, ${formatPlural(problemCount, "problem")}: ${getErrorLine(problem)}`;
  if (problemCount > 1) {
    const failing = problems.filter(({ status }) => status === "failing");
    const state =
      failing.length > 0
        ? `${formatCount(failing.length)}${problemCount > problems.length ? "+" : ""} still failing`
        : "none known to be failing now";
    const named = (failing.length > 0 ? failing : problems)
      .slice(0, 2)
      .map((each) => toSingleLine(getErrorLine(each), 70));
    return `${formatPlural(problemCount, "problem")}, ${state}: ${named.join("; ")}`;
  }
  const isManyResources = hasManyResources(problem);
  if (isManyResources && problem.status === "failing")
    return `${capitalize(formatFailing(problem))}: ${formatNames(problem.failing, MAX_LISTED_NAMES)} (${getErrorLine(problem)})`;
  const status = problem.status === "recovered" ? "Recovered" : formatStatus(problem, now);
  return `${status} (${formatPlural(bulk.count, "mail")}): ${isManyResources ? getErrorLine(problem) : toSingleLine(problem.subject, 200)}`;
}
