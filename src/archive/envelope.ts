// Infers the envelope and the time of a mail that was saved without them.
import { parseAddressHeader } from "mailparser";
import type { Envelope, Mail } from "../mime/mail.ts";
import { parseDate } from "../mime/parse.ts";

function parseFirstAddress(header: string | undefined): string | undefined {
  return header && parseAddressHeader(header, { flatten: true }).value[0]?.address;
}

export function inferEnvelope(mail: Mail, fromLine = ""): Envelope {
  const { headers } = mail;
  const written = /^From (\S+)/.exec(fromLine)?.[1];
  const sender = written === "MAILER-DAEMON" ? "" : written?.includes("@") ? written : undefined;
  const delivered = ["envelope-to", "x-original-to", "delivered-to"]
    .map((name) => parseFirstAddress(headers.get(name)))
    .find(Boolean);
  const received = /\sfor <?([^\s<>;]+@[^\s<>;]+)/.exec(headers.get("received") ?? "")?.[1];
  return {
    sender: sender ?? parseFirstAddress(headers.get("return-path")) ?? mail.from.address,
    recipient: delivered || received || parseFirstAddress(headers.get("to")) || "undisclosed-recipients",
  };
}

/** The time in an mbox's `From ` line, which is in UTC unless it names a zone. */
export function parseFromLineTime(fromLine = ""): number | undefined {
  const time = /^From \S* +(.*\d:\d\d.*)/.exec(fromLine)?.[1];
  return time ? parseDate(/[+-]\d{4}|\b[A-Z]{3,4}\b/.test(time) ? time : `${time} UTC`) : undefined;
}

export function parseHeaderTime({ headers, date }: Mail): number | undefined {
  return parseDate(headers.get("received")?.split(";").slice(1).at(-1)) ?? date ?? parseDate(headers.get("date"));
}
