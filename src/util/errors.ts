import { toSingleLine } from "./text.ts";

/** One line that names the cause, without the password of any URL in it. */
export function describeError(error: unknown): string {
  const cause = error instanceof AggregateError ? error.errors[0] : error;
  return toSingleLine(redactPassword(cause instanceof Error ? cause.message : String(cause)));
}

/** A password may hold any character, so this hides too much rather than too little. */
export function redactPassword(text: string): string {
  return text.replace(/((?:^|[?&\s"])\w*password=)[^&]*/gi, "$1***").replace(/(:\/\/[^\s:/]*:).*@/s, "$1***@");
}

/** A bare `/`, `?` or `#` ends a URL's login early. The rest of the password would be looked up as a host, and logged. */
export function assertPasswordIsEncoded(url: string): void {
  if (/:\/\/[^/?#]*[/?#].*@/s.test(url)) {
    throw new Error("percent-encode the URL's password: / is %2F, ? is %3F, # is %23 and the at sign is %40");
  }
}

export function getErrorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
