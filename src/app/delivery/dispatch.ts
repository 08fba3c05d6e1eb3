// Sends claimed bulks, each recipient's apart from the others'. A send is recorded only after it has succeeded, so a
// crash between the two repeats it.
import { getFromAddress } from "../../config/load.ts";
import { type Bulk, getDestination } from "../../policy/bulk.ts";
import { loadBodies } from "../../store/bodies.ts";
import { loadLatestBulkMails } from "../../store/mails.ts";
import { createKeyedLimiter, createMutex } from "../../util/concurrency.ts";
import { describeError } from "../../util/errors.ts";
import type { Adapters } from "../adapters.ts";
import { type ClaimedBulks, ClaimLostError, reloadClaimedBulk } from "./outbox.ts";
import { recordFailure, recordSuccess, reserveSendQuota } from "./record-send.ts";

export interface DispatchResult {
  sentCount: number;
  failedCount: number;
  /** The cause of the last failure. */
  error?: string;
}

/** A mail that has just arrived, and goes as it is. */
export interface FreshMail {
  /** Weak, so that mail which queues behind a slow recipient does not stay in memory. The store has it too. */
  raw: WeakRef<Buffer>;
  /** Mails with one key are sent in order, so that a recovery cannot overtake its failure. */
  orderKey: string | undefined;
}

const MAX_SENDS_PER_RECIPIENT = 4;
/** Each holds one digest in memory while it is sent. */
const MAX_RECIPIENTS_PER_FLUSH = 32;

export class Dispatcher {
  readonly #adapters: Adapters;
  readonly #limitByRecipient = createKeyedLimiter(MAX_SENDS_PER_RECIPIENT);
  readonly #runInOrder = createKeyedLimiter(1);
  /** Building a digest takes several times its size in memory. */
  readonly #buildExclusively = createMutex();
  readonly #inProgress = new Set<Promise<unknown>>();

  constructor(adapters: Adapters) {
    this.#adapters = adapters;
  }

  /** Never rejects: a bulk that is not sent stays in the store for the next flush. */
  dispatch(claimed: ClaimedBulks, fresh?: FreshMail): Promise<DispatchResult> {
    const run = () => this.#sendAll(claimed, fresh);
    const result = fresh?.orderKey ? this.#runInOrder(fresh.orderKey, run) : run();
    this.#inProgress.add(result);
    return result.finally(() => this.#inProgress.delete(result));
  }

  async waitForIdle(): Promise<void> {
    await Promise.all(this.#inProgress);
  }

  async #sendAll({ bulks, claim, ignoreCeiling = false }: ClaimedBulks, fresh?: FreshMail): Promise<DispatchResult> {
    const result: DispatchResult = { sentCount: 0, failedCount: 0 };
    const limitRecipients = createKeyedLimiter(MAX_RECIPIENTS_PER_FLUSH);
    const sendQueue = async (address: string, queue: Bulk[]) => {
      for (let bulk = queue.shift(); bulk; bulk = queue.shift()) {
        const current = bulk;
        const remainder = await this.#limitByRecipient(address, () => this.#sendAndRecord(current, result, fresh));
        // The remainder goes next, so that the inbox stays in order. If the store fails, it stays there unsent.
        if (remainder && (await reserveSendQuota(this.#adapters, remainder, ignoreCeiling).catch(() => false)))
          queue.unshift(remainder);
      }
    };
    try {
      const queues = Map.groupBy(bulks, getDestination);
      await Promise.all(Array.from(queues, ([address, queue]) => limitRecipients("", () => sendQueue(address, queue))));
    } finally {
      claim.release();
    }
    return result;
  }

  async #sendAndRecord(bulk: Bulk, result: DispatchResult, fresh?: FreshMail): Promise<Bulk | undefined> {
    const adapters = this.#adapters;
    // If the record fails, the bulk stays unsent in the store, and goes again once the claim has ended.
    const reportError = (error: unknown) => adapters.report({ event: "trouble", error: describeError(error) });
    let remainder: Bulk | undefined;
    try {
      remainder = await this.#send(bulk, fresh);
    } catch (error) {
      if (error instanceof ClaimLostError) return undefined;
      result.failedCount++;
      result.error = describeError(error);
      adapters.report({ event: "send-failed", bulk, error: result.error });
      await recordFailure(adapters, bulk, error).catch(reportError);
      return undefined;
    }
    result.sentCount++;
    adapters.report({ event: "sent", bulk });
    await recordSuccess(adapters, bulk).catch(reportError);
    return remainder;
  }

  /** Sends as much of a bulk as one mail can carry, and returns the remainder. */
  async #send(bulk: Bulk, fresh?: FreshMail): Promise<Bulk | undefined> {
    const adapters = this.#adapters;
    const { digest, remainder } = fresh ? {} : await this.#buildExclusively(() => this.#buildDigest(bulk));
    const raw = digest ?? fresh?.raw.deref() ?? (await this.#loadOriginal(bulk));
    // A digest is our own mail. Some smarthosts refuse the null sender, and another's address fails DMARC.
    const sender = digest ? getFromAddress(adapters.settings) : bulk.sender;
    await adapters.transport.send({ sender, recipient: getDestination(bulk) }, [raw]);
    return remainder;
  }

  async #buildDigest(bulk: Bulk): Promise<{ digest?: Buffer | undefined; remainder?: Bulk | undefined }> {
    const { buildDigest } = await import("./build-digest.ts");
    // A process that took the bulk over may have moved its mails while they were read, which also explains a failure.
    return buildDigest(this.#adapters, bulk).finally(() => reloadClaimedBulk(this.#adapters.store, bulk));
  }

  async #loadOriginal(bulk: Bulk): Promise<Buffer> {
    const { store } = this.#adapters;
    const [raw] = (await loadBodies(store, await loadLatestBulkMails(store, bulk.id, 1))).values();
    if (!raw) throw new Error(`the mail of bulk ${bulk.id} is missing from the store`);
    return raw;
  }
}
