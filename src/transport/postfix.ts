// Asks a local Postfix how it is configured. Nothing here sends mail or needs privilege.
import { runProgram } from "./sendmail.ts";

export interface PostfixConfig {
  /** The user of the pipe service. */
  user: string;
  /** The generated table of opted-in recipients. */
  tablePath: string;
}

export class Postfix {
  readonly #postconf: string;

  constructor(postconf: string) {
    this.#postconf = postconf;
  }

  async #query(...args: string[]): Promise<string> {
    return (await runProgram(this.#postconf, args, "ignore")).trim();
  }

  async getVersion(): Promise<string> {
    return `Postfix ${await this.#query("-h", "mail_version")}`;
  }

  /** Undefined unless `bulkdozer-postfix enable` has been run. */
  async getConfig(): Promise<PostfixConfig | undefined> {
    const [services, transports] = await Promise.all([
      this.#query("-M", "bulkdozer/unix", "cleanup/unix"),
      this.#query("-h", "transport_maps"),
    ]);
    const user = /\buser=(\S+)/.exec(services)?.[1];
    const tablePath = /recipient_canonical_maps=regexp:(\S+)/.exec(services)?.[1];
    return user && tablePath && transports.includes("bulkdozer") ? { user, tablePath } : undefined;
  }

  /** postmap exits 1 for a key that it does not find. */
  isListed(address: string, { tablePath }: PostfixConfig): Promise<boolean> {
    const postmap = this.#postconf.replace(/postconf$/, "postmap");
    return runProgram(postmap, ["-q", address, `regexp:${tablePath}`], "ignore").then(Boolean, () => false);
  }
}
