// The operator's settings for one mail: the global ones, as the matching rules change them.
export const DEFAULT_SIMILARITY = 70;

/** The settings that a rule can change. Durations are in milliseconds. */
export interface Policy {
  similarity: number;
  max_size: number;
  remember: number;
  ceiling: number;
  /** These four are absent unless the operator has set them, since an explicit value outranks another's default. */
  quiet?: number;
  max_wait?: number;
  digest_interval?: number;
  /** Minutes after local midnight. */
  summary_at?: number | "off";
}

export interface MailPatterns {
  sender?: string;
  recipient?: string;
  subject?: string;
  resource?: string;
  group_id?: string;
}

interface RuleEffects {
  pass?: boolean;
  group?: string;
  split?: "host" | RegExp;
  digest_to?: string;
}

/** A `[[rule]]`: patterns that must all match, and what then applies. */
export type Rule = MailPatterns & { text?: string } & RuleEffects & Partial<Policy>;

export type EffectivePolicy = Policy & RuleEffects;

export interface RuleMatchInput {
  /** The envelope sender and the From address. */
  senders: string[];
  recipient: string;
  subject: string;
  /** The `text` patterns that the body matched. A bulk stores these in place of the body. */
  matchedTexts: string[];
  /** The resource and the sending host. Empty before grouping, like `groupPrefixes`. */
  resources: string[];
  groupPrefixes: string[];
}

/** The leading digits of a group id come from its key, so they stay the same when a forgotten problem returns. */
export const GROUP_PREFIX_LENGTH = 8;

/** Matches the whole value, case-insensitively, with `*` for any text. It cannot backtrack. */
export function matchesGlob(pattern: string, value: string): boolean {
  const text = value.toLowerCase();
  const [first = "", ...segments] = pattern.toLowerCase().split("*");
  const last = segments.pop();
  if (last === undefined) return text === first;
  let offset = first.length;
  for (const segment of segments) {
    const index = text.indexOf(segment, offset);
    if (index < 0) return false;
    offset = index + segment.length;
  }
  return text.startsWith(first) && text.endsWith(last) && offset <= text.length - last.length;
}

/** `db1` also names `db1.example.com`, `db1/disk` and `disk on db1`. */
function listResourceAliases(resource: string): string[] {
  const parts = resource.split(/[\s/:!]+/).filter(Boolean);
  return [resource, ...parts, ...parts.map((part) => part.replace(/(?<=[a-z]\w*)\..*/i, ""))];
}

export function matchesPatterns(patterns: MailPatterns, input: RuleMatchInput): boolean {
  const matchesAny = (pattern: string | undefined, getValues: () => string[]) =>
    pattern === undefined || getValues().some((value) => matchesGlob(pattern, value));
  return (
    matchesAny(patterns.sender, () => input.senders) &&
    matchesAny(patterns.recipient, () => [input.recipient]) &&
    matchesAny(patterns.subject, () => [input.subject]) &&
    matchesAny(patterns.resource, () => input.resources.flatMap(listResourceAliases)) &&
    matchesAny(patterns.group_id?.slice(0, GROUP_PREFIX_LENGTH), () => input.groupPrefixes)
  );
}

/** Where two matching rules set one key, the later wins. */
export function resolvePolicy(settings: Policy & { rules: Rule[] }, input: RuleMatchInput): EffectivePolicy {
  const matching = settings.rules.filter(
    (rule) => matchesPatterns(rule, input) && (rule.text === undefined || input.matchedTexts.includes(rule.text)),
  );
  return matching.length === 0 ? settings : Object.assign({}, settings, ...matching);
}
