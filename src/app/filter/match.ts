// Reads and writes the learnt state around the pure matcher.
import { ALGORITHM_VERSION, type MailAnalysis } from "../../grouping/analyze.ts";
import { matchMail } from "../../grouping/match.ts";
import { decodeModel, EMPTY_MODEL, encodeModel, type SenderModel } from "../../grouping/model.ts";
import type { GroupingResult } from "../../grouping/result.ts";
import type { StateRepository } from "../../store/state.ts";
import { computeHash } from "../../util/hash.ts";
import { DAY } from "../../util/time.ts";

/** Stored as one JSON string, which is encoded once for a batch, when the repository saves it. */
class StoredModel {
  readonly model: SenderModel;

  constructor(model: SenderModel) {
    this.model = model;
  }

  toJSON(): string {
    return encodeModel(this.model);
  }
}

/** A storm's mails come from one sender, so the model that was decoded last is usually the next one needed. */
let lastDecoded = { encoded: "", model: EMPTY_MODEL };

const getModelKey = ({ initial }: MailAnalysis, recipient: string): string =>
  `sender:${ALGORITHM_VERSION}:${computeHash([recipient, initial.sender])}`;

/** The keys that `matchWithState` is sure to read, so that a batch of mails loads them in one query. */
export function listStateKeys(analysis: MailAnalysis, recipient: string): string[] {
  return [getModelKey(analysis, recipient)];
}

/** Matches a mail against what was learnt from its sender, and sets the next learnt state in `states`. */
export async function matchWithState(
  states: StateRepository,
  analysis: MailAnalysis,
  { recipient, remember, now }: { recipient: string; remember: number; now: number },
): Promise<GroupingResult> {
  const key = getModelKey(analysis, recipient);
  await states.load([key]);
  const stored = states.getState<string | StoredModel>(key, now) ?? "";
  if (typeof stored === "string" && stored !== lastDecoded.encoded)
    lastDecoded = { encoded: stored, model: decodeModel(stored) };
  const previous = typeof stored === "string" ? lastDecoded.model : stored.model;
  const { result, model } = matchMail(analysis, previous, now, remember);
  // A model that is in use changes at least once a day, which renews its expiry time.
  if (model !== previous) states.setState(key, new StoredModel(model), now + remember + DAY);
  return result;
}
