// Recognizes stack frames by their general syntax, and selects the code sites that identify a failure.

import { memoize } from "../util/memoize.ts";
import { extractMatch } from "./extract-match.ts";
import { maskName } from "./identifiers.ts";

export interface CodeSite {
  /** The function and the file's base name. */
  name: string;
  lineNumber: string;
  /** The directory or archive, which contains the release's name. */
  build: string;
  isLibrary: boolean;
  /** False for an anonymous function, which only its line number identifies. */
  isNamed: boolean;
}

const MAX_FRAME_LENGTH = 600;
const MAX_SITE_COUNT = 3;

export const PYTHON_FRAME_PATTERN = /^\s*(?:File ".*", line \d+|\S+\.py in \S+\()/;
const FRAME_PATTERN = new RegExp(
  [
    PYTHON_FRAME_PATTERN,
    // at fn (file:1:2), from file:1:in 'fn', at Type.Method() in file:line 1
    /^\s*(?:at|from|bei|à|в) (?:async |new )?(?:[^\s([][^\s(]* ?\(.*\)|\S+:\d+|\S+ \[as )/,
    // #0 file(12): fn(), and 3: crate::fn
    /^\s*(?:#\d+ +(?:0x|\S*[/({]|\w+ \(\w*[=)])|\d+: +(?:0x|<|\S+::|_))/,
    // file:12 alone, with a method, or with an offset
    /^\s*"?\S+\.\w{1,5}:\d+(?::\d+)?(?::in [`'][^']*'|: in .*| \+0x.*|",?)?$/,
    /^\s.* called at \S+ line \d+|^\S+ +in +\S+ +at line \d+/,
    // file:12: Module.function/2, optionally after the library's name
    /^\s+(?:\(\w+ [\d.]+\) \S+:\d+: |\S+:\d+: \S+\/\d+$)/,
    // function+0x1c/0x20
    /^\s*(?:\[[^\]]*\] *)*(?:\? )?[\w.]+\+0x[\da-f]+\/0x/,
  ]
    .map(({ source }) => source)
    .join("|"),
);
const LIBRARY_PATTERN =
  /(?:site|dist)-packages|node_modules|\/(?:vendor|gems|rustc|\.cargo|pkg\/mod)\/|\/usr\/(?:local\/)?(?:lib|share|go)|\bnode:|<anonymous>\)|<internal:|<frozen |[ /](?:java|javax|jakarta|jdk|sun|kotlin|scala|System|Microsoft|org\.(?:apache|eclipse|springframework|hibernate|postgresql|junit)|com\.(?:sun|fasterxml|google|zaxxer|mysql)|io\.(?:netty|undertow))\.|: +<?(?:std|core|alloc)::|\((?:stdlib|kernel|elixir) \d/;
const FRAME_KEYWORD = /^(?:at|from|in|line|file|async|called|new|[{}*]|\d+)$/;

export const isFrame = (line: string): boolean =>
  line.length < MAX_FRAME_LENGTH && /[\d(]/.test(line) && FRAME_PATTERN.test(line);

/** Returns undefined for a frame without a symbol. */
export const parseCodeSite = memoize((line): CodeSite | undefined => {
  if (/ \?\?? /.test(line)) return undefined;
  const bare = line
    .replace(/^\s*#?\d+:?\s|~?\[[^\]]*(?:\.jar|\d\.\d)[^\]]*\]|\+?0x[\da-fx/]+|\/\d+$|\(\w+ [\d.]+\)/g, " ")
    .replace(/\(.*\)(?= called at )|(?<=(?:[)\d]:|\.py in) \S{1,200})\(.*|(?<= )\(\w+=.*\)/, " ")
    .replace(/[^\s"'(]*[\\/]|[-.][\w-]{8,}(?=\.m?js:\d+:\d{3})/g, "");
  const words = (bare.match(/[^\s"'`():,<>]+/g) ?? [])
    .map((word) => maskName(word).value)
    .filter((word) => !FRAME_KEYWORD.test(word));
  return {
    name: words.join(" "),
    lineNumber: extractMatch(/(?:\.\w{1,5}[:(]|line )(\d+)/, bare),
    build: extractMatch(/(?<![^\s"'(])[^\s"'(]*[\\/]|\[[^\]]*\.jar/, line),
    isLibrary: LIBRARY_PATTERN.test(line),
    isNamed: words.length > 1 && !/anonymous|\bblock\b|closure|lambda|<main>|<module>/.test(bare),
  };
});

/** The innermost frames of the program's own code. Outer frames only show how a request got there. */
export function selectSites<T extends { site: CodeSite }>(innermostFirst: T[]): T[] {
  const own = innermostFirst.filter(({ site }) => !site.isLibrary);
  return (own.length > 0 ? own : innermostFirst).slice(0, MAX_SITE_COUNT);
}
