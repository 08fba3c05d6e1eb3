import type { CommandDefinition } from "./define.ts";
import { defineDiscard } from "./discard.ts";
import { defineDoctor } from "./doctor.ts";
import { defineExplain } from "./explain.ts";
import { defineFilter } from "./filter.ts";
import { defineFlush } from "./flush.ts";
import { defineGroups } from "./groups.ts";
import { INDEX_COMMANDS } from "./index-commands.ts";
import { defineMute } from "./mute.ts";
import { definePrune } from "./prune.ts";
import { defineRelease } from "./release.ts";
import { defineReplay } from "./replay.ts";
import { defineServe } from "./serve.ts";
import { defineShow } from "./show.ts";
import { defineSnapshot } from "./snapshot.ts";
import { defineStatus } from "./status.ts";
import { defineUnmute } from "./unmute.ts";

export const COMMANDS: CommandDefinition[] = [
  defineFilter,
  defineFlush,
  defineServe,
  defineReplay,
  defineExplain,
  ...INDEX_COMMANDS,
  defineStatus,
  defineGroups,
  defineShow,
  defineMute,
  defineUnmute,
  defineRelease,
  defineDiscard,
  definePrune,
  defineDoctor,
  defineSnapshot,
];
