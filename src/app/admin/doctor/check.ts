// What doctor's checks share.
import { spawnSync } from "node:child_process";
import type { Exim, Stanzas } from "../../../transport/exim.ts";
import type { Postfix, PostfixConfig } from "../../../transport/postfix.ts";
import { describeError } from "../../../util/errors.ts";
import type { Adapters } from "../../adapters.ts";

export interface Finding {
  check: string;
  state: "ok" | "failed" | "skipped";
  detail: string;
  fix?: string;
}

export interface DoctorOptions {
  /** The address whose route is checked. By default, the first that is opted in. */
  address?: string | undefined;
  /** Send a test mail to this address. */
  send?: string | undefined;
}

/** `exim` and `postfix` are present where `sendmail` is that server's, and the other two where it calls the filter. */
export interface CheckContext extends Adapters, DoctorOptions {
  exim?: Exim | undefined;
  stanzas?: Stanzas | undefined;
  postfix?: Postfix | undefined;
  postfixConfig?: PostfixConfig | undefined;
  failedChecks: Set<string>;
}

/** Resolves to the detail of a pass, and throws a `CheckError` for a failure. */
export type Check = (context: CheckContext) => Promise<string | { skipped: string }>;

export class CheckError extends Error {
  readonly fix: string;

  constructor(detail: string, fix: string) {
    super(detail);
    this.fix = fix;
  }
}

export function failWithFix(fix: string): (error: unknown) => never {
  return (error) => {
    throw new CheckError(describeError(error), fix);
  };
}

/** The output of `id`, which also knows accounts from a directory service. Empty if there is no such account. */
export function queryAccount(flag: string, user: string): string[] {
  return spawnSync("id", [flag, "--", user], { encoding: "utf8" }).stdout?.match(/\S+/g) ?? [];
}
