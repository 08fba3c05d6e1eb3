import type { Envelope, Mail } from "../../mime/mail.ts";
import type { Decision } from "../../policy/decide.ts";
import type { PeerState } from "../../policy/news.ts";
import type { IdentifiedProblem } from "../../policy/problem.ts";
import type { Outcome } from "../../telemetry/events.ts";
import type { Doc } from "../../threading/doc.ts";
import type { ClaimedBulks } from "../delivery/outbox.ts";
import type { Classification } from "./classify.ts";

/** A mail for one recipient, with all that is known of it before the store is read. */
export interface ClassifiedMail extends Classification {
  envelope: Envelope;
  raw: Buffer;
  rawHash: string;
  mail: Mail;
  draft: Doc;
  peer: PeerState;
  /** The key of its check in the cache, or empty. */
  peerCheckKey: string;
  /** From `replay`, where a later copy of a mail is no loop. */
  isArchived: boolean;
}

/** What became of a mail, and what its caller must now send. */
export interface IntakeResult {
  outcome: Outcome;
  /** Absent for exempt mail and for a retry. */
  evaluation?: (IdentifiedProblem & { decision: Decision }) | undefined;
  claimed?: ClaimedBulks | undefined;
}
