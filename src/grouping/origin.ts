// Who sent a mail. The program and its organization are cause, and the machine is context.

import { parse } from "tldts";
import type { Mail } from "../mime/mail.ts";
import { memoize } from "../util/memoize.ts";
import { extractMatch } from "./extract-match.ts";
import { maskName } from "./identifiers.ts";
import { ENVIRONMENT_PATTERN, HOST_LABELS, KEYWORDS } from "./lexicon.ts";
import { BLANK_LINE, type Line } from "./segment.ts";

export interface Origin {
  /** The same for one program on every host. */
  sender: string;
  /** Staging, production and the like, sorted. */
  environments: string;
  /** The host in the sender's address, or empty. */
  senderHost: string;
  /** The host that a field or the subject names, as written, or empty. */
  namedHost: string;
  /** The first label of every name that the mail gives to those hosts. */
  hostNames: string[];
}

const MAX_HEADER_LINE_COUNT = 100;
const HOST_NAME = /^["']?([a-z\d][\w.-]{0,100})(?=["',]*$|:\d+$| \()/i;
/** A user named "test" is no environment. */
const USER_NAME = /\b(?:user|for(?= \S+ from ))[ =:]+\w+(?![\w.@-])/gi;

/** A name outside the public suffix list, such as `db1.lan` or `db1`, is a host of a private network. */
const getOrganization = memoize((domain): string => {
  const { isIcann, domain: registered } = parse(domain, { extractHostname: false });
  return isIcann && registered ? registered : domain.replace(/^.*\.|^.*/, "");
});

export function getFirstLabel(host: string): string {
  const dot = host.indexOf(".");
  return (dot < 0 || /^[\d.]+$/.test(host) ? host : host.slice(0, dot)).toLowerCase();
}

const isHostField = ({ block, label }: Line): boolean =>
  block === "field" && HOST_LABELS.has(label.endsWith(" name") ? label.slice(0, -" name".length) : label);

/** From a field, or else from `Cron <root@db1>` in the subject, or else from a syslog prefix. */
function findNamedHost(subject: string, header: Line[]): string {
  const hostField = header.find(isHostField) ?? BLANK_LINE;
  return (
    extractMatch(HOST_NAME, hostField.value) ||
    extractMatch(/^(?:\w+ )?[<[][\w.-]+@([\w.-]+)[>\]]/, subject) ||
    (header.find(({ host }) => host) ?? BLANK_LINE).host
  );
}

export function findOrigin(envelopeSender: string, mail: Mail, subject: string, lines: Line[]): Origin {
  const address = (mail.from.address || envelopeSender).toLowerCase().slice(0, 300);
  const domain = extractMatch(/@([^@]*)$/, address);
  const localPart = address.replace(/@[^@]*$/, "");
  const organization = getOrganization(domain);
  const senderHost = domain === organization ? "" : domain;
  const namedHost = findNamedHost(subject, lines.slice(0, MAX_HEADER_LINE_COUNT));
  const relay = extractMatch(/^from ([a-z][\w-]*\.[\w.-]+)/i, mail.headers.get("received") ?? "");
  const stamp = extractMatch(/@([a-z][\w.-]{0,100})$/i, mail.messageId);
  const hosts = [namedHost, senderHost, ...[relay, stamp].filter((name) => name !== getOrganization(name))];
  const hostNames = [...new Set(hosts.map(getFirstLabel))].filter((name) => name && !KEYWORDS.has(name));
  const environments = `${address} ${mail.from.name} ${subject.replace(USER_NAME, "")} ${namedHost}`
    .toLowerCase()
    .match(ENVIRONMENT_PATTERN);
  // What follows a plus sign often identifies one message, as in a bounce address.
  const program = hostNames.includes(localPart) ? "" : maskName(localPart.replace(/\+.*/, "")).template;
  return {
    sender: `${program}@${organization}`,
    environments: [...new Set(environments)].sort().join(),
    senderHost,
    namedHost,
    hostNames,
  };
}
