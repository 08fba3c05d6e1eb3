import { formatCount, toSingleLine } from "../util/text.ts";
import { DAY } from "../util/time.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION, withServices } from "./define.ts";
import { formatSummary, linkNewMail, serializeDoc } from "./doc-output.ts";
import { formatJson, printLines, printProgress, waitForDrain } from "./terminal.ts";

type SearchOptions = Partial<Record<"from" | "to" | "subject" | "since" | "until", string>> & { json?: boolean };

/** Dates are in UTC, as the commands print them. Returns the start and the end of what `text` names. */
async function parseDateRange(
  text: string | undefined,
  flag: string,
): Promise<{ start: number; end: number } | undefined> {
  if (text === undefined) return undefined;
  const input = text.trim();
  const isAmbiguous = /^\d\d?[./-]\d\d?(?:[./-]\d{2,4})?\b/.test(input);
  const [result] = isAmbiguous
    ? []
    : (await import("chrono-node/en")).casual.parse(input, { instant: new Date(), timezone: 0 });
  if (result?.text.length !== input.length || result.end)
    throw new Error(
      `${flag}: found "${input}", allowed is a date such as 2027-01-11, "11 Jan 2027" or "2027-01-11 09:00"`,
    );
  const time = result.start.date().getTime();
  if (result.start.isCertain("hour")) return { start: time, end: time + 1 };
  const start = Math.floor(time / DAY) * DAY;
  const isMonth = !result.start.isCertain("day") && !result.start.isCertain("weekday");
  return { start, end: isMonth ? new Date(start).setUTCMonth(new Date(start).getUTCMonth() + 1) : start + DAY };
}

const splitPattern = (pattern = ""): string[] => pattern.split("*").filter(Boolean);

async function runSearch(words: string[], options: SearchOptions): Promise<void> {
  const terms = (await import("../threading/search-terms.ts")).extractSearchTerms(words.join(" "));
  if (words.length > 0 && terms.length === 0)
    throw new Error(`"${words.join(" ")}" has no letter or digit to search for`);
  const query = {
    author: splitPattern(options.from),
    recipients: splitPattern(options.to),
    subject: options.subject ? [toSingleLine(options.subject)] : [],
    since: (await parseDateRange(options.since, "--since"))?.start,
    until: (await parseDateRange(options.until, "--until"))?.end,
    terms,
  };
  const { searchDocs } = await import("../app/index/search.ts");
  await withServices(async ({ store }) => {
    await linkNewMail(store);
    for await (const page of searchDocs(store, query, (count) =>
      printProgress(`Indexing new mail: ${formatCount(count)}`),
    )) {
      printLines(
        ...page.map(({ doc, sources }) =>
          options.json ? formatJson(serializeDoc(doc, sources)) : `${formatSummary(doc)}  [${toSingleLine(doc.id)}]`,
        ),
      );
      await waitForDrain();
    }
  });
}

export const defineSearch: CommandDefinition = (program) => {
  defineCommand(
    program,
    "search [words...]",
    "find docs by their words, sender, recipients, subject or date",
    "bulkdozer search lease landlord",
    "bulkdozer search --from ana@example.com --since 2024-03-01 --until 2024-03-31",
  )
    .option("--from <pattern>", "part of the sender's name or address; * is any text")
    .option("--to <pattern>", "part of To or Cc; * is any text")
    .option("--subject <text>", "part of the subject")
    .option("--since <date>", "sent on or after this date, in UTC")
    .option("--until <date>", "sent on or before this date, in UTC")
    .option(...JSON_OPTION)
    .action(runSearch);
};
