import type { Command } from "commander";
import type { ServiceOptions, Services } from "../app/services.ts";

/** Adds a command to the program. Commands load their code when they run, so that each pays only for its own. */
export type CommandDefinition = (program: Command) => void;

export const JSON_OPTION = ["--json", "print one JSON object a line"] as const;

export function defineCommand(program: Command, usage: string, summary: string, ...examples: string[]): Command {
  const lines = examples.map((example) => `  ${example}`).join("\n");
  return program
    .command(usage)
    .description(summary)
    .addHelpText("after", `\nExample${examples.length > 1 ? "s" : ""}:\n${lines}`);
}

export async function withServices<T>(work: (services: Services) => Promise<T>, options?: ServiceOptions): Promise<T> {
  return (await import("../app/services.ts")).withServices(work, options);
}

/** Aborts on SIGTERM or SIGINT. A second signal ends the process at once. */
export function createStopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ["SIGTERM", "SIGINT"]) process.once(name, () => controller.abort());
  return controller.signal;
}
