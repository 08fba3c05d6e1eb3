// Selects the cluster that a mail belongs to, and finds the slots that vary beside its failure.
import type { MailAnalysis } from "./analyze.ts";
import type { Parameter } from "./annotate.ts";
import { combineHashes, computeSimilarity, type Fingerprint } from "./fingerprint.ts";
import type { Cluster } from "./model.ts";

/** A line is part of the sender's template if this many of its groups have it, and at least this share of them. */
const MIN_TEMPLATE_COUNT = 3;
const MIN_TEMPLATE_SHARE = 0.5;
const PRIMARY_FAILURE_COUNT = 3;
/** The slot that stands for the remainder, and how many groups may differ in it alone before it is context. */
const REMAINDER_SLOT = 1;
const REMAINDER_MIN_DISTINCT_VALUES = 2;

const isEqualSet = (a: number[], b: Uint32Array): boolean =>
  a.length === b.length && a.every((hash) => b.includes(hash));

const hasValue = ({ slots, values }: Cluster, { slot, value }: Parameter): boolean =>
  values.some((other, index) => other === value && slots[index] === slot);

/** Compares one mail with the clusters of its sender. */
class Matcher {
  readonly #mail: Fingerprint;
  readonly #clusters: readonly Cluster[];
  /** The clusters with the mail's identity. */
  readonly related: Cluster[];
  readonly #variableSlots: Uint32Array;
  #failureSets: Uint32Array[] | undefined;

  constructor(mail: Fingerprint, clusters: readonly Cluster[], variableSlots: Uint32Array) {
    this.#variableSlots = variableSlots;
    this.#mail = mail;
    this.#clusters = clusters;
    this.related = clusters.filter(({ identity }) => identity === mail.identity);
  }

  #isTemplateLine(hash: number): boolean {
    // Groups that differ only in a resource or a value have one set of failure lines, which counts once.
    this.#failureSets ??= [
      ...new Map(
        this.#clusters
          .filter(({ failures }) => failures.length > 0)
          .map(({ failures }) => [failures.reduce(combineHashes), failures]),
      ).values(),
    ];
    const count = this.#failureSets.filter((failures) => failures.includes(hash)).length;
    return count >= Math.max(MIN_TEMPLATE_COUNT, MIN_TEMPLATE_SHARE * this.#failureSets.length);
  }

  /** The first specific failure lines that are not part of the sender's template. */
  listPrimaryFailures({ failures, specificCount }: Fingerprint | Cluster): number[] {
    return Iterator.from(failures)
      .take(specificCount)
      .filter((hash) => !this.#isTemplateLine(hash))
      .take(PRIMARY_FAILURE_COUNT)
      .toArray();
  }

  /** True if both start with the same failure, and the mail has no failure that the reader has not been told. */
  hasSameFailure(cluster: Cluster): boolean {
    const { failures, specificCount, form, parameters } = this.#mail;
    if (isEqualSet(failures, cluster.failures)) return true;
    const sharedCount = failures.slice(0, specificCount).filter((hash) => cluster.failures.includes(hash)).length;
    const isReplaced = sharedCount < Math.min(specificCount, cluster.specificCount);
    if (sharedCount === 0 || form === "trace" || (form === "notice" && isReplaced)) return false;
    const primary = this.listPrimaryFailures(this.#mail);
    if (primary.length === 0 || primary.join() !== this.listPrimaryFailures(cluster).join()) return false;
    const isKnownLine = (hash: number) =>
      this.related.some((other) => other.failures.includes(hash)) || this.#isTemplateLine(hash);
    const isKnownValue = (parameter: Parameter) => {
      if (cluster.slots.includes(parameter.slot) || this.#variableSlots.includes(parameter.slot)) return true;
      const others = this.related.filter(({ slots }) => slots.includes(parameter.slot));
      return others.length === 0 || others.some((other) => hasValue(other, parameter));
    };
    return failures.every(isKnownLine) && parameters.every(isKnownValue);
  }

  /** Beside a failure, a known line may come and go. A line that replaces another is a different statement. */
  hasSameMessages(cluster: Cluster): boolean {
    const { messages, failures } = this.#mail;
    if (isEqualSet(messages, cluster.messages)) return true;
    if (failures.length === 0) return false;
    const added = messages.filter((hash) => !cluster.messages.includes(hash));
    const isReplaced = added.length > 0 && messages.length - added.length < cluster.messages.length;
    return !isReplaced && added.every((hash) => this.#clusters.some((other) => other.messages.includes(hash)));
  }

  /** The mail's parameters for whose slot the cluster has other values. */
  listDifferences(cluster: Cluster): Parameter[] {
    return this.#mail.parameters.filter(
      (parameter) => cluster.slots.includes(parameter.slot) && !hasValue(cluster, parameter),
    );
  }

  /** True if enough of the slot's values beside this failure have never recurred, and most of all its values. */
  isVariable({ slot, minDistinctValues, isIncidental }: Parameter, candidates: Cluster[]): boolean {
    if (candidates.length < minDistinctValues && !isIncidental) return false;
    const getValue = ({ slots, values }: Cluster) => values[slots.indexOf(slot)];
    const recurrence = new Map<number | undefined, boolean>();
    for (const cluster of this.#clusters)
      recurrence.set(getValue(cluster), cluster.hasRecurred || recurrence.has(getValue(cluster)));
    recurrence.delete(undefined);
    if (isIncidental && recurrence.size > 1 && this.listPrimaryFailures(this.#mail).length > 0) return true;
    const uniqueCount = candidates.filter((cluster) => recurrence.get(getValue(cluster)) === false).length;
    return uniqueCount >= minDistinctValues && [...recurrence.values()].filter(Boolean).length * 2 < recurrence.size;
  }
}

interface Selection {
  cluster: Cluster | undefined;
  hasEqualValues: boolean;
  learntSlots: number[];
}

export function selectCluster(
  { getFingerprint, similarity }: MailAnalysis,
  clusters: readonly Cluster[],
  variableSlots: Uint32Array,
): Selection {
  const fingerprint = getFingerprint();
  const matcher = new Matcher(fingerprint, clusters, variableSlots);
  const candidates = matcher.related.filter(
    (cluster) => matcher.hasSameFailure(cluster) && matcher.hasSameMessages(cluster),
  );
  const comparisons = candidates.map((cluster) => ({ cluster, differences: matcher.listDifferences(cluster) }));
  const slots = new Map(
    comparisons.flatMap(({ differences }) => differences.map((parameter) => [parameter.slot, parameter] as const)),
  );
  const learntSlots = [...slots.values()]
    .filter((parameter) => !variableSlots.includes(parameter.slot) && matcher.isVariable(parameter, candidates))
    .map(({ slot }) => slot);
  const isVariableSlot = (slot: number) => variableSlots.includes(slot) || learntSlots.includes(slot);
  const agreeing = comparisons
    .filter(({ differences }) => differences.every(({ slot }) => isVariableSlot(slot)))
    .map((comparison) => ({
      ...comparison,
      score: computeSimilarity(fingerprint.sketch, comparison.cluster.sketch),
      isExact: isEqualSet(fingerprint.failures, comparison.cluster.failures),
    }))
    .sort(
      (a, b) =>
        Number(b.isExact) - Number(a.isExact) || a.differences.length - b.differences.length || b.score - a.score,
    );
  let best = agreeing.find(({ score }) => score >= similarity);
  // The remainder can be context only beside a failure that is specific to the mail.
  if (!best && agreeing.length > 0 && matcher.listPrimaryFailures(fingerprint).length > 0) {
    if (!variableSlots.includes(REMAINDER_SLOT) && agreeing.length >= REMAINDER_MIN_DISTINCT_VALUES)
      learntSlots.push(REMAINDER_SLOT);
    if (isVariableSlot(REMAINDER_SLOT)) best = agreeing[0];
  }
  return { cluster: best?.cluster, hasEqualValues: best?.differences.length === 0, learntSlots };
}
