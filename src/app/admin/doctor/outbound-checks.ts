// The checks that mail can leave the filter, and does not come back to it.
import { userInfo } from "node:os";
import { getFromAddress } from "../../../config/load.ts";
import { Exim } from "../../../transport/exim.ts";
import { getRelayUrl } from "../../../transport/open.ts";
import { type Check, CheckError, failWithFix, queryAccount } from "./check.ts";

const NOT_USED = { skipped: "relay or maildir is used instead" };
const LOOP_FIX = "point relay at a port that skips the filter";

export const checkSendmail: Check = async ({ settings: { sendmail, relay, maildir }, postfix }) => {
  if (postfix) return `${sendmail} is ${await postfix.getVersion()}`;
  if (relay || maildir) return NOT_USED;
  const fix = "install or repair Exim or Postfix, correct the setting sendmail, or set relay for another mail server";
  return `${sendmail} is ${await new Exim(sendmail).getVersion().catch(failWithFix(fix))}`;
};

export const checkTrust: Check = async ({ settings, exim, stanzas }) => {
  if (settings.relay) return NOT_USED;
  if (!exim) return { skipped: "there is no Exim to ask" };
  const user = stanzas?.user || userInfo().username;
  const users = ["root", ...(await exim.getOption("trusted_users")), ...(await exim.getOption("exim_user"))];
  const groups = await exim.getOption("trusted_groups");
  // Exim gives a pipe its user's first group only.
  if (users.includes(user) || queryAccount("-gn", user).some((group) => groups.includes(group)))
    return `Exim trusts ${user}`;
  throw new CheckError(
    `Exim does not trust ${user}`,
    `add ${user} to MAIN_TRUSTED_USERS (trusted_users), then run update-exim4.conf`,
  );
};

export const checkRelay: Check = async ({ settings, exim, stanzas, postfixConfig }) => {
  const url = getRelayUrl(settings);
  if (!url) return { skipped: `${settings.maildir ? "maildir" : "sendmail"} is used instead` };
  const { isLoopback, parseRelayAddress, readGreeting, verifyRelay } = await import("../../../transport/relay.ts");
  await verifyRelay(url).catch(
    failWithFix(
      settings.relay
        ? "check the host, port, certificate and login in relay"
        : "run bulkdozer-postfix enable, and start Postfix",
    ),
  );
  const { host, port } = parseRelayAddress(url);
  const greeting = await readGreeting(url);
  if (/ Bulkdozer\b/.test(greeting))
    throw new CheckError(`${host}:${port} is Bulkdozer itself, so mail would loop`, LOOP_FIX);
  const eximPorts = stanzas && !stanzas.isByPort && isLoopback(host) ? await exim?.getOption("daemon_smtp_ports") : [];
  if (eximPorts?.some((name) => (name === "smtp" ? 25 : Number(name)) === port))
    throw new CheckError(`${host}:${port} is the Exim that calls the filter, so mail would loop`, LOOP_FIX);
  if (postfixConfig && isLoopback(host) && !greeting.includes("re-injection"))
    throw new CheckError(`${host}:${port} is not Postfix's re-injection port, so mail would loop`, LOOP_FIX);
  return `${host}:${port} answers, and is not Bulkdozer`;
};

export const sendTestMail: Check = async ({ settings, transport, now, send }) => {
  if (!send) return { skipped: "give --send ADDRESS for one" };
  const sender = getFromAddress(settings);
  const headers = [
    `From: ${sender}`,
    `To: ${send.replace(/\s/g, " ")}`,
    `Date: ${new Date(now()).toUTCString()}`,
    "Subject: Bulkdozer test",
    "Auto-Submitted: auto-generated",
  ];
  const raw = Buffer.from(`${headers.join("\n")}\n\nbulkdozer doctor sent this mail the way that digests go.\n`);
  await transport.send({ sender, recipient: send }, [raw]).catch(failWithFix("see the checks above"));
  return `handed over for ${send}`;
};
