// Stores a batch of mails and decides on each, in one transaction. It reads what the batch needs in a few queries and
// writes at the end, so that a batch costs a remote store a few round trips.
import type { Settings } from "../../config/settings.ts";
import { addMails, type Bulk, createMetadata } from "../../policy/bulk.ts";
import { countSend, type SendCounts } from "../../policy/ceiling.ts";
import { type Decision, decideAction } from "../../policy/decide.ts";
import type { ExemptReason } from "../../policy/exemption.ts";
import { type BypassReason, isFlushStalled, listOverLimitRecipients } from "../../policy/fail-open.ts";
import { createExemptGroupId } from "../../policy/group.ts";
import { findMuteForMail, type Mute } from "../../policy/mute.ts";
import { getEarliestDueTime, loadHeldBytes, loadSendCounts } from "../../store/bulks.ts";
import { DocRegistry } from "../../store/docs.ts";
import type { StoredMail } from "../../store/mails.ts";
import { loadUnexpiredMutes, saveMutes } from "../../store/mutes.ts";
import { NotificationLogRepository } from "../../store/notification-log.ts";
import type { Transaction } from "../../store/sql.ts";
import { Outbox } from "../delivery/outbox.ts";
import { scheduleRepeats, selectBulk } from "./assign.ts";
import { isOwnOutput, resumeRetry } from "./idempotency.ts";
import { type Identification, identifyMail, type MatchedMail } from "./identify.ts";
import { MailWriter, serializeDetails } from "./mail-writer.ts";
import { listStateKeys } from "./match.ts";
import type { ClassifiedMail, IntakeResult } from "./types.ts";

class IntakeTransaction {
  readonly log: NotificationLogRepository;
  readonly #sql: Transaction;
  readonly #now: number;
  readonly #outbox: Outbox;
  readonly #mails: MailWriter;
  readonly #usedMutes = new Set<Mute>();
  #docs!: DocRegistry;
  #sendCounts!: Map<string, SendCounts>;
  #mutes: Mute[] = [];
  #overLimitRecipients: string[] = [];
  #isStalled = false;

  constructor(sql: Transaction, now: number) {
    this.log = new NotificationLogRepository(sql, now);
    this.#sql = sql;
    this.#now = now;
    this.#outbox = new Outbox(sql, now);
    this.#mails = new MailWriter(sql);
  }

  async load(mails: ClassifiedMail[], maxHeld: number): Promise<void> {
    const [sql, now] = [this.#sql, this.#now];
    const [docs, sendCounts, mutes, earliestDueAt, { counters }] = await Promise.all([
      DocRegistry.load(
        sql,
        mails.map(({ draft }) => draft),
      ),
      loadSendCounts(sql, [...new Set(mails.map(({ envelope }) => envelope.recipient))], now),
      loadUnexpiredMutes(sql, now),
      getEarliestDueTime(sql),
      this.#outbox.loadCounters(),
      this.#mails.loadEarlierAttempts(mails),
      this.log.states.load(
        mails.flatMap(({ analysis, envelope }) => (analysis ? listStateKeys(analysis, envelope.recipient) : [])),
      ),
    ]);
    [this.#docs, this.#sendCounts, this.#mutes] = [docs, sendCounts, mutes];
    this.#isStalled = isFlushStalled(earliestDueAt, counters.flushedAt, now);
    if (counters.heldBytes > maxHeld)
      this.#overLimitRecipients = listOverLimitRecipients(await loadHeldBytes(sql), maxHeld);
  }

  /** The result for a mail that the store already has, and that needs no decision. */
  async findDuplicate(mail: ClassifiedMail): Promise<IntakeResult | undefined> {
    const earlier = this.#mails.findEarlierAttempt(mail);
    if (earlier) return resumeRetry(this.#sql, this.#outbox, earlier);
    const doc = !mail.isArchived && this.#docs.find(mail.draft);
    if (!doc || !(await isOwnOutput(this.#sql, doc, mail))) return undefined;
    return { outcome: { doc: doc.id, action: "defer", group: "", reason: "loop" } };
  }

  admitExempt(mail: ClassifiedMail, reason: ExemptReason): Promise<IntakeResult> {
    const { recipient } = mail.envelope;
    const group = createExemptGroupId(this.#outbox.counters.nextId, this.#now);
    const metadata = createMetadata(recipient, { ...mail.ruleInput, subject: mail.draft.subject });
    const bulk = this.#outbox.create({ kind: "exempt", recipient, origin: "", group, metadata });
    return this.#store(mail, bulk, { action: "deliver", group, reason });
  }

  async admitMatched(mail: ClassifiedMail, matched: MatchedMail): Promise<IntakeResult> {
    const decision = this.#decide(mail, matched);
    const { action, reason, next, isNews } = decision;
    const bulk = await selectBulk(this.#outbox, matched, decision);
    const columns = { host: matched.result.host, details: serializeDetails(mail, matched, isNews) };
    const result = await this.#store(mail, bulk, { action, group: next.group.id, reason }, columns);
    if (bulk.kind === "repeats") scheduleRepeats(bulk, matched, decision);
    return { ...result, evaluation: { ...matched, decision } };
  }

  save(): void {
    this.#mails.save();
    this.#docs.save(this.#sql);
    this.log.save(this.#sql);
    saveMutes(this.#sql, this.#usedMutes);
    this.#outbox.save();
  }

  #decide(
    { envelope: { recipient }, mail, peer }: ClassifiedMail,
    { problem, policy, ruleInput }: MatchedMail,
  ): Decision {
    const sendCounts = this.#sendCounts.get(recipient) as SendCounts;
    const entries = this.log.getEntries(problem, policy.remember);
    const context = {
      recipient,
      messageId: mail.messageId.slice(0, 1000),
      peer,
      sendCounts,
      ceiling: policy.ceiling,
      bypassReason: this.#findBypassReason(recipient),
      mute: findMuteForMail(this.#mutes, ruleInput, problem.state, entries.check, this.#now),
    };
    const decision = decideAction(problem, entries, context, this.#now);
    this.log.setEntries(problem, decision.next, policy.remember);
    if (decision.action === "deliver") countSend(sendCounts, problem.sender);
    if (decision.reason === "muted") {
      decision.mute.heldCount++;
      this.#usedMutes.add(decision.mute);
    }
    return decision;
  }

  #findBypassReason(recipient: string): BypassReason | undefined {
    if (this.#overLimitRecipients.includes(recipient)) return "held-limit";
    return this.#isStalled ? "flush-stalled" : undefined;
  }

  async #store(
    mail: ClassifiedMail,
    bulk: Bulk,
    outcome: Omit<IntakeResult["outcome"], "doc">,
    columns?: Pick<StoredMail, "host" | "details">,
  ): Promise<IntakeResult> {
    const [outbox, now, bytes] = [this.#outbox, this.#now, mail.raw.length];
    const id = outbox.counters.nextId++;
    const isKnownDoc = this.#docs.find(mail.draft) !== undefined;
    const doc = this.#docs.registerDoc({ ...mail.draft, pending_mail: id, seen_at: now }).id;
    const placement = { id, bulk: bulk.id, doc, group_id: outcome.group, reason: outcome.reason, received_at: now };
    await this.#mails.add(mail, { ...placement, ...columns }, isKnownDoc);
    addMails(bulk, { sender: mail.envelope.sender, count: 1, bytes, firstAt: now, lastAt: now });
    outbox.counters.heldBytes += bytes;
    outbox.counters.mailsIn++;
    return {
      outcome: { doc, ...outcome },
      claimed: outcome.action === "deliver" ? await outbox.claim([bulk]) : undefined,
    };
  }
}

export async function admitMails(
  sql: Transaction,
  mails: ClassifiedMail[],
  settings: Settings,
  now: number,
): Promise<IntakeResult[]> {
  const transaction = new IntakeTransaction(sql, now);
  await transaction.load(mails, settings.max_held);

  // Matching does not depend on the decisions, so it runs first, and their log entries load in one query.
  const identified: [ClassifiedMail, Identification][] = [];
  for (const mail of mails) identified.push([mail, await identifyMail(transaction.log.states, mail, settings, now)]);
  await transaction.log.loadProblems(identified.flatMap(([, found]) => (found.exemption ? [] : found.problem)));

  const results: IntakeResult[] = [];
  for (const [mail, found] of identified) {
    const admit = () =>
      found.exemption ? transaction.admitExempt(mail, found.exemption) : transaction.admitMatched(mail, found);
    results.push((await transaction.findDuplicate(mail)) ?? (await admit()));
  }
  transaction.save();
  return results;
}
