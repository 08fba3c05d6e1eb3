// The ordered table that gives each line its role. The first rule that matches applies.
import { type AnnotatedText, annotateText } from "./annotate.ts";
import { CAUSE_LABELS, CONTEXT_LABELS, FAILURE_WORDS } from "./lexicon.ts";
import type { Line } from "./segment.ts";
import type { MailForm } from "./token-rules.ts";

/**
 * A `failure` says what went wrong, and a `site` where. A `message` is any other statement of a short mail. A `field`
 * must agree until it is learnt to vary. The `remainder` is compared by similarity, and `context` is ignored.
 */
export type LineRole = "failure" | "site" | "message" | "field" | "remainder" | "context";

export interface LineWindow {
  line: Line;
  /** Annotates the line on first use, so that the rules before it cost no tokenizing. */
  getText(): AnnotatedText;
  /** The nearest lines that are not blank, or `BLANK_LINE` at the ends of the body. */
  previous: Line;
  next: Line;
  previousRule: LineRule;
  /** Counts the lines that are not blank. */
  index: number;
  form: MailForm;
  hasFailure: boolean;
  /** The lines of prose and log records in the mail. */
  proseLineCount: number;
}

export interface LineRule {
  name: string;
  role: LineRole;
  matches(window: LineWindow): boolean;
  /** Bodies. The rule applies to the line that starts with `»`. */
  examples: string[];
  exampleForm?: MailForm;
}

/** Fields further down in a log are program output. */
const MAX_FIELD_INDEX = 40;
const MAX_FIELD_WORD_COUNT = 3;
/** More lines than this beside a failure are program output. */
const MAX_STATEMENT_COUNT = 7;
const EXIT_STATUS =
  /\bexit(?:ed|ing)?(?: with)?(?: (?:error )?(?:code|status|value))?:? -?[1-9]|non-zero (?:exit|code|status)|\*\*\*.* Error \d|\b(?:build|job|step|command|tests?) (?:has )?(?:failed|failure)\W*$/i;
const PROGRESS =
  /^(?:\[?(?:INFO|DEBUG|TRACE)\b|[+$>]+ )|^\W*(?:Download|Upload|Fetch|Clon|Restor|Receiv|Resolv|Unpack|Compil|Install|Remov|Check|Collect|Extract)(?:ing|ed)\b|\d%.*\d ?[kKM]i?B\/s| (?:INFO|DEBUG) /;
const TEST_RESULT =
  /^(?:not ok \d|\d+\) \S|rspec \S+:\d|_{3,} \S+ _{3,}$|E {3}|\S+\.\w{1,5}:\d+:(?:\d+:?)? (?!note|warning))/;
const PASSED_TEST = /^(?:[✓✔√]|ok \d|PASS\b|--- PASS|\[ +OK +\])|\.\.\. ?(?:ok|yes|no|skipped)$| PASSED\b/;
/** A failure word in a commit message or a user's name is no evidence. */
const FREE_TEXT_LABEL = /^(?:commit|initiator|user)/;
const URL_OR_TIMESTAMP =
  /^(?:https?:\/\/[^\s,;]+|(?:[A-Z][a-z]{2},? +|[\d./-]+[ T])*\d\d:\d\d[\d:.+Z -]*(?:(?:UTC|GMT|[A-Z]{1,2}[SDE]T)[\d:.+ -]*)?)$/;

/** A URL or a timestamp has no evidence and is new in most mails, so it is not worth annotating. */
function hasEvidence(window: LineWindow): boolean {
  const { line, form } = window;
  return (URL_OR_TIMESTAMP.test(line.value) ? annotateText(line.label, form) : window.getText()).evidence !== "none";
}

const isCauseField = ({ label }: Line): boolean => CAUSE_LABELS.has(label);
const isInFieldBlock = ({ line, previous, next }: LineWindow): boolean =>
  line.block === "field" && (previous.block === "field" || next.block === "field");

const isStatement = ({ form, hasFailure, proseLineCount }: LineWindow): boolean =>
  form === "notice" && (!hasFailure || proseLineCount <= MAX_STATEMENT_COUNT);

export const LINE_RULES: LineRule[] = [
  {
    name: "quoted-text",
    role: "context",
    matches: ({ line: { block } }) => ["returned", "changes", "source"].includes(block),
    examples: [
      "Changes:\n\n»[ana] Fix the error page",
      "Delivery failed\n\nto ana\nReturn-path: <a@example.com>\n»Subject: Payment failed",
      "a.c:2: error: x\n»    2 | fail(x);",
    ],
  },
  {
    name: "stack-frame",
    role: "site",
    matches: ({ line }) => line.block === "stack",
    examples: ["Error: x\n»    at load (/srv/app/cart.js:10:5)", "BUG: x\n» ring_refill+0x1c/0x20"],
  },
  {
    name: "dump",
    role: "context",
    matches: (window) => {
      const { line, form, next, index } = window;
      if (line.block === "dump") return true;
      if (form !== "trace" || index === 0 || line.block !== "field" || isCauseField(line)) return false;
      if (line.text.startsWith(" = ", line.label.length)) return true;
      return isInFieldBlock(window) && next.block !== "stack" && !FAILURE_WORDS.has(line.noun) && !hasEvidence(window);
    },
    examples: ["Error: x\nDEBUG = False\n»HTTP_REFERER = 'https://example.com/?q=error'"],
    exampleForm: "trace",
  },
  {
    name: "passed-test",
    role: "context",
    matches: ({ line, form }) => form !== "notice" && PASSED_TEST.test(line.text),
    examples: ["»✓ reports an error"],
    exampleForm: "log",
  },
  {
    name: "context-field",
    role: "context",
    matches: (window) =>
      CONTEXT_LABELS.has(window.line.noun) && (FREE_TEXT_LABEL.test(window.line.noun) || !hasEvidence(window)),
    examples: ["»Worker: lab-west", "»Commit: 32cfae4 Fix the error page"],
  },
  {
    name: "exit-status",
    role: "failure",
    matches: ({ line }) => line.text.length < 300 && EXIT_STATUS.test(line.text),
    examples: ['»The command "make" exited with 2.', "»make: *** [all] Error 1"],
  },
  {
    name: "failure-word",
    role: "failure",
    matches: ({ getText, line, form }) =>
      getText().evidence === "failure" && !(form === "log" && /^\W*warn(?:ing)?\b|: warning\b/i.test(line.text)),
    examples: ["»10:00:00 INFO Job payroll failed", "»OSError: no space left (set DEBUG=1)", "»x: command not found"],
  },
  {
    name: "test-result",
    role: "failure",
    matches: ({ line }) => TEST_RESULT.test(line.text),
    examples: ["»  1) Cart adds the tax", "»app.py:3:1: F401 unused import"],
  },
  {
    name: "warning",
    role: "failure",
    matches: ({ getText, hasFailure }) => !hasFailure && getText().evidence === "warning",
    examples: ["»WARNING: /var is at 85%"],
  },
  {
    name: "exception-message",
    role: "failure",
    matches: ({ line, previous, next }) =>
      next.block === "stack" &&
      line.block !== "field" &&
      !["stack", "source"].includes(previous.block) &&
      !next.text.includes('File "'),
    examples: ['»** (throw) "not in order"\n    at sort (/srv/a.js:1:2)'],
    exampleForm: "trace",
  },
  {
    name: "progress",
    role: "context",
    matches: (window) =>
      window.hasFailure &&
      (window.getText().evidence === "none" ? PROGRESS.test(window.line.text) : !isStatement(window)),
    examples: ["»+ git clean -dfx\nerror: x", "»Restored cache in 19s\nerror: x"],
  },
  {
    name: "failure-detail",
    role: "failure",
    matches: ({ line, previous, previousRule, next, form }) => {
      if (previousRule.role !== "failure" || line.label) return false;
      if (previousRule.name === "failure-detail")
        return form === "trace" ? next.block === "stack" : line.indent > 0 && line.indent >= previous.indent;
      return (
        previous.text.endsWith(":") ||
        (form === "trace"
          ? line.block === "prose" && !line.text.startsWith("Traceback")
          : line.indent > previous.indent)
      );
    },
    examples: ["thread panicked at src/a.rs:2:5:\n»attempt to divide by zero"],
  },
  {
    name: "cause-field",
    role: "message",
    matches: ({ line, form, index }) => isCauseField(line) && (form !== "log" || index < MAX_FIELD_INDEX),
    examples: ["»Service: HTTP"],
  },
  {
    name: "field",
    role: "field",
    matches: (window) =>
      isInFieldBlock(window) &&
      window.index < MAX_FIELD_INDEX &&
      window.getText().tokens.length - window.line.label.split(" ").length <= MAX_FIELD_WORD_COUNT,
    examples: ["Priority: Medium\n»Configuration: tiny"],
  },
  {
    name: "statement",
    role: "message",
    matches: isStatement,
    examples: ["»Running job export\nError: timeout"],
  },
];

export const DEFAULT_LINE_RULE: LineRule = {
  name: "output",
  role: "remainder",
  matches: () => true,
  examples: ["»then came the next step"],
  exampleForm: "log",
};

/** Applied after the table, to the lines before the first exit status. */
export const LAST_OUTPUT_RULE: LineRule = {
  name: "last-output",
  role: "failure",
  matches: () => true,
  examples: ["»3 files differ\nBuild failed"],
  exampleForm: "log",
};
