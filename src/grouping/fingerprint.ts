// Reduces a component tree to the hashes that the matcher compares and stores.
import { computeHash32, mixHash } from "../util/hash.ts";
import type { Parameter } from "./annotate.ts";
import type { Component, ComponentTree, TextComponent } from "./components.ts";
import type { LineRole } from "./line-rules.ts";
import type { CodeSite } from "./stack.ts";
import type { MailForm } from "./token-rules.ts";

export interface Fingerprint {
  /** Covers what must be equal: the environment, the resource, the subject's template and a trace's sites. */
  identity: number;
  /** Distinct template hashes in the mail's order, with headings, exit statuses and the sites of a log last. */
  failures: number[];
  messages: number[];
  parameters: Parameter[];
  /** A MinHash sketch of the words. Empty for a mail without a remainder. */
  sketch: number[];
  form: MailForm;
  /** How many of `failures` say which failure it is. */
  specificCount: number;
}

const MAX_LINE_COUNT = 64;
const MAX_PARAMETER_COUNT = 48;
const SKETCH_SIZE = 32;
const FIELD_MIN_DISTINCT_VALUES = { word: 6, other: 3 };
const MIN_LIST_FIELD_COUNT = 8;
const TRACE_MIN_DISTINCT_VALUES = 2;

export const combineHashes = (a: number, b: number): number => mixHash(Math.imul(a, 31) + b);

const hasText = (component: Component): component is TextComponent => Boolean(component.text?.normalized);
const selectRole = <T extends Component>(components: T[], role: LineRole): T[] =>
  components.filter((component) => component.role === role);
const listHashes = (components: TextComponent[]): number[] => components.map(({ text }) => text.templateHash);

/** Replaces the hashes past `maxCount` by one hash of them all, so that none is ignored. */
function foldOverflow(hashes: number[], maxCount: number): number[] {
  return hashes.length <= maxCount
    ? hashes
    : [...hashes.slice(0, maxCount), hashes.slice(maxCount).reduce((a, b) => (a ^ b) >>> 0)];
}

function buildSketch(components: Component[]): number[] {
  const sketch = new Array<number>(SKETCH_SIZE).fill(0);
  for (const { text } of components) {
    for (const { hash, template } of text?.tokens ?? []) {
      const bucket = hash % SKETCH_SIZE;
      if (template && hash > (sketch[bucket] as number)) sketch[bucket] = hash;
    }
  }
  return sketch;
}

/** The estimated percentage of words that two mails share. */
export function computeSimilarity(a: ArrayLike<number>, b: ArrayLike<number>): number {
  let [equalCount, usedCount] = [0, 0];
  for (let index = 0; index < Math.min(a.length, b.length); index++) {
    if (!a[index] && !b[index]) continue;
    usedCount++;
    if (a[index] === b[index]) equalCount++;
  }
  return usedCount ? (100 * equalCount) / usedCount : 100;
}

function listFieldParameters({ subject, body, resource }: ComponentTree): Parameter[] {
  // In a long list of fields, the name of what failed is in the subject or has a known label. Not so in a JSON record.
  const fieldCount = body.filter(({ line }) => line.block === "field" && !line.text.startsWith('"')).length;
  const isFieldList = !resource.host && fieldCount >= MIN_LIST_FIELD_COUNT;
  return selectRole(body, "field")
    .filter(hasText)
    .map(({ line: { label, value }, text }) => ({
      slot: computeHash32(label),
      value: computeHash32(text.normalized),
      minDistinctValues: FIELD_MIN_DISTINCT_VALUES[/^\W*[^\s\d./]+\W*$/.test(value) ? "word" : "other"],
      isIncidental: isFieldList && !subject.line.text.includes(value),
    }));
}

/** Line numbers must agree within one build, and may move with the next. */
const createSiteParameter = ({ name, build, lineNumber }: CodeSite): Parameter => ({
  slot: computeHash32(name + build),
  value: Number(lineNumber) >>> 0,
  minDistinctValues: Infinity,
});

/** Beside a stack, a value is learnt sooner, but only for that stack. */
const scopeParameter = ({ slot, value, minDistinctValues }: Parameter, scope: number): Parameter => ({
  slot: combineHashes(slot, scope),
  value,
  minDistinctValues: minDistinctValues < Infinity ? TRACE_MIN_DISTINCT_VALUES : Infinity,
});

/** Drops duplicates, and replaces the parameters past the limit by one that must agree. */
function limitParameters(parameters: Parameter[]): Parameter[] {
  const distinct = new Map(parameters.map((parameter) => [combineHashes(parameter.slot, parameter.value), parameter]));
  const overflow = foldOverflow([...distinct.keys()], MAX_PARAMETER_COUNT).slice(MAX_PARAMETER_COUNT);
  return [
    ...distinct.values().take(MAX_PARAMETER_COUNT),
    ...overflow.map((value) => ({ slot: 0, value, minDistinctValues: Infinity })),
  ];
}

/** An exit status, or a heading such as `COMPILATION ERROR:`, announces a failure and does not say which. */
const isGeneric = ({ rule, line, text }: TextComponent): boolean =>
  rule === "exit-status" || line.text.endsWith(":") || !text.normalized.includes(" ");

export const formatSite = ({ name, lineNumber, isNamed }: CodeSite): string =>
  isNamed ? name : `${name} ${lineNumber}`;

/** With `areMessagesCause` false, the plain lines of a short mail count as remainder. */
export function computeFingerprint(tree: ComponentTree, attachments: string[], areMessagesCause: boolean): Fingerprint {
  const { origin, resource, subject, body, form } = tree;
  const isRemainder = ({ role, rule }: Component) =>
    role === "remainder" || (rule === "statement" && !areMessagesCause);
  const texts = body.filter(hasText);
  const causes = texts.filter((component) => component.role !== "field" && !isRemainder(component));
  const failures = selectRole(causes, "failure");
  const sites = body.map(({ site }) => site).filter((site) => site !== undefined);
  // The sites identify a trace. In a log they are only further failure lines.
  const [traceSites, logSites] = form === "trace" ? [sites, []] : [[], sites];
  const siteHash = computeHash32([...new Set(traceSites.map(formatSite))].join("\n"));
  const scope = computeHash32(
    `${origin.environments} ${resource.groupName} ${form === "trace" && siteHash} ${attachments}`,
  );
  const overflow = tree.overflowHash ? [tree.overflowHash >>> 0] : [];
  const specific = new Set([...overflow, ...listHashes(failures.filter((failure) => !isGeneric(failure)))]);
  const generic = [...listHashes(failures.filter(isGeneric)), ...logSites.map(({ name }) => computeHash32(name))];
  const parameters = [subject, ...causes].flatMap(({ text }) => text.parameters);
  return {
    identity: combineHashes(scope, subject.text.templateHash),
    failures: foldOverflow([...specific.union(new Set(generic))], MAX_LINE_COUNT),
    messages: foldOverflow([...new Set(listHashes(selectRole(causes, "message")))], MAX_LINE_COUNT),
    parameters: limitParameters([
      ...listFieldParameters(tree),
      ...(form === "trace" ? parameters.map((parameter) => scopeParameter(parameter, scope)) : parameters),
      ...traceSites.map(createSiteParameter),
    ]),
    specificCount: specific.size,
    sketch: texts.some(isRemainder) ? buildSketch([subject, ...body]) : [],
    form,
  };
}
