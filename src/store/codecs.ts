// The stored JSON of the mail side. A change to a type in memory changes these functions, and never the stored keys.
import type { AlertState } from "../grouping/result.ts";
import type { BulkMetadata } from "../policy/bulk.ts";
import type { BurstLog } from "../policy/burst.ts";
import type { CheckLog } from "../policy/check.ts";
import type { DigestLog } from "../policy/due-time.ts";
import type { MailDetails } from "../policy/mail-details.ts";
import type { ResourceLog } from "../policy/news.ts";

export interface Codec<Value, Stored> {
  encode(value: Value): Stored;
  decode(stored: Stored): Value;
}

/** The column bulk.about. Format 1 has only the first three keys, and a bulk whose mail is deleted has none. */
interface StoredMetadata {
  senders?: string[];
  subject?: string;
  ratio?: number;
  texts?: string[];
  resources?: string[];
  groups?: string[];
  checks?: string[];
  continued?: boolean;
  refused?: boolean;
  wrapped?: boolean;
}

export function encodeMetadata({ ruleInput, ...metadata }: BulkMetadata): string {
  return JSON.stringify({
    senders: ruleInput.senders,
    subject: ruleInput.subject,
    ratio: metadata.compressionRatio,
    texts: ruleInput.matchedTexts,
    resources: ruleInput.resources,
    groups: ruleInput.groupPrefixes,
    checks: metadata.flappingChecks,
    continued: metadata.isContinued,
    refused: metadata.isRefused,
    wrapped: metadata.isWrapped,
  } satisfies StoredMetadata);
}

export function decodeMetadata(json: string, recipient: string): BulkMetadata {
  const stored: StoredMetadata = JSON.parse(json);
  const { senders = [""], subject = "", texts = [], resources = [], groups = [] } = stored;
  return {
    ruleInput: { senders, recipient, subject, matchedTexts: texts, resources, groupPrefixes: groups },
    flappingChecks: stored.checks ?? [],
    compressionRatio: stored.ratio ?? 1,
    isContinued: stored.continued ?? false,
    isRefused: stored.refused ?? false,
    isWrapped: stored.wrapped ?? false,
  };
}

type StoredFields = Record<string, string>;
type StoredMeasurement = [label: string, value: number, text: string, isLowerWorse: boolean];
/** The column mail.details. Format 1 has the fields alone, as an object. */
type StoredDetails = [
  string,
  string,
  string,
  string,
  AlertState,
  boolean,
  string,
  string[],
  StoredMeasurement[],
  StoredFields,
];

export const NO_DETAILS = "{}";

export function encodeDetails(details: MailDetails): string {
  const { checkKey, peerCheckKey, burstKey, resource, state, isNews, from, errorLines, fields } = details;
  const measurements = details.measurements.map(
    (each): StoredMeasurement => [each.label, each.value, each.text, each.isLowerWorse],
  );
  const stored: StoredDetails = [
    checkKey,
    peerCheckKey,
    burstKey,
    resource,
    state,
    isNews,
    from,
    errorLines,
    measurements,
    fields,
  ];
  return JSON.stringify(stored);
}

export function decodeDetails(json: string): MailDetails {
  const stored: StoredDetails | StoredFields = JSON.parse(json);
  const [checkKey, peerCheckKey, burstKey, resource, state, isNews, from, errorLines, rows, fields]: StoredDetails =
    Array.isArray(stored) ? stored : ["", "", "", "", "unknown", false, "", [], [], stored];
  const measurements = rows.map(([label, value, text, isLowerWorse]) => ({ label, value, text, isLowerWorse }));
  return { checkKey, peerCheckKey, burstKey, resource, state, isNews, from, errorLines, measurements, fields };
}

export const RESOURCE_CODEC: Codec<ResourceLog, [number, boolean, [string, number, number[]][]]> = {
  encode: ({ lastAt, isNotified, measurements }) => [
    lastAt,
    isNotified,
    measurements.map(({ key, worstReported, recent }) => [key, worstReported, recent]),
  ],
  decode: ([lastAt, isNotified, measurements]) => ({
    lastAt,
    isNotified,
    measurements: measurements.map(([key, worstReported, recent]) => ({ key, worstReported, recent })),
  }),
};

export const CHECK_CODEC: Codec<CheckLog, [AlertState, number, AlertState, string, number | null, [number, number][]]> =
  {
    encode: ({ state, changedAt, reportedState, failureGroupId, failedAt, failures }) => [
      state,
      changedAt,
      reportedState,
      failureGroupId,
      failedAt,
      failures.map(({ endedAt, duration }) => [endedAt, duration]),
    ],
    decode: ([state, changedAt, reportedState, failureGroupId, failedAt, failures]) => ({
      state,
      changedAt,
      reportedState,
      failureGroupId,
      failedAt,
      failures: failures.map(([endedAt, duration]) => ({ endedAt, duration })),
    }),
  };

export const BURST_CODEC: Codec<BurstLog, [number, number[], number, number]> = {
  encode: (burst) => [burst.lastNewsAt, burst.firstResources, burst.digestCount, burst.lastDigestAt],
  decode: ([lastNewsAt, firstResources, digestCount, lastDigestAt]) => ({
    lastNewsAt,
    firstResources,
    digestCount,
    lastDigestAt,
  }),
};

export const DIGEST_CODEC: Codec<DigestLog, [number, number]> = {
  encode: ({ lastDigestAt, backoffExponent }) => [lastDigestAt, backoffExponent],
  decode: ([lastDigestAt, backoffExponent]) => ({ lastDigestAt, backoffExponent }),
};
