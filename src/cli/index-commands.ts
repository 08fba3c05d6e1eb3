import type { CommandDefinition } from "./define.ts";
import { defineExport } from "./export.ts";
import { defineIngest } from "./ingest.ts";
import { defineLookup } from "./lookup.ts";
import { defineSearch } from "./search.ts";
import { defineThreads } from "./threads.ts";

export const INDEX_COMMANDS: CommandDefinition[] = [
  defineIngest,
  defineLookup,
  defineThreads,
  defineSearch,
  defineExport,
];
