// Runs an operator's `split` pattern in bounded time.
import { getErrorCode } from "../../util/errors.ts";

const MAX_TEXT_LENGTH = 64e3;
const BACKTRACKING_TIMEOUT_MS = 20;

/** V8's engine is already loaded and has every feature, but it backtracks, so it runs under a timeout. */
function matchWithTimeout(pattern: RegExp, text: string): string {
  const { runInThisContext } = process.getBuiltinModule("node:vm");
  const name = "bulkdozerMatch";
  Reflect.set(globalThis, name, () => pattern.exec(text));
  try {
    const match: RegExpExecArray | null = runInThisContext(`${name}()`, { timeout: BACKTRACKING_TIMEOUT_MS });
    return match?.[1] ?? match?.[0] ?? "";
  } finally {
    Reflect.deleteProperty(globalThis, name);
  }
}

/** Throws for a lookahead or a backreference, which no linear-time engine has. */
async function matchInLinearTime(pattern: RegExp, text: string): Promise<string> {
  const { RE2JS } = await import("re2js");
  const matcher = RE2JS.compile(RE2JS.translateRegExp(pattern), RE2JS.LOOKBEHINDS).matcher(text);
  if (!matcher.find()) return "";
  return (matcher.groupCount() > 0 ? matcher.group(1) : null) ?? matcher.group() ?? "";
}

/** The first capture group of `pattern` in `text`, else its whole match, else empty. Undefined if neither engine can tell. */
export async function extractSplitValue(pattern: RegExp, text: string): Promise<string | undefined> {
  const start = text.slice(0, MAX_TEXT_LENGTH);
  try {
    return matchWithTimeout(pattern, start);
  } catch (error) {
    if (getErrorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    return matchInLinearTime(pattern, start).catch(() => undefined);
  }
}
