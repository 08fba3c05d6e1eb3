import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Settings } from "../config/settings.ts";
import type { Transport } from "./transport.ts";

/** The smtpd of postfix/bulkdozer-postfix. Postfix's sendmail has no way to skip the filter. */
const POSTFIX_REINJECTION_URL = "smtp://127.0.0.1:10026";

/** The postconf of the Postfix that `sendmail` belongs to, or undefined for any other sendmail. */
export function findPostconf(sendmail: string): string | undefined {
  const path = existsSync(sendmail) && realpathSync(sendmail);
  const postconf = path && !/exim\d?$/.test(path) && join(dirname(path), "postconf");
  return postconf && existsSync(postconf) ? postconf : undefined;
}

/** Empty where mail leaves through `sendmail` or into `maildir`. */
export function getRelayUrl({ relay, sendmail, maildir }: Settings): string {
  if (maildir) return "";
  return relay || (findPostconf(sendmail) ? POSTFIX_REINJECTION_URL : "");
}

async function createTransport(settings: Settings): Promise<Transport> {
  if (settings.maildir) return (await import("./maildir.ts")).createMaildirTransport(settings.maildir);
  const relay = getRelayUrl(settings);
  if (relay) return (await import("./relay.ts")).createRelayTransport(relay);
  return (await import("./sendmail.ts")).createSendmailTransport(settings.sendmail);
}

/** Loads its code at the first send, since most runs of `filter` send nothing. With `problem`, every send fails. */
export function openTransport(settings: Settings, problem?: string): Transport {
  let loading: Promise<Transport> | undefined;
  return {
    async send(envelope, chunks) {
      if (problem) throw new Error(`no way to send is known: ${problem}`);
      loading ??= createTransport(settings);
      await (await loading).send(envelope, chunks);
    },
    close: () => void loading?.then((transport) => transport.close()),
  };
}
