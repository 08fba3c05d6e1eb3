import type { DoctorOptions, Finding } from "../app/admin/doctor/check.ts";
import { describeError } from "../util/errors.ts";
import { toSingleLine } from "../util/text.ts";
import { type CommandDefinition, defineCommand, JSON_OPTION, withServices } from "./define.ts";
import { formatJson, printLines, styleOutput } from "./terminal.ts";

const COLORS = { ok: "green", failed: "red", skipped: "dim" } as const;

const serializeFinding = ({ check, state, detail, fix }: Finding): object => ({ check, state, detail, fix });

function formatFinding({ check, state, detail, fix }: Finding): string {
  return `${styleOutput(COLORS[state], state.padEnd(8))}${check}: ${toSingleLine(detail)}${fix ? `\n        fix: ${toSingleLine(fix)}` : ""}`;
}

export const defineDoctor: CommandDefinition = (program) => {
  defineCommand(
    program,
    "doctor [address]",
    "check the installation, and the route of an opted-in address",
    "bulkdozer doctor",
    "bulkdozer doctor ops@example.com --send ops@example.com",
  )
    .option("--send <address>", "also send a test mail there")
    .option(...JSON_OPTION)
    .action(async (address: string | undefined, options: DoctorOptions & { json?: boolean }) => {
      const printFinding = (finding: Finding) => {
        if (finding.state === "failed") process.exitCode = 1;
        printLines(options.json ? formatJson(serializeFinding(finding)) : formatFinding(finding));
      };
      await withServices(async (services) => {
        printFinding({ check: "settings", state: "ok", detail: "all are valid" });
        const { runChecks } = await import("../app/admin/doctor/run.ts");
        for await (const finding of runChecks(services, { address, send: options.send })) printFinding(finding);
      }).catch((error) =>
        printFinding({
          check: "settings",
          state: "failed",
          detail: describeError(error),
          fix: "correct it, and run doctor again",
        }),
      );
    });
};
