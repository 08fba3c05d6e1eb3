// Asks a local Exim how it is configured. Nothing here sends mail or needs privilege.
import { existsSync, readFileSync } from "node:fs";
import { DAY, HOUR, MINUTE, SECOND } from "../util/time.ts";
import { runProgram } from "./sendmail.ts";

/** The shipped router and pipe transport, as Exim has read them. */
export interface Stanzas {
  /** The opt-in list. Undefined where the router chooses its mail in another way. */
  listPath: string | undefined;
  /** Whether the router distinguishes the ports on which mail comes in. */
  isByPort: boolean;
  /** Whether the routers are recent enough to keep a probe out of every inbox. */
  acceptsProbes: boolean;
  user: string;
  path: string;
}

const DEBIAN_PID_FILE = "/run/exim4/exim.pid";
const TIME_UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };

const splitList = (text: string): string[] => text.split(/[\s:]+/).filter(Boolean);
const findOption = (output: string, name: string): string => new RegExp(`^${name} = (.*)`, "m").exec(output)?.[1] ?? "";

export class Exim {
  readonly #sendmail: string;

  constructor(sendmail: string) {
    this.#sendmail = sendmail;
  }

  #query(...args: string[]): Promise<string> {
    return runProgram(this.#sendmail, args, "ignore");
  }

  async getVersion(): Promise<string> {
    const version = /Exim version \S+/.exec(await this.#query("-bV"))?.[0];
    if (!version) throw new Error(`${this.#sendmail} is not Exim`);
    return version;
  }

  /** The items of a main option that is a list. */
  async getOption(name: string): Promise<string[]> {
    return splitList(findOption(await this.#query("-bP", name), name));
  }

  async listRouters(): Promise<string[]> {
    return splitList(await this.#query("-bP", "router_list"));
  }

  async getStanzas(): Promise<Stanzas> {
    const [router, transport, routers] = await Promise.all([
      this.#query("-bP", "router", "bulkdozer"),
      this.#query("-bP", "transport", "bulkdozer_pipe"),
      this.listRouters(),
    ]);
    const condition = findOption(router, "condition");
    return {
      listPath: /lsearch\*@\{([^}]+)\}/.exec(condition)?.[1],
      isByPort: /(?:received|interface)_port/.test(condition),
      acceptsProbes: routers.includes("bulkdozer_probe"),
      user: findOption(transport, "user"),
      path: findOption(transport, "path"),
    };
  }

  async isListed(address: string, listPath: string): Promise<boolean> {
    const quoted = address.replace(/[\\${}]/g, "\\$&");
    return (await this.#query("-be", `\${lookup{${quoted}}lsearch*@{${listPath}}{yes}{no}}`)).trim() === "yes";
  }

  /** The final router of `address`, and each address on the way. Ours hides from this query. Throws if none takes it. */
  async traceRoute(address: string): Promise<{ router: string | undefined; addresses: string[] }> {
    const output = await this.#query("-bt", "--", address);
    const addresses = Array.from(output.matchAll(/^(?: +<-- )?(\S+@\S+)/gm), (match) => match[1] as string);
    return { router: /router = ([^\s,]+)/.exec(output)?.[1], addresses };
  }

  /** From the running daemon's arguments. Undefined if no daemon runs the queue. */
  async getQueueInterval(): Promise<number | undefined> {
    const pidFile = (await this.getOption("pid_file_path"))[0] ?? DEBIAN_PID_FILE;
    const commandLine = existsSync(pidFile) && `/proc/${Number.parseInt(readFileSync(pidFile, "utf8"), 10)}/cmdline`;
    if (!commandLine || !existsSync(commandLine)) return undefined;
    const interval = /\0-q[qifl]*\0?((?:\d+[smhdw])+)\0/.exec(readFileSync(commandLine, "utf8"))?.[1];
    return interval
      ?.matchAll(/(\d+)(\w)/g)
      .reduce((sum, [, count, unit = ""]) => sum + Number(count) * (TIME_UNITS[unit] ?? 0), 0);
  }
}
