// What has been learnt from one sender's mail to one recipient: hashes and numbers only, in bounded space.

/** The first mail of a group, as the matcher compares it. */
export interface Cluster {
  readonly groupKey: string;
  readonly identity: number;
  /** The day of its latest mail, counted from 1970. */
  readonly lastDay: number;
  /** A later mail had the same parameter values. */
  readonly hasRecurred: boolean;
  readonly specificCount: number;
  readonly failures: Uint32Array;
  readonly messages: Uint32Array;
  /** Parallel arrays. */
  readonly slots: Uint32Array;
  readonly values: Uint32Array;
  readonly sketch: Uint32Array;
  /** The hashes of its `SubjectProfile`, and the span of the resource that was learnt from them, or 0. */
  readonly subject: Uint32Array;
  readonly resourceSpan: number;
}

export interface SenderModel {
  /** The most recently used first. */
  readonly clusters: readonly Cluster[];
  /** The slots whose values were found to vary beside one failure, the latest first. */
  readonly variableSlots: Uint32Array;
  /** The profiles of the checks that have failed, the latest first. */
  readonly failedChecks: readonly Uint32Array[];
}

export const EMPTY_MODEL: SenderModel = {
  clusters: [],
  variableSlots: new Uint32Array(),
  failedChecks: [],
};

/** 32-bit words of all clusters together: 96 KB. A group whose cluster was evicted is still found by an equal mail. */
const MAX_WORD_COUNT = 24_000;
const MAX_CLUSTER_COUNT = 400;
const MAX_LIST_LENGTH = 256;
const KEY_WORD_COUNT = 4;
const HEADER_WORD_COUNT = KEY_WORD_COUNT + 5;

const listArrays = ({ subject, failures, messages, slots, values, sketch }: Cluster): Uint32Array[] => [
  subject,
  failures,
  messages,
  slots,
  values,
  sketch,
];
const countWords = (cluster: Cluster): number =>
  listArrays(cluster).reduce((sum, { length }) => sum + 1 + length, HEADER_WORD_COUNT);

/** Evicts the least recently used clusters and the oldest slots and checks. */
export function createModel(clusters: Cluster[], variableSlots: number[], failedChecks: Uint32Array[]): SenderModel {
  let wordCount = 0;
  const fits = (cluster: Cluster) => {
    wordCount += countWords(cluster);
    return wordCount <= MAX_WORD_COUNT;
  };
  return {
    clusters: clusters.slice(0, MAX_CLUSTER_COUNT).filter(fits),
    variableSlots: Uint32Array.from(variableSlots.slice(0, MAX_LIST_LENGTH)),
    failedChecks: failedChecks.slice(0, MAX_LIST_LENGTH),
  };
}

/** Base64 of 32-bit words: the variable slots, the count and the profiles of the failed checks, then each cluster's header and arrays. Each array follows its length. */
export function encodeModel({ clusters, variableSlots, failedChecks }: SenderModel): string {
  const words = new Uint32Array(
    clusters.reduce(
      (sum, cluster) => sum + countWords(cluster),
      2 + variableSlots.length + failedChecks.reduce((sum, { length }) => sum + 1 + length, 0),
    ),
  );
  const bytes = Buffer.from(words.buffer);
  let offset = 0;
  const writeArray = (array: Uint32Array) => {
    words[offset] = array.length;
    words.set(array, offset + 1);
    offset += 1 + array.length;
  };
  writeArray(variableSlots);
  words[offset++] = failedChecks.length;
  failedChecks.forEach(writeArray);
  for (const cluster of clusters) {
    bytes.write(cluster.groupKey, offset * 4, "hex");
    words.set(
      [cluster.identity, cluster.lastDay, Number(cluster.hasRecurred), cluster.resourceSpan, cluster.specificCount],
      offset + KEY_WORD_COUNT,
    );
    offset += HEADER_WORD_COUNT;
    listArrays(cluster).forEach(writeArray);
  }
  return bytes.toString("base64");
}

export function decodeModel(encoded: string): SenderModel {
  const words = new Uint32Array(Buffer.byteLength(encoded, "base64") >> 2);
  const bytes = Buffer.from(words.buffer);
  bytes.write(encoded, "base64");
  let offset = 0;
  const readWord = () => words[offset++] ?? 0;
  const readArray = () => {
    const length = readWord();
    offset += length;
    return words.subarray(offset - length, offset);
  };
  const variableSlots = readArray();
  const failedChecks = Array.from({ length: Math.min(readWord(), MAX_LIST_LENGTH) }, readArray);
  const clusters: Cluster[] = [];
  while (offset < words.length) {
    const groupKey = bytes.toString("hex", offset * 4, (offset + KEY_WORD_COUNT) * 4);
    offset += KEY_WORD_COUNT;
    clusters.push({
      groupKey,
      identity: readWord(),
      lastDay: readWord(),
      hasRecurred: readWord() === 1,
      resourceSpan: readWord(),
      specificCount: readWord(),
      subject: readArray(),
      failures: readArray(),
      messages: readArray(),
      slots: readArray(),
      values: readArray(),
      sketch: readArray(),
    });
  }
  return { clusters, variableSlots, failedChecks };
}
