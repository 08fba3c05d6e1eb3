// Everything that follows from one mail alone.
import type { Mail } from "../mime/mail.ts";
import { computeHash } from "../util/hash.ts";
import { type Check, computeCheckKey, findCheck } from "./check.ts";
import { buildComponentTree, type Component, type ComponentTree, type TextComponent } from "./components.ts";
import { extractDetails, selectErrorLines } from "./details.ts";
import { computeFingerprint, type Fingerprint, formatSite } from "./fingerprint.ts";
import { extractMeasurements } from "./measurements.ts";
import { getFirstLabel } from "./origin.ts";
import { formatResource } from "./resource.ts";
import type { GroupingResult, Measurement } from "./result.ts";

/** Part of every key. Increment it when a change of the rules gives stored hashes another meaning. */
export const ALGORITHM_VERSION = 2;
/** The default of the setting. Below it, the plain lines of a short mail count as remainder. */
const STANDARD_SIMILARITY = 70;

export interface MailAnalysis {
  /** The result with nothing learnt. Relays that share only memcached compare its keys. */
  initial: GroupingResult;
  tree: ComponentTree;
  /** Computed on first use. A mail that equals the first of its group does not need it. */
  getFingerprint(): Fingerprint;
  check: Check;
  /** What every key includes. */
  scope: string;
  similarity: number;
}

export const formatComponent = (component: Component): string =>
  component.site ? `${formatSite(component.site)} ${component.site.lineNumber}` : (component.text?.normalized ?? "");

/** Plain statements and fields count only where the failure has no measurement, since they include the program's boilerplate. */
function findMeasurements({ causes, body }: ComponentTree): Measurement[] {
  const measurements = extractMeasurements(causes.filter(({ rule }) => rule !== "statement" && rule !== "exit-status"));
  if (measurements.length > 0) return measurements;
  const fields = body.filter((component): component is TextComponent => component.role === "field");
  // Sizes and counts in fields often describe the request or the machine, not the failure.
  const percentages = extractMeasurements(fields).filter(({ kind }) => kind === "percentage");
  return [...extractMeasurements(causes.filter(({ rule }) => rule === "statement")), ...percentages];
}

/** Paths, URLs and the output around a failure differ between the resources of one outage. */
function listBurstLines(components: Component[]): Set<string | number> {
  const hasErrorLine = components.some(({ rule }) => rule === "failure-word");
  const lines = components.filter(({ rule }) => rule !== "last-output" || !hasErrorLine);
  return new Set(lines.map((component) => component.text?.templateHash ?? formatComponent(component)));
}

/** Pure, and the same for every recipient. */
export function analyzeMail(envelopeSender: string, mail: Mail, similarity = STANDARD_SIMILARITY): MailAnalysis {
  const tree = buildComponentTree(envelopeSender, mail);
  const { origin, subject, body, causes, form, resource } = tree;
  // A mail without text has its content in its attachments.
  const attachments = similarity === 100 || body.length === 0 ? mail.attachments : [];
  const scope = [ALGORITHM_VERSION, origin.sender, origin.environments].join();
  const compared = [subject, ...body.filter(({ role }) => role !== "context")];
  const failures = compared.filter(({ role }) => role === "failure" || role === "site");
  const measurements = form === "notice" ? findMeasurements(tree) : [];
  const check = findCheck(tree, measurements.length > 0);
  // The details of a recovery do not matter once its resource is known.
  const isRecovery = check.state === "ok" && resource.groupName !== "" && failures.length === 0 && similarity < 100;
  const keyLines = new Set((isRecovery ? [subject] : compared).map(formatComponent));
  const burstLines = listBurstLines(
    failures.length === 0 ? causes : resource.isJob ? failures : [subject, ...failures],
  );
  let fingerprint: Fingerprint | undefined;
  return {
    tree,
    getFingerprint() {
      fingerprint ??= computeFingerprint(
        isRecovery ? { ...tree, body: [] } : tree,
        attachments,
        similarity >= STANDARD_SIMILARITY,
      );
      return fingerprint;
    },
    check,
    scope,
    similarity,
    initial: {
      groupKey: computeHash([scope, resource.groupName, tree.overflowHash, ...attachments, ...keyLines]),
      burstKey: computeHash([scope, ...burstLines]),
      checkKey: computeCheckKey(scope, check.id),
      resource: formatResource(resource),
      state: check.state,
      measurements,
      sender: origin.sender,
      host: getFirstLabel(origin.namedHost || origin.senderHost || (origin.hostNames[0] ?? "")),
      errorLines: selectErrorLines(tree),
      details: extractDetails(tree),
    },
  };
}
