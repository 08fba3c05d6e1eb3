// Everything that is worked out from a mail before the store is read: its rules, its exemption and its analysis.
import type { Settings } from "../../config/settings.ts";
import { analyzeMail, type MailAnalysis } from "../../grouping/analyze.ts";
import { findExemption } from "../../grouping/exempt.ts";
import type { Envelope, Mail } from "../../mime/mail.ts";
import { createOpaqueMail } from "../../mime/parse.ts";
import { getMaxArchiveBytes } from "../../policy/bulk.ts";
import { type ExemptReason, isRevocable } from "../../policy/exemption.ts";
import type { SplitValues } from "../../policy/problem.ts";
import {
  type EffectivePolicy,
  matchesGlob,
  matchesPatterns,
  type RuleMatchInput,
  resolvePolicy,
} from "../../policy/rules.ts";
import { LIMITS } from "../../util/limits.ts";
import { extractSplitValue } from "./split-pattern.ts";

const MAX_SUBJECT_LENGTH = 1000;

export interface Classification {
  ruleInput: RuleMatchInput;
  /** Without the rules that match on a resource or a group. */
  policy: EffectivePolicy;
  exemption: ExemptReason | undefined;
  /** Absent for an exemption that no repetition revokes. */
  analysis: MailAnalysis | undefined;
  splitValues: SplitValues;
}

/** Classifies one mail for any number of recipients, and does the work that they share once. */
export class MailClassifier {
  readonly mail: Mail;
  readonly #raw: Buffer;
  readonly #isParsed: boolean;
  readonly #settings: Settings;
  readonly #matchedTexts: string[];
  readonly #analyses = new Map<number, MailAnalysis>();
  readonly #splitValues = new Map<RegExp, Promise<string | undefined>>();

  /** `parsed` is undefined for a mail that could not be parsed. */
  constructor(raw: Buffer, parsed: Mail | undefined, settings: Settings) {
    this.mail = parsed ?? createOpaqueMail(raw);
    this.#raw = raw;
    this.#isParsed = parsed !== undefined;
    this.#settings = settings;
    this.#matchedTexts = settings.rules.flatMap(({ text }) =>
      text && matchesGlob(`*${text}*`, this.mail.text) ? text : [],
    );
  }

  async classify(envelope: Envelope): Promise<Classification> {
    const ruleInput = {
      senders: [envelope.sender, this.mail.from.address],
      recipient: envelope.recipient,
      subject: this.mail.subject.slice(0, MAX_SUBJECT_LENGTH),
      matchedTexts: this.#matchedTexts,
      resources: [],
      groupPrefixes: [],
    };
    const policy = resolvePolicy(this.#settings, ruleInput);
    const exempt = (exemption: ExemptReason) => ({
      ruleInput,
      policy,
      exemption,
      analysis: undefined,
      splitValues: new Map(),
    });
    if (policy.pass) return exempt("rule");
    if (!this.#isParsed) return exempt("unparsed");
    if (this.#raw.length > Math.min(getMaxArchiveBytes(policy.max_size), LIMITS.parsed)) return exempt("too-large");
    try {
      const exemption = findExemption(envelope, this.mail, this.#raw) as ExemptReason | undefined;
      if (exemption && !isRevocable(exemption)) return exempt(exemption);
      const analysis =
        this.#analyses.get(policy.similarity) ?? analyzeMail(envelope.sender, this.mail, policy.similarity);
      this.#analyses.set(policy.similarity, analysis);
      return { ruleInput, policy, exemption, analysis, splitValues: await this.#extractSplitValues(ruleInput) };
    } catch {
      // A mail that the analysis fails on must still be passed on.
      return exempt("unparsed");
    }
  }

  /** For every rule that can still match once the resource and the group are known. */
  async #extractSplitValues(input: RuleMatchInput): Promise<SplitValues> {
    const values = new Map<RegExp, string>();
    for (const { split, resource, group_id, ...patterns } of this.#settings.rules) {
      if (!split || split === "host" || !matchesPatterns(patterns, input)) continue;
      const value = this.#splitValues.get(split) ?? extractSplitValue(split, `${this.mail.subject}\n${this.mail.text}`);
      this.#splitValues.set(split, value);
      // An unknown value must not merge mails that the rule would have split.
      values.set(split, (await value) ?? this.mail.exact);
    }
    return values;
  }
}
