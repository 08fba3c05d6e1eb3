// Scopes a grouping result to its recipient, and applies the operator's `group` and `split` rules to it.
import type { AlertState, GroupingResult, Measurement } from "../grouping/result.ts";
import { computeHash } from "../util/hash.ts";
import {
  type EffectivePolicy,
  GROUP_PREFIX_LENGTH,
  type Policy,
  type Rule,
  type RuleMatchInput,
  resolvePolicy,
} from "./rules.ts";

/** What one mail says to one recipient. Each key addresses one entry of the notification log. */
export interface Problem {
  groupKey: string;
  /** One resource within the group. */
  resourceKey: string;
  checkKey: string;
  /** Null for a mail without a resource, which is never part of a burst. */
  burstKey: string | null;
  resource: string;
  state: AlertState;
  measurements: Measurement[];
  sender: string;
}

export interface IdentifiedProblem {
  problem: Problem;
  policy: EffectivePolicy;
  /** Includes the resource and the group. */
  ruleInput: RuleMatchInput;
  /** Empty unless a `split` rule applies. */
  splitValue: string;
}

/** The value of each of the rules' `split` patterns in one mail. */
export type SplitValues = ReadonlyMap<RegExp, string>;

const computeGroupKey = (result: GroupingResult, scope: string): string => computeHash([scope, result.groupKey]);

function scopeResult(result: GroupingResult, scope: string, groupKey: string): Problem {
  const { resource, state, measurements, sender } = result;
  const burst = state === "ok" ? `recoveries ${sender}` : result.burstKey;
  return {
    groupKey,
    resourceKey: `resource:${resource ? computeHash([groupKey, resource.toLowerCase()]) : groupKey}`,
    checkKey: `check:${computeHash([scope, result.checkKey])}`,
    burstKey: resource ? `burst:${computeHash([scope, burst])}` : null,
    resource,
    state,
    measurements,
    sender,
  };
}

/** All mail under a `group` rule is one problem. Only groups that are merged by id keep their resources and states. */
function renameResult(result: GroupingResult, name: string, isMergedById: boolean): GroupingResult {
  const key = `named ${name}`;
  if (isMergedById) return { ...result, groupKey: key };
  return { ...result, groupKey: key, checkKey: key, resource: "", state: "critical", measurements: [] };
}

export function identifyProblem(
  result: GroupingResult,
  input: RuleMatchInput,
  settings: Policy & { rules: Rule[] },
  splitValues: SplitValues,
): IdentifiedProblem {
  const { recipient } = input;
  const defaultKey = computeGroupKey(result, recipient);
  const ruleInput = {
    ...input,
    resources: [result.resource, result.host].filter(Boolean),
    groupPrefixes: [defaultKey.slice(0, GROUP_PREFIX_LENGTH)],
  };
  const policy = resolvePolicy(settings, ruleInput);
  const { group, split } = policy;
  const splitValue = (split === "host" ? result.host : split && splitValues.get(split)) ?? "";
  if (!group && !splitValue)
    return { problem: scopeResult(result, recipient, defaultKey), policy, ruleInput, splitValue };

  const scope = splitValue ? `${recipient}\0${splitValue}` : recipient;
  const isMergedById = resolvePolicy(settings, { ...ruleInput, groupPrefixes: [] }).group !== group;
  const regrouped = group ? renameResult(result, group, isMergedById) : result;
  const problem = scopeResult(regrouped, scope, computeGroupKey(regrouped, scope));
  // Rules and mutes can also name the group that a rule has made.
  ruleInput.groupPrefixes.push(problem.groupKey.slice(0, GROUP_PREFIX_LENGTH));
  return { problem, policy: resolvePolicy(settings, ruleInput), ruleInput, splitValue };
}
