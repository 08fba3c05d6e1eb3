// Parses archive entries and extracts their features, which is most of the work of `ingest` and needs no store.
import { availableParallelism } from "node:os";
import { type MessagePort, Worker } from "node:worker_threads";
import { type ArchiveEntry, parseArchiveEntry, type ReadFailure } from "../../archive/reader.ts";
import { describeMail } from "../../threading/doc.ts";
import { createMutex } from "../../util/concurrency.ts";
import { describeError } from "../../util/errors.ts";
import { computeHash } from "../../util/hash.ts";
import { extractMail, type IndexInput } from "./index-input.ts";

type Result = IndexInput | ReadFailure;

/** The worker is not started for a few files. */
const MIN_MAILS_FOR_WORKER = 15;
/** The worker needs work for as long as the main thread takes to commit a batch. */
const MAX_QUEUED = { mails: 100, bytes: 1.5e6 };
/** Bounds the results that wait for an earlier one from the worker. */
const MAX_REORDER_BYTES = 10e6;

async function extractEntry(entry: ArchiveEntry): Promise<Result> {
  try {
    const mail = await parseArchiveEntry(entry);
    const doc = describeMail(entry.name ?? mail.messageId, mail, Date.now());
    return {
      doc,
      size: entry.raw.length,
      source: entry.source && { ...entry.source, hash: computeHash(entry.raw) },
      ...(await extractMail(mail)),
    };
  } catch (error) {
    return { location: entry.location, error: describeError(error) };
  }
}

/** Reads each entry only after the previous result has been consumed. */
export async function* extractFeatures(mails: AsyncIterable<ArchiveEntry | ReadFailure>): AsyncGenerator<Result> {
  for await (const entry of mails) yield "error" in entry ? entry : await extractEntry(entry);
}

/** The worker thread's entry point. It responds in the order of the requests. */
export function runParserWorker(port: MessagePort): void {
  const runExclusive = createMutex();
  port.on("message", (entry: ArchiveEntry) =>
    runExclusive(async () => port.postMessage(await extractEntry({ ...entry, raw: Buffer.from(entry.raw.buffer) }))),
  );
}

interface Job {
  result: Promise<Result> | Result;
  isSettled: boolean;
  bytes: number;
}

class ParserWorker {
  readonly #worker: Worker;
  readonly #queue: { complete(result: Result): void; bytes: number }[] = [];

  constructor(program: string) {
    this.#worker = new Worker(program).on("message", (result: Result) => this.#queue.shift()?.complete(result));
  }

  hasCapacityFor({ raw }: ArchiveEntry): boolean {
    const bytes = this.#queue.reduce((sum, job) => sum + job.bytes, raw.length);
    return this.#queue.length < MAX_QUEUED.mails && bytes < MAX_QUEUED.bytes;
  }

  submit(entry: ArchiveEntry): Job {
    const { promise, resolve } = Promise.withResolvers<Result>();
    const job = { result: promise, isSettled: false, bytes: entry.raw.length };
    const complete = (result: Result) => resolve(Object.assign(job, { result, isSettled: true }).result);
    this.#queue.push({ complete, bytes: job.bytes });
    // A mail may be a small part of a large buffer, all of which would be copied.
    const raw = new Uint8Array(entry.raw);
    this.#worker.postMessage({ ...entry, raw }, [raw.buffer]);
    return job;
  }

  stop(): Promise<unknown> {
    return this.#worker.terminate();
  }
}

/** The same results in the same order as `extractFeatures`. `program` is the file that calls `runParserWorker` in a worker thread. */
export async function* extractFeaturesInParallel(
  mails: AsyncIterable<ArchiveEntry | ReadFailure>,
  program: string,
): AsyncGenerator<Result> {
  const jobs: Job[] = [];
  let worker: ParserWorker | undefined;
  let [count, bytes] = [0, 0];
  try {
    for await (const entry of mails) {
      if (++count === MIN_MAILS_FOR_WORKER && availableParallelism() > 1) worker = new ParserWorker(program);
      let job: Job;
      if ("error" in entry) job = { result: entry, isSettled: true, bytes: 0 };
      else if (worker?.hasCapacityFor(entry)) job = worker.submit(entry);
      else job = { result: await extractEntry(entry), isSettled: true, bytes: entry.raw.length };
      jobs.push(job);
      bytes += job.bytes;
      while (jobs[0] && (jobs[0].isSettled || bytes > MAX_REORDER_BYTES)) {
        bytes -= jobs[0].bytes;
        yield await (jobs.shift() as Job).result;
      }
    }
    for (const { result } of jobs) yield await result;
  } finally {
    await worker?.stop();
  }
}
