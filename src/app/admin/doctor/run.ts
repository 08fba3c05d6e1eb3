// Checks an installation. Only the test mail reaches an inbox.
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { Exim } from "../../../transport/exim.ts";
import { findPostconf } from "../../../transport/open.ts";
import { Postfix } from "../../../transport/postfix.ts";
import { describeError } from "../../../util/errors.ts";
import type { Adapters } from "../../adapters.ts";
import { type Check, type CheckContext, CheckError, type DoctorOptions, type Finding } from "./check.ts";
import { checkFilter, checkProbe, checkQueueInterval, checkRoute } from "./inbound-checks.ts";
import { checkRelay, checkSendmail, checkTrust, sendTestMail } from "./outbound-checks.ts";
import {
  checkFromAddress,
  checkMemcached,
  checkSnapshot,
  checkStore,
  checkStoreOwner,
  checkTimer,
} from "./own-checks.ts";

const DOCTOR_CHECKS: Record<string, Check> = {
  store: checkStore,
  memcached: checkMemcached,
  sendmail: checkSendmail,
  trust: checkTrust,
  filter: checkFilter,
  route: checkRoute,
  probe: checkProbe,
  queue: checkQueueInterval,
  from: checkFromAddress,
  relay: checkRelay,
  timer: checkTimer,
  launch: checkSnapshot,
  "test mail": sendTestMail,
};

/** Those that send nothing, and are cheap enough for a monitor to run each minute. */
const STATUS_CHECKS: Record<string, Check> = {
  store: checkStoreOwner,
  filter: checkFilter,
  route: checkRoute,
  queue: checkQueueInterval,
};

const MAX_WRAPPER_BYTES = 4000;

async function detectMailServer({ settings: { sendmail, maildir } }: Adapters): Promise<Partial<CheckContext>> {
  // A user who filters into a Maildir does not depend on the server's configuration.
  if (maildir) return {};
  const postconf = findPostconf(sendmail);
  // The checks sendmail and filter report what fails here.
  if (postconf) {
    const postfix = new Postfix(postconf);
    return { postfix, postfixConfig: await postfix.getConfig().catch(() => undefined) };
  }
  const exim = new Exim(sendmail);
  if (!(await exim.getVersion().catch(() => undefined))) return {};
  return { exim, stanzas: await exim.getStanzas().catch(() => undefined) };
}

async function runCheck(check: string, run: Check, context: CheckContext): Promise<Finding> {
  try {
    const result = await run(context);
    return typeof result === "string"
      ? { check, state: "ok", detail: result }
      : { check, state: "skipped", detail: result.skipped };
  } catch (error) {
    context.failedChecks.add(check);
    return {
      check,
      state: "failed",
      detail: describeError(error),
      fix: error instanceof CheckError ? error.fix : "correct the cause named above",
    };
  }
}

export async function* runChecks(adapters: Adapters, options: DoctorOptions): AsyncGenerator<Finding> {
  const context = { ...adapters, ...options, ...(await detectMailServer(adapters)), failedChecks: new Set<string>() };
  for (const [check, run] of Object.entries(DOCTOR_CHECKS)) yield await runCheck(check, run, context);
}

/** Whether `sendmail` is Exim's or Postfix's, or a script around Exim. Any other might take a query for a mail. */
function isKnownSendmail(sendmail: string): boolean {
  if (!existsSync(sendmail)) return false;
  if (findPostconf(sendmail) || /exim\d?$/.test(realpathSync(sendmail))) return true;
  return statSync(sendmail).size < MAX_WRAPPER_BYTES && /exim\d? /.test(readFileSync(sendmail, "latin1"));
}

/** What `status` reports of the installation. A store that no mail server here is set up for has nothing to report. */
export async function findInstallationProblems(adapters: Adapters): Promise<string[]> {
  const server = isKnownSendmail(adapters.settings.sendmail) ? await detectMailServer(adapters) : {};
  const isInstalled =
    server.stanzas ||
    server.postfixConfig ||
    adapters.settings.relay ||
    adapters.settings.database.startsWith("/var/lib/");
  const context = { ...adapters, ...(isInstalled && server), failedChecks: new Set<string>() };
  const findings = await Promise.all(
    Object.entries(STATUS_CHECKS).map(([check, run]) => runCheck(check, run, context)),
  );
  return findings.filter(({ state }) => state === "failed").map(({ detail }) => `${detail} (see bulkdozer doctor)`);
}
