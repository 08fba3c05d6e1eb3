// What a digest says. The text and the HTML part lay out this same content.
import type { Bulk } from "../policy/bulk.ts";
import { formatCount, formatPlural, stripControls, toSingleLine, truncateText } from "../util/text.ts";
import { DAY, formatLocalTime, formatTimeZone, MINUTE } from "../util/time.ts";
import {
  describeHosts,
  describeMeasurements,
  describeRate,
  describeVariation,
  formatSpan,
  MIN_RATE_COUNT,
  type Row,
} from "./facts.ts";
import type { ProblemView } from "./problems.ts";
import { formatSubject } from "./subject.ts";
import type { BulkSummary } from "./summary.ts";
import {
  capitalize,
  formatAge,
  formatClock,
  formatFailing,
  formatMuteCommand,
  formatNames,
  formatStatus,
  hasManyResources,
  listErrorLines,
} from "./wording.ts";

/** Only a recovery that was seen is `good`. */
export type Tone = "bad" | "neutral" | "good";

export interface Card {
  status: string;
  tone: Tone;
  title: string;
  errorLines: string[];
  /** Count and age. */
  caption: string;
  rows: Row[];
  /** Empty where there is nothing to mute. */
  muteCommand: string;
}

export interface Content {
  subject: string;
  headline: string;
  cards: Card[];
  chart: { bars: number[]; from: string; to: string; caption: string } | undefined;
  variation: Row[];
  latest: { title: string; text: string } | undefined;
  footer: string;
}

export interface ContentInput {
  bulk: Bulk;
  summary: BulkSummary;
  /** Sorted, and at most `MAX_LISTED_PROBLEMS` of `problemCount`. */
  problems: ProblemView[];
  problemCount: number;
  latest: { subject: string; text: string };
  archiveName: string;
  now: number;
}

export const MAX_LISTED_PROBLEMS = 100;
const MAX_LISTED_NAMES = { card: 20, alone: 200 };
const MAX_LATEST_LENGTH = 3000;
const TONES: Record<ProblemView["status"], Tone> = {
  failing: "bad",
  silent: "neutral",
  recovered: "good",
  report: "neutral",
};

function buildCard(problem: ProblemView, { summary, problemCount, now }: ContentInput): Card {
  const { status, failing, recovered, group } = problem;
  const errorLines = listErrorLines(problem);
  const isAlone = problemCount === 1;
  const subject = toSingleLine(problem.subject, 200) || "(no subject)";
  const isNamedInTitle = !hasManyResources(problem) && subject.includes(failing[0] ?? recovered[0] ?? "");
  const listNames = (label: string, names: string[]): Row[] =>
    names.length > 0 && !isNamedInTitle
      ? [[label, formatNames(names, isAlone ? MAX_LISTED_NAMES.alone : MAX_LISTED_NAMES.card)]]
      : [];
  const isManyResources = hasManyResources(problem);
  const total =
    group && group.count > problem.count && problem.recoveredCount === 0 ? `${formatCount(group.count)} in all` : "";
  return {
    status: formatStatus(problem, now),
    tone: TONES[status],
    // The subject of one resource's mail could contradict that resource's state.
    title: isManyResources && errorLines.length > 0 ? "" : subject,
    errorLines: errorLines.slice(isAlone ? 0 : -1).filter((line) => isManyResources || line !== subject),
    caption: [
      formatPlural(problem.count, "mail"),
      total,
      group && formatAge(group.firstAt, now),
      `last ${formatClock(problem.latest.receivedAt, now)}`,
    ]
      .filter(Boolean)
      .join(" · "),
    rows: [
      ...listNames(status === "silent" ? "Last seen failing" : capitalize(formatFailing(problem)), failing),
      ...listNames(status === "report" ? "OK" : "Recovered", recovered),
      ...describeMeasurements(problem.checks),
      ...(isAlone ? [...describeRate(summary), ...(isManyResources ? [] : describeHosts(summary.hosts))] : []),
    ],
    muteCommand: formatMuteCommand(problem),
  };
}

function buildChart({ count, bars, firstAt, lastAt }: BulkSummary): Content["chart"] {
  if (count < MIN_RATE_COUNT || lastAt - firstAt < MINUTE) return undefined;
  const span = lastAt - firstAt;
  const format = (time: number) => formatLocalTime(time).slice(span < DAY / 2 ? 11 : 5, span < 10 * MINUTE ? 19 : 16);
  return {
    bars,
    from: format(firstAt),
    to: `${format(lastAt)} ${formatTimeZone(lastAt)}`,
    caption: `tallest bar: ${formatPlural(Math.max(...bars), "mail")}`,
  };
}

function formatHeadline({ bulk, summary, problemCount }: ContentInput): string {
  const mails = formatPlural(bulk.count, "mail") + formatSpan(summary);
  const about = problemCount > 1 ? ` from ${formatPlural(problemCount, "problem")}` : "";
  if (bulk.kind === "overflow") return `${mails}${about}: too many to send one by one`;
  return bulk.kind === "muted" ? `Held during a mute: ${mails}${about}` : `${mails}${about}`;
}

export function buildContent(input: ContentInput): Content {
  const { bulk, summary, problems, problemCount, latest, archiveName } = input;
  const isAlone = problemCount === 1;
  const footer = [
    problemCount > problems.length &&
      `${formatPlural(problemCount - problems.length, "more problem")} did not fit this list.`,
    bulk.metadata.isContinued && "More follows in the next digest.",
    `Every mail is attached unchanged, in ${archiveName}. Bulk ${bulk.id}.`,
  ];
  return {
    subject: formatSubject(bulk, problems, problemCount, input.now),
    headline: formatHeadline(input),
    cards: problems.map((problem) => buildCard(problem, input)),
    chart: buildChart(summary),
    variation: isAlone ? describeVariation(summary) : [],
    latest: isAlone
      ? {
          title: `Latest held mail: ${toSingleLine(latest.subject, 200)}`,
          text: stripControls(truncateText(latest.text.trim(), MAX_LATEST_LENGTH)),
        }
      : undefined,
    footer: footer.filter(Boolean).join(" "),
  };
}
