// The phrases that a digest's subject and its cards share.
import { formatCount, toSingleLine } from "../util/text.ts";
import { DAY, formatLocalTime, formatZonedTime } from "../util/time.ts";
import type { ProblemView } from "./problems.ts";

/** Words that every name starts with are written once: `ntp on node1, node2`. */
export function formatNames(names: string[], maxCount: number): string {
  const prefix = /^.* /.exec(names[0] ?? "")?.[0] ?? "";
  const prefixLength = names.every((name) => name.startsWith(prefix)) ? prefix.length : 0;
  const listed = names
    .slice(0, maxCount)
    .map((name, index) => toSingleLine(name.slice(index > 0 ? prefixLength : 0), 80));
  return listed.join(", ") + (names.length > maxCount ? ` and ${formatCount(names.length - maxCount)} more` : "");
}

/** Without the date where that is today's. */
export function formatClock(time: number, now: number): string {
  return formatZonedTime(time).replace(formatLocalTime(now).slice(0, 11), "");
}

export function formatAge(firstAt: number, now: number): string {
  const day = Math.floor((now - firstAt) / DAY) + 1;
  const suffix = (day % 100 < 11 || day % 100 > 13 ? ["th", "st", "nd", "rd"][day % 10] : undefined) ?? "th";
  return day > 1 ? `${day}${suffix} day` : `since ${formatClock(firstAt, now)}`;
}

export const hasManyResources = ({ failing, recovered }: ProblemView): boolean => failing.length + recovered.length > 1;

/** A text from one resource's mail loses that name where it stands for several. */
function replaceResourceName(problem: ProblemView, text: string, replacement: string): string {
  const isWholeName = (name: string) => {
    const index = text.indexOf(name);
    return index >= 0 && !/\w/.test(text.charAt(index - 1) + text.charAt(index + name.length));
  };
  const names = hasManyResources(problem) ? [...problem.failing, ...problem.recovered].filter(isWholeName) : [];
  const [name] = names.sort((a, b) => b.length - a.length);
  return name ? text.replace(name, replacement) : text;
}

export function listErrorLines(problem: ProblemView): string[] {
  return problem.errorLines.map((line) =>
    toSingleLine(replaceResourceName(problem, line, "…").replace("[…]", ""), 300),
  );
}

/** Where no one group stands for the problem, its subject does. All but letters becomes `*`, which is safe in a shell. */
export function formatMuteCommand(problem: ProblemView): string {
  const pattern = replaceResourceName(problem, problem.subject.slice(0, 100), "*")
    .replace(/ *[^\p{L} ][^\p{L}]*| *$/gu, "*")
    .replace(/\*+/g, "*");
  const target = problem.spansGroups && /\p{L}{4}/u.test(pattern) ? `--subject '${pattern}'` : problem.groupId;
  return problem.group?.key ? `bulkdozer mute ${target} --for 1d` : "";
}

export function getErrorLine(problem: ProblemView): string {
  const line = listErrorLines(problem).at(-1) ?? problem.subject;
  return toSingleLine(line.replace(/^(?:\[\w+\] |(?:Info|Output|Additional Info): )+(?=\S)/, ""), 120);
}

export const formatFailing = ({ subject }: ProblemView): string =>
  /\b(?:down|offline|unreachable)\b/i.test(subject) ? "still down" : "still failing";

export const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function formatStatus(problem: ProblemView, now: number): string {
  const { status, failing, recovered, recoveredAt, latest, group } = problem;
  if (status === "recovered")
    return `${recovered.length > 1 ? `All ${formatCount(recovered.length)} recovered by` : "Recovered at"} ${formatClock(recoveredAt, now)}`;
  if (status === "silent") return `No mail since ${formatClock(group?.lastAt ?? latest.receivedAt, now)}`;
  if (status === "report") return "Repeated";
  const total = failing.length + recovered.length;
  if (total < 2) return capitalize(formatFailing(problem));
  return `${formatCount(failing.length)}${recovered.length > 0 ? ` of ${formatCount(total)}` : ""} ${formatFailing(problem)}`;
}
