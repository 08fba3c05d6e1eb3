// The checks that mail reaches the filter.
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { getLatestMailTime } from "../../../store/mails.ts";
import type { Exim } from "../../../transport/exim.ts";
import { submitMail } from "../../../transport/sendmail.ts";
import { RESERVED_DOMAIN } from "../../../transport/transport.ts";
import { DAY, formatDuration, MINUTE, SECOND } from "../../../util/time.ts";
import { hasProbeArrived } from "../../filter/probe.ts";
import { type Check, type CheckContext, CheckError, failWithFix, queryAccount } from "./check.ts";

const PROGRAM_TIMEOUT_MS = 20 * SECOND;
const POSTFIX_PROBE_TIMEOUT_MS = 15 * SECOND;
const MAX_QUEUE_INTERVAL_MS = 5 * MINUTE;
const NO_ROUTER = { skipped: "no router of Exim's reads an opt-in list" };

/** With `relay`, mail may come by `serve --smtp` instead. Recent mail in the store is the evidence for that. */
async function checkOtherRoute({ settings, store, postfix, now }: CheckContext): ReturnType<Check> {
  const latestAt = settings.relay ? await getLatestMailTime(store).catch(() => undefined) : undefined;
  if (latestAt !== undefined && now() - latestAt < DAY)
    return { skipped: "mail reaches the filter, though not through this mail server" };
  if (postfix) throw new CheckError("Postfix lacks Bulkdozer's transport", "run bulkdozer-postfix enable");
  throw new CheckError("Exim lacks Bulkdozer's router or transport", "run bulkdozer-exim enable");
}

/** The router declines when the program is not on its path, so nothing else would show this. */
export const checkFilter: Check = async (context) => {
  const { exim, postfix, stanzas, postfixConfig } = context;
  if (postfixConfig) return `Postfix runs the filter as ${postfixConfig.user}`;
  if (!exim && !postfix) return { skipped: "there is no Exim or Postfix to ask" };
  if (!stanzas) return checkOtherRoute(context);
  const { path, user } = stanzas;
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(queryAccount(flag, user)[0]));
  const { status, stderr, error } = spawnSync("bulkdozer", ["--version"], {
    ...(process.getuid?.() === 0 && uid && { uid, gid }),
    env: { PATH: path },
    cwd: "/",
    encoding: "utf8",
    timeout: PROGRAM_TIMEOUT_MS,
  });
  if (status === 0) return `Exim can start bulkdozer as ${user}`;
  throw new CheckError(
    `Exim cannot start bulkdozer: ${error?.message ?? stderr}`,
    `put bulkdozer and Node.js 26 in ${path} (BULKDOZER_PATH), where ${user} can run them`,
  );
};

async function readOptedInAddresses(listPath: string): Promise<[string, ...string[]]> {
  const text = await readFile(listPath, "utf8").catch(failWithFix(`create ${listPath}, with mode 644`));
  const [first, ...others] = (text.match(/(?<=^[ \t\ufeff]*)[^\s#:]+/gm) ?? []).map((entry) =>
    entry.replace(/^\*@/, "postmaster@"),
  );
  if (!first) throw new CheckError("no recipient is opted in", `add an address to ${listPath}`);
  return [first, ...others];
}

/** The router reads the list as root, but the retry rule as Exim's user, and its failure aborts other deliveries too. */
async function assertEximCanRead(exim: Exim, listPath: string): Promise<void> {
  const [user = ""] = await exim.getOption("exim_user");
  const { mode, uid, gid } = statSync(listPath);
  const isOwner = queryAccount("-u", user).includes(String(uid));
  if (mode & (isOwner ? 0o400 : queryAccount("-G", user).includes(String(gid)) ? 0o040 : 0o004)) return;
  throw new CheckError(`Exim's user ${user} cannot read ${listPath}`, `chmod 644 ${listPath}`);
}

/** cron writes to root, whose alias may reach an opted-in mailbox under a domain that is not on the list. */
async function assertRootIsFiltered(exim: Exim, listPath: string, optedIn: string[]): Promise<void> {
  const { addresses = [] } = (await exim.traceRoute("root").catch(() => undefined)) ?? {};
  const getLocalPart = (address: string) => address.slice(0, address.lastIndexOf("@")).toLowerCase();
  const target = addresses.find((address) => optedIn.some((entry) => getLocalPart(entry) === getLocalPart(address)));
  if (!target || (await Promise.all(addresses.map((address) => exim.isListed(address, listPath)))).includes(true))
    return;
  throw new CheckError(
    `mail to root goes to ${target}, which is not opted in under that domain`,
    `add ${target} to ${listPath}`,
  );
}

async function checkEximRoute(exim: Exim, listPath: string, given: string | undefined): Promise<string> {
  const optedIn = await readOptedInAddresses(listPath);
  const address = given ?? optedIn[0];
  await assertEximCanRead(exim, listPath);
  if (!(await exim.isListed(address, listPath)))
    throw new CheckError(`${address} is not opted in`, `add it to ${listPath}`);
  const { router } = await exim
    .traceRoute(address)
    .catch(failWithFix(`make ${address} deliverable: exim4 -bt shows its route`));
  const routers = await exim.listRouters();
  if (router && routers.slice(0, routers.indexOf("bulkdozer")).includes(router))
    throw new CheckError(`the router ${router} takes ${address} before the filter`, "make bulkdozer the first router");
  await assertRootIsFiltered(exim, listPath, optedIn);
  return `${address} is filtered, then goes by ${router ? `the router ${router}` : "its aliases"}`;
}

export const checkRoute: Check = async ({ exim, stanzas, postfix, postfixConfig, address: given }) => {
  if (exim && stanzas?.listPath) return checkEximRoute(exim, stanzas.listPath, given);
  if (!postfix || !postfixConfig) return NO_ROUTER;
  const listPath = postfixConfig.tablePath.replace(/\.regexp$/, "");
  const addresses = given ? [given] : await readOptedInAddresses(listPath);
  for (const address of addresses) {
    if (!(await postfix.isListed(address, postfixConfig)))
      throw new CheckError(`${address} is not opted in`, `list it in ${listPath}, then run bulkdozer-postfix enable`);
  }
  return `${addresses[0]} is filtered`;
};

/** Exim sends an address with a space through the pipe, and any other to `serve` where that runs. */
export const checkProbe: Check = async (context) => {
  const { settings, stanzas, postfixConfig, failedChecks } = context;
  if (!stanzas && !postfixConfig) return { skipped: "no mail server here calls the filter" };
  if (["store", "trust", "filter", "route"].some((name) => failedChecks.has(name)))
    return { skipped: "an earlier check failed" };
  if (stanzas && !stanzas.acceptsProbes)
    throw new CheckError(
      "Exim's router is from an earlier release",
      "include the current router.conf and transport.conf",
    );
  for (const localPart of stanzas ? ['"pipe probe"', "probe"] : ["probe"]) {
    const [recipient, messageId] = [`${localPart}@${RESERVED_DOMAIN}`, `${randomUUID()}@${RESERVED_DOMAIN}`];
    const raw = Buffer.from(
      `From: ${recipient}\nMessage-ID: <${messageId}>\nSubject: Bulkdozer probe\n\nSent by bulkdozer doctor.\n`,
    );
    // With -odi, Exim returns once the delivery has ended.
    await submitMail(settings.sendmail, stanzas ? ["-i", "-odi"] : ["-i"], { sender: "", recipient }, [raw]).catch(
      failWithFix("see the mail server's log"),
    );
    const deadline = performance.now() + (stanzas ? 0 : POSTFIX_PROBE_TIMEOUT_MS);
    while (!(await hasProbeArrived(context, messageId))) {
      if (performance.now() >= deadline)
        throw new CheckError(
          `the probe to ${recipient} did not reach this store`,
          `search the mail server's log for ${RESERVED_DOMAIN}`,
        );
      await sleep(100);
    }
  }
  return "a probe went through the mail server to the filter, and to no inbox";
};

export const checkQueueInterval: Check = async ({ exim, stanzas }) => {
  const interval = stanzas && (await exim?.getQueueInterval());
  if (interval === undefined) return { skipped: "no daemon of Exim's runs the queue here" };
  if (interval <= MAX_QUEUE_INTERVAL_MS) return `Exim runs its queue every ${formatDuration(interval)}`;
  throw new CheckError(
    `Exim runs its queue every ${formatDuration(interval)}, so a deferred alert waits that long`,
    "in /etc/default/exim4 set EXIMSERVICE='-bdf -q1m' (Debian 13) or QUEUEINTERVAL='1m' (Debian 12), then restart Exim",
  );
};
