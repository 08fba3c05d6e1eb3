import type { AlertState } from "../grouping/result.ts";
import type { Bulk } from "./bulk.ts";
import type { CheckLog } from "./check.ts";
import { GROUP_PREFIX_LENGTH, type MailPatterns, matchesPatterns, type RuleMatchInput } from "./rules.ts";

export interface Mute {
  id: number;
  patterns: MailPatterns;
  startsAt: number;
  endsAt: number;
  heldCount: number;
}

/** Of several active mutes that match, the one that ends last holds the mail. */
export function findActiveMute(mutes: Mute[], input: RuleMatchInput, now: number): Mute | undefined {
  return mutes
    .filter(({ startsAt, endsAt, patterns }) => startsAt <= now && now < endsAt && matchesPatterns(patterns, input))
    .sort((a, b) => b.endsAt - a.endsAt)[0];
}

/** A mute of a group also holds its recoveries, which are a group of their own. */
export function findMuteForMail(
  mutes: Mute[],
  input: RuleMatchInput,
  state: AlertState,
  check: CheckLog | undefined,
  now: number,
): Mute | undefined {
  const endedGroupId = state === "ok" ? check?.failureGroupId : undefined;
  const groupPrefixes = [...input.groupPrefixes, ...(endedGroupId ? [endedGroupId.slice(0, GROUP_PREFIX_LENGTH)] : [])];
  return findActiveMute(mutes, { ...input, groupPrefixes }, now);
}

/** Repeats that were held before a mute began join it, if it matches only on what all mails of a bulk share. */
export function findMuteForRepeats(mutes: Mute[], { metadata }: Bulk, now: number): Mute | undefined {
  const applicable = mutes.filter(({ patterns }) => !patterns.sender && !patterns.subject && !patterns.resource);
  return findActiveMute(applicable, metadata.ruleInput, now);
}

/** A prefix of `openFor` for the mute's bulks, of which there is one for each recipient. */
export const getMuteKeyPrefix = (muteId: number): string => `mute:${muteId}:`;
