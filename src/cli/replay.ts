import type { ReplayedDigest } from "../app/filter/replay.ts";
import type { Outcome } from "../telemetry/events.ts";
import { formatCount, formatPlural } from "../util/text.ts";
import { formatIsoTime } from "../util/time.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION } from "./define.ts";
import { ReplayReport } from "./replay-report.ts";
import { formatJson, printLines, printProgress, printWarning } from "./terminal.ts";

const serializeOutcome = ({ doc, action, group, reason }: Outcome): object => ({ doc, action, group, reason });

function serializeDigest({ group, docs, sentAt }: ReplayedDigest): object {
  return { action: "digest", group, count: docs.length, at: formatIsoTime(sentAt), docs };
}

export const defineReplay: CommandDefinition = (program) => {
  defineCommand(
    program,
    "replay <paths...>",
    "show what would have reached the inbox from an archive; sends nothing",
    "bulkdozer replay last-month.mbox --maildir inbox",
  )
    .option("--maildir <directory>", "write the resulting inbox there")
    .option(...JSON_OPTION)
    .action(async (paths: string[], { maildir, json }: { maildir?: string; json?: boolean }) => {
      const settings = (await import("../config/load.ts")).loadSettings();
      const mails = (await import("../archive/reader.ts")).readArchives(paths);
      const report = new ReplayReport();
      let skippedCount = 0;
      await (await import("../app/filter/replay.ts")).replayArchive(settings, mails, {
        onReadFailure({ location, error, skipped }) {
          if (skipped) skippedCount++;
          else {
            printWarning(`${location}: ${error}`);
            process.exitCode = 1;
          }
        },
        onDecision: (mail) => (json ? printLines(formatJson(serializeOutcome(mail.outcome))) : report.addMail(mail)),
        onDigest: (digest) =>
          json ? printLines(formatJson(serializeDigest(digest))) : report.addDigest(digest.sentAt, digest.newsDelay),
        onDelivery: maildir ? (await import("../transport/maildir.ts")).openEmptyMaildir(maildir) : () => {},
        onProgress: (doneCount, totalCount) =>
          printProgress(
            totalCount
              ? `Replayed ${formatCount(doneCount)} of ${formatCount(totalCount)}`
              : `Read ${formatPlural(doneCount, "mail")}`,
          ),
      });
      if (skippedCount > 0) printWarning(`skipped ${formatPlural(skippedCount, "file")} of other kinds`);
      if (!json) printLines(...report.format());
    });
};
