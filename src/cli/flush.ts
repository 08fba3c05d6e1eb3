import type { DispatchResult } from "../app/delivery/dispatch.ts";
import { formatPlural } from "../util/text.ts";
import { type CommandDefinition, defineCommand, withServices } from "./define.ts";

export function throwIfFailed(results: DispatchResult[]): void {
  const failedCount = results.reduce((sum, result) => sum + result.failedCount, 0);
  const cause = results.findLast(({ error }) => error)?.error;
  if (failedCount > 0) throw new Error(`${formatPlural(failedCount, "send")} failed, to be tried again: ${cause}`);
}

export const defineFlush: CommandDefinition = (program) => {
  defineCommand(
    program,
    "flush",
    "send the bulks that are due, and delete what has expired",
    "bulkdozer flush",
    "bulkdozer flush --all",
  )
    .option("--all", "send all held mail now, whatever the ceiling, the backoff and any mute")
    .action(({ all }: { all?: boolean }) =>
      withServices(
        async (services) => {
          const { runFlush } = await import("../app/admin/timer.ts");
          throwIfFailed(await runFlush(services, all ? () => true : undefined));
        },
        { lenient: true },
      ),
    );
};
