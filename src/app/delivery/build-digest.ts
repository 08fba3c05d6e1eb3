// Turns a claimed bulk into a digest that fits `max_size`, and splits off the mails that do not fit.
import { getEncodedSize } from "../../mime/compose.ts";
import { type Bulk, getMaxArchiveBytes } from "../../policy/bulk.ts";
import { isSameSeverity } from "../../policy/check.ts";
import { decodeDetails } from "../../store/codecs.ts";
import { getBulkTotals, loadLatestBulkMails, moveLaterMails } from "../../store/mails.ts";
import type { Adapters } from "../adapters.ts";
import { loadCurrentChecks } from "./check-states.ts";
import { CODECS, type Codec, compressBulk } from "./compress.ts";
import { Outbox, reloadClaimedBulk } from "./outbox.ts";
import { resolveBulkPolicy } from "./pending.ts";
import { renderDigest } from "./render-digest.ts";

/** More programs open gzip, but zstd takes a fraction of its time on a storm. */
const MAX_GZIP_INPUT_BYTES = 4e6;

/** Keeps the first `count` mails in `bulk`, and moves the others into a remainder bulk with the same claim token. */
async function splitBulk(
  { store, now }: Adapters,
  bulk: Bulk,
  count: number,
  earlier: Bulk | undefined,
): Promise<Bulk> {
  const { kept, remainder } = await store.write(async (sql) => {
    const outbox = await new Outbox(sql, now()).loadCounters();
    const { id, ...stored } = await reloadClaimedBulk(sql, bulk);
    const remainder = earlier
      ? outbox.markChanged(await reloadClaimedBulk(sql, earlier))
      : outbox.create({ ...stored, countedAt: null, attempts: 0, error: null });
    moveLaterMails(sql, id, count, remainder.id);
    Object.assign(remainder, await getBulkTotals(sql, remainder.id));
    const metadata = { ...stored.metadata, isContinued: true };
    const kept = outbox.markChanged({ ...stored, ...(await getBulkTotals(sql, id)), id, metadata });
    outbox.save();
    return { kept, remainder };
  });
  Object.assign(bulk, kept);
  return remainder;
}

/** Whether the only mail of `bulk` reports a state that its check has left since. */
async function isOutdated(adapters: Adapters, bulk: Bulk): Promise<boolean> {
  const [mail] = await loadLatestBulkMails(adapters.store, bulk.id, 1);
  const details = mail && decodeDetails(mail.details);
  const check = details?.checkKey && (await loadCurrentChecks(adapters, [details])).get(details.checkKey);
  return Boolean(details && check && !isSameSeverity(details.state, check.state));
}

/** `digest` is absent for one mail that goes as the original. `bulk` is updated to what the digest carries. */
export async function buildDigest(
  adapters: Adapters,
  bulk: Bulk,
): Promise<{ digest?: Buffer | undefined; remainder?: Bulk | undefined }> {
  const { max_size } = resolveBulkPolicy(adapters.settings, bulk);
  const maxArchiveBytes = getMaxArchiveBytes(max_size);
  let codec: Codec = bulk.bytes > MAX_GZIP_INPUT_BYTES ? CODECS.zstd : CODECS.gzip;
  let remainder: Bulk | undefined;
  while (bulk.count > 1) {
    const { archive, mailCount, size } = await compressBulk(adapters.store, bulk.id, codec, maxArchiveBytes);
    const digest = archive && (await renderDigest(adapters, bulk, { archive, codec, maxSize: max_size }));
    const encodedSize = digest ? getEncodedSize(digest) : Infinity;
    if (digest && encodedSize <= max_size) return { digest, remainder };
    const fittingShare = digest ? max_size / encodedSize : maxArchiveBytes / size;
    if (codec === CODECS.zstd)
      remainder = await splitBulk(adapters, bulk, Math.max(1, Math.floor(mailCount * fittingShare * 0.9)), remainder);
    codec = CODECS.zstd;
  }
  bulk.metadata.isWrapped = await isOutdated(adapters, bulk);
  if (!bulk.metadata.isWrapped) return { remainder };
  const { archive } = await compressBulk(adapters.store, bulk.id, CODECS.gzip, Infinity);
  return {
    digest: await renderDigest(adapters, bulk, { archive: archive as Buffer, codec: CODECS.gzip, maxSize: max_size }),
    remainder,
  };
}
