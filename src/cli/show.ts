import { pipeline } from "node:stream/promises";
import type { MailView, ShownItem } from "../app/admin/show.ts";
import { type Bulk, getDeliveryState, getDestination } from "../policy/bulk.ts";
import { getErrorCode } from "../util/errors.ts";
import { formatCount, formatPlural, formatSparkline, stripControls, toSingleLine } from "../util/text.ts";
import { formatIsoTime, formatZonedTime } from "../util/time.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION, withServices } from "./define.ts";
import { serializeGroup } from "./groups.ts";
import { formatMute, serializeMute } from "./mute.ts";
import { formatColumns, formatJson, printLines, styleOutput } from "./terminal.ts";

function serializeMail({ mail, bulk, subject }: MailView): object {
  return {
    doc: mail.doc,
    queueId: mail.queue_id,
    subject,
    sender: mail.sender,
    recipient: bulk.recipient,
    group: mail.group_id,
    bulk: bulk.id,
    reason: mail.reason,
    state: getDeliveryState(bulk),
    receivedAt: formatIsoTime(mail.received_at),
    sentAt: formatIsoTime(bulk.sentAt),
  };
}

function serializeItem(item: ShownItem): object {
  if (item.type === "mute") return { type: item.type, ...serializeMute(item.mute) };
  const common = { type: item.type, mails: item.mails.map(serializeMail) };
  if (item.type === "group") return { ...common, ...serializeGroup(item.view) };
  if (item.type === "mail") return { ...common, text: item.text };
  const { id, recipient, count, dueAt, sentAt, error } = item.bulk;
  return { ...common, bulk: id, recipient, count, due: formatIsoTime(dueAt), sentAt: formatIsoTime(sentAt), error };
}

function formatMails(mails: MailView[]): string[] {
  const rows = mails.map(({ mail, bulk, subject }) =>
    [
      formatZonedTime(mail.received_at),
      `${getDeliveryState(bulk)} (${mail.reason})`,
      bulk.recipient,
      mail.group_id,
      String(bulk.id),
      mail.queue_id ?? mail.doc,
      subject,
    ].map((cell) => toSingleLine(cell, 500)),
  );
  return formatColumns([["received", "outcome", "for", "group", "bulk", "id", "subject"], ...rows]);
}

function formatBulk(bulk: Bulk): string[] {
  const state =
    bulk.dueAt === null ? `sent at ${formatZonedTime(bulk.sentAt ?? 0)}` : `due at ${formatZonedTime(bulk.dueAt)}`;
  const title = `Bulk ${bulk.id}: ${formatPlural(bulk.count, "mail")} for ${toSingleLine(getDestination(bulk))}, ${state}`;
  return [
    styleOutput("bold", title),
    ...(bulk.error ? [`Its send failed ${formatPlural(bulk.attempts, "time")}: ${toSingleLine(bulk.error)}`] : []),
  ];
}

function formatItem(item: ShownItem, now: number): string[] {
  if (item.type === "mute") return [formatMute(item.mute, now)];
  if (item.type === "mail")
    return [
      ...formatMails(item.mails),
      "",
      item.text === null ? "Its text was deleted after keep." : stripControls(item.text.trimEnd()),
    ];
  const latest = ["", "The latest mails:", ...formatMails(item.mails)];
  if (item.type === "bulk") return [...formatBulk(item.bulk), ...latest];
  const { group, subject, state, failingResources, trend, mutedUntil } = item.view;
  const rows = [
    ["For", toSingleLine(group.recipient)],
    [
      "Mails",
      `${formatCount(group.count)}, from ${formatZonedTime(group.firstAt)} to ${formatZonedTime(group.lastAt)}`,
    ],
    [`${trend.length} days`, formatSparkline(trend)],
    ["State", state],
    ...(failingResources.length > 0 ? [["Failing", toSingleLine(failingResources.join(", "), 5000)]] : []),
    ...(mutedUntil === null ? [] : [["Muted", `until ${formatZonedTime(mutedUntil)}`]]),
  ];
  return [styleOutput("bold", `Group ${group.id}: ${toSingleLine(subject)}`), ...formatColumns(rows), ...latest];
}

async function printRaw(chunks: AsyncIterable<Buffer>): Promise<void> {
  // A mail's escape codes must not reach a terminal.
  if (process.stdout.isTTY) for await (const chunk of chunks) printLines(stripControls(chunk.toString()));
  else
    await pipeline(chunks, process.stdout).catch((error) =>
      getErrorCode(error) === "EPIPE" ? undefined : Promise.reject(error),
    );
}

export const defineShow: CommandDefinition = (program) => {
  defineCommand(
    program,
    "show <id>",
    "show a filtered mail, a group, a bulk or a mute",
    "bulkdozer show 3f9a1c07b2de",
    "bulkdozer show --raw 1xN2bw-000uaE-1A",
  )
    .option("--raw", "print the mail's bytes: a group's latest, or a bulk's as an mbox")
    .option(...JSON_OPTION)
    .action((id: string, options: { raw?: boolean; json?: boolean }) =>
      withServices(async (services) => {
        if (options.raw && options.json) throw new Error("give either --raw or --json");
        const { readRawMail, showItem } = await import("../app/admin/show.ts");
        if (options.raw) return printRaw(readRawMail(services.store, id));
        const item = await showItem(services, id);
        printLines(...(options.json ? [formatJson(serializeItem(item))] : formatItem(item, services.now())));
      }),
    );
};
