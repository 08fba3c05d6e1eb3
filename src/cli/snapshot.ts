import { type CommandDefinition, defineCommand } from "./define.ts";
import { printLines } from "./terminal.ts";

export const defineSnapshot: CommandDefinition = (program) => {
  defineCommand(
    program,
    "snapshot",
    "rebuild the start-up snapshot, after installing Bulkdozer or upgrading Node",
    "sudo bulkdozer snapshot",
  ).action(async () => {
    const path = (await import("../app/admin/snapshot.ts")).writeSnapshot();
    printLines(
      path
        ? `Wrote ${path}.`
        : "The Node binary has no real modification time to identify it by, so Bulkdozer starts without a snapshot.",
    );
  });
};
