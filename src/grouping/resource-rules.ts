// The ordered table of forms in which a mail names the thing that has failed.
import {
  COPULAS,
  OUTAGE_WORDS,
  RECOVERY_WORDS,
  RESOURCE_NOUNS,
  STOP_WORDS,
  SUCCESS_WORDS,
  WARNING_WORDS,
} from "./lexicon.ts";

export interface ResourceRule {
  name: string;
  /**
   * Applied to lower-case text, because a large case-insensitive pattern is slow to compile. It needs the flag `d`.
   * The first group that matches is the name.
   */
  pattern: RegExp;
  /** Text that every match contains. Without it the pattern is not even compiled. */
  literal?: string;
  /** By default a rule applies to the subject of a mail without a stack. The body is the first line of a short one. */
  scope?: "any-subject" | "subject-or-body";
  /** Each host has its own resource of this name, and numbered names form one group. */
  isPerHost?: boolean;
  /** The name is between the braces. */
  examples: string[];
}

const joinWords = (...sets: Set<string>[]): string => `(?:${sets.flatMap((words) => [...words]).join("|")})`;
const STATE = `${joinWords(OUTAGE_WORDS, SUCCESS_WORDS, RECOVERY_WORDS, WARNING_WORDS, STOP_WORDS)}(?![\\w-])`;
const NOUN = joinWords(RESOURCE_NOUNS);
const COPULA = joinWords(COPULAS);
/** The start of a clause: the start of the line, or the end of a tag or label. */
const CLAUSE = String.raw`(?:^[^\w\u00c0-\u1fff\u3040-\ud7a3/[]*|[:\]|] +)`;
/**
 * A word that is no plain word: `db2`, `r-cran-sf`, `backup.service`. The lookbehind requires a separator or a final
 * digit, because `_` or a digit in the repeated group would backtrack exponentially.
 */
const IDENTIFIER = String.raw`[a-z][\w+]*(?:[-./@][\w+]+)*(?<=\d|[-_./@][\w+]+)`;
const createPattern = (source: string): RegExp => new RegExp(source, "d");

export const RESOURCE_RULES: ResourceRule[] = [
  {
    name: "cron-job",
    scope: "any-subject",
    pattern: /^cron <\S+> +(.+)/d,
    examples: ["Cron <root@db1> {/srv/bin/sync --all}"],
  },
  {
    name: "tag-before-state",
    literal: "] [",
    scope: "any-subject",
    pattern: createPattern(String.raw`\[([^\]]+)\] \[[^\w\]]*${STATE}\]`),
    examples: ["[{Blog}] [🔴 Down] timeout"],
  },
  {
    name: "numbered-build",
    literal: "#",
    scope: "any-subject",
    pattern: /(?:^|: +|\] +)(?!build |job )([a-z][^\s:#]*(?: » [^\s:#]+)*)(?: - build)? ?# ?\d+(?:$| [-(])/d,
    examples: [
      "Build failed in Jenkins: {Yawi-2D} #12",
      "Broken: {shop/cart}#41 (main)",
      "{nightly} - Build # 7 - Failure!",
    ],
  },
  {
    name: "address",
    scope: "any-subject",
    literal: ".",
    pattern: /(?:^|[:\]] )(https?:\/\/[^\s?]+|\d+\.\d+\.\d+\.\d+(?::\d+)?) (?:is|was|ist|est|returned) /d,
    examples: ["{https://shop.example.com/cart} is down", "{192.0.2.5} is DOWN"],
  },
  {
    name: "device",
    literal: "/",
    scope: "subject-or-body",
    isPerHost: true,
    pattern:
      /(\/dev\/(?!null|std|tty)[\w/-]+(?: \[\w*\d\])?)|(?:^|\s)(\/[\w/.-]*)(?= (?:is|at|has|ist|est) .{0,12}\d ?%)/d,
    examples: ["Device: {/dev/sda} [SAT], 8 pending sectors", "Disk usage on {/} is 86%"],
  },
  {
    name: "subject-of-state",
    scope: "subject-or-body",
    isPerHost: true,
    pattern: createPattern(
      String.raw`${CLAUSE}(?:(?:the|der|die|le|la|el) )?(?:${NOUN} )?(?!all |#)([^\s:[\]|*][^:[\]|]{0,120}?)(?: on [\w.-]+)?(?: ${COPULA})+ (?:(?:not|no longer|nicht|to) )?${STATE}`,
    ),
    examples: [
      "{db2} is DOWN",
      "🟥 {City archive (API)} is down (403 in 0 ms)",
      "watcher: Computer {Windows} marked offline",
      "Dienst {nginx} ist ausgefallen",
    ],
  },
  {
    name: "name-after-noun",
    pattern: createPattern(
      String.raw`\b${NOUN}:? (?:(?:for|of) )?(?:["'“]([^"'”]+)["'”]|(${IDENTIFIER})(?![\w.-]*[:=])|([a-z]+)(?= (?:\(.*\) )?${STATE}))`,
    ),
    examples: [
      "Certificate for {shop.example.com} expires",
      'ALARM: "{api latency}" in eu-west-1',
      "job {reindex} (run 5) failed",
    ],
  },
  {
    name: "failed-unit",
    scope: "subject-or-body",
    pattern: createPattern(
      String.raw`(?<!\w)${NOUN} (?:(${IDENTIFIER}|[a-z]+):? (?:has |est en )?${STATE}|(?<= service )(\S+)$)`,
    ),
    examples: ["Unit {backup.service} failed", "Does not exist Service {nginx}"],
  },
  {
    name: "resource-field",
    scope: "subject-or-body",
    literal: ":",
    pattern: createPattern(String.raw`^${NOUN}: +([^\s:,]+(?: [^\s:,]+){0,2})$`),
    examples: ["Database: {shop}"],
  },
  {
    name: "leading-name",
    pattern: createPattern(
      `${CLAUSE}(?:(${IDENTIFIER})(?= ${COPULA} |:? ${STATE})|([a-z]+)(?= (?!warn)${STATE}(?:$| on )))`,
    ),
    examples: ["{r-cran-sf} is marked for removal", "{nginx} stopped"],
  },
  {
    name: "name-after-state",
    pattern: createPattern(
      String.raw`\b(?!warn)${STATE}(?:\]:?|:| [-|]| (?:for|build of)) (${IDENTIFIER}|[a-z]+$)(?![\w.-]*[:=(])`,
    ),
    examples: ["DOWN: {shop.example.com}", "DOWN | {photos}", "Backup failed for {photos}"],
  },
];
