// The entry point of the start-up snapshot, which serves `filter` alone.
import { startupSnapshot } from "node:v8";
import { defineFilter } from "../cli/filter.ts";
import { createProgram, main } from "../cli/main.ts";
import { warmUpSnapshot } from "./warm-up.ts";

const program = createProgram([defineFilter]);
program.commands[0]?.action(warmUpSnapshot);
void program.parseAsync(["filter"], { from: "user" });

startupSnapshot.setDeserializeMainFunction(() => void main([defineFilter], process.argv.slice(2)));
