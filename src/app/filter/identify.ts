// Finds the problem that a mail is about, or the reason why it is exempt, from what the store has learnt.
import type { Settings } from "../../config/settings.ts";
import type { GroupingResult } from "../../grouping/result.ts";
import { type ExemptReason, listRepetitionLimits } from "../../policy/exemption.ts";
import { type IdentifiedProblem, identifyProblem } from "../../policy/problem.ts";
import type { StateRepository } from "../../store/state.ts";
import { computeHash } from "../../util/hash.ts";
import { matchWithState } from "./match.ts";
import type { ClassifiedMail } from "./types.ts";

export type MatchedMail = IdentifiedProblem & { result: GroupingResult; exemption?: undefined };
export type Identification = MatchedMail | { exemption: ExemptReason };

/** Counts the mail towards its repetition limits, and returns true if it is past one. */
async function countRepetition(
  states: StateRepository,
  reason: ExemptReason,
  { envelope, mail, raw }: ClassifiedMail,
  groupKey: string,
  now: number,
): Promise<boolean> {
  // Two password resets may differ only in a link's target, which the text leaves out.
  const exactHash =
    reason === "login-code" ? mail.exact + computeHash(raw.subarray(raw.indexOf("\n\n") + 1)) : mail.exact;
  const limits = listRepetitionLimits(reason, {
    recipient: envelope.recipient,
    from: mail.from.address,
    exactHash,
    groupKey,
  });
  await states.load(limits.map(({ key }) => key));
  let isPastLimit = false;
  for (const { key, maxCount, ttlMs } of limits) {
    const count = (states.getState<number>(key, now) ?? 0) + 1;
    states.setState(key, count, now + ttlMs);
    isPastLimit ||= count > maxCount;
  }
  return isPastLimit;
}

export async function identifyMail(
  states: StateRepository,
  mail: ClassifiedMail,
  settings: Settings,
  now: number,
): Promise<Identification> {
  const { analysis, exemption, envelope, ruleInput, splitValues } = mail;
  if (!analysis) return { exemption: exemption ?? "unparsed" };
  if (exemption && !(await countRepetition(states, exemption, mail, analysis.initial.groupKey, now)))
    return { exemption };
  const result = await matchWithState(states, analysis, {
    recipient: envelope.recipient,
    remember: mail.policy.remember,
    now,
  });
  const identified = identifyProblem(result, ruleInput, settings, splitValues);
  return identified.policy.pass ? { exemption: "rule" } : { ...identified, result };
}
