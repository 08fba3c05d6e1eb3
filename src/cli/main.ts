import { Command, CommanderError } from "commander";
import metadata from "../../package.json" with { type: "json" };
import { describeError } from "../util/errors.ts";
import type { CommandDefinition } from "./define.ts";
import { flushOutput, printLines, printWarning } from "./terminal.ts";

/** Exim retries on 75 (EX_TEMPFAIL), and a Nagios-style monitor reads 3 as UNKNOWN. */
const FAILURE_EXIT_CODES = new Map([
  ["filter", 75],
  ["status", 3],
]);

export function createProgram(commands: CommandDefinition[]): Command {
  const program = new Command("bulkdozer")
    .description(metadata.description)
    .version(metadata.version)
    // Otherwise `filter -f -V@example.com` would print the version and exit 0, and the mail would be lost.
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({
      writeOut: (text) => printLines(text.trimEnd()),
      outputError: (text) => printWarning(text.replace(/^error: /, "")),
    });
  for (const definition of commands) definition(program);
  return program;
}

export async function main(commands: CommandDefinition[], args: string[]): Promise<never> {
  const failureExitCode = FAILURE_EXIT_CODES.get(args[0] ?? "") ?? 1;
  const exitWithError = (error: unknown): never => {
    // Commander has already printed its own errors.
    if (!(error instanceof CommanderError)) printWarning(describeError(error));
    process.exit(failureExitCode);
  };
  process.on("uncaughtException", exitWithError);
  // Node exits 0 when the event loop is empty, which Exim would treat as a successful delivery.
  process.on("beforeExit", () => exitWithError("stopped before the work was done: an expected callback never came"));
  try {
    await createProgram(commands).parseAsync(args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError && error.exitCode === 0)) exitWithError(error);
  }
  await flushOutput();
  // A connection to a hung server must not keep a finished command alive.
  process.exit();
}
