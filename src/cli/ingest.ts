import type { Services } from "../app/services.ts";
import { formatCount, formatPlural } from "../util/text.ts";
import { type CommandDefinition, createStopSignal, defineCommand, JSON_OPTION, withServices } from "./define.ts";
import { formatJson, printLines, printProgress, printWarning } from "./terminal.ts";

async function ingestOnce({ store }: Services, paths: string[], asJson: boolean | undefined): Promise<void> {
  const { readArchives } = await import("../archive/reader.ts");
  const { extractFeaturesInParallel } = await import("../app/index/extract.ts");
  const { createBackgroundStore } = await import("../app/index/background-store.ts");
  const mails = extractFeaturesInParallel(readArchives(paths), process.argv[1] as string);
  const totals = await (await import("../app/index/ingest.ts")).ingestMails(createBackgroundStore(store), mails, {
    onReadFailure: ({ location, error }) => printWarning(`${location}: ${error}`),
    onProgress: (read) => printProgress(`Read ${formatPlural(read, "mail")}`),
  });
  const { readCount: read, addedCount: added, failedCount: failed, skippedCount: skipped } = totals;
  if (failed > 0) process.exitCode = 1;
  const summary = [
    `Read ${formatPlural(read, "mail")}: ${formatCount(added)} new, ${formatCount(read - added)} known already.`,
    failed > 0 && `${formatCount(failed)} could not be read.`,
    skipped > 0 && `Skipped ${formatPlural(skipped, "file")} of other kinds.`,
  ];
  printLines(asJson ? formatJson({ read, added, failed, skipped }) : summary.filter(Boolean).join(" "));
}

export const defineIngest: CommandDefinition = (program) => {
  defineCommand(
    program,
    "ingest [paths...]",
    "index .txt, .eml, .emlx, .msg, mbox and Maildir files as threads; sends nothing",
    "bulkdozer ingest ~/Maildir archive.mbox",
    "bulkdozer ingest --watch /srv/drop",
  )
    .option("--watch <directory>", "keep indexing the files that appear in this directory")
    .option(...JSON_OPTION)
    .action(async (paths: string[], { watch, json: asJson }: { watch?: string; json?: boolean }) => {
      if ((watch === undefined) === (paths.length === 0)) throw new Error("give either paths or --watch");
      if (watch === undefined) return withServices((services) => ingestOnce(services, paths, asJson));
      const stop = createStopSignal();
      await withServices(
        async (services) => (await import("../app/index/watch.ts")).watchDirectory(services, watch, stop),
        {
          resident: true,
        },
      );
    });
};
