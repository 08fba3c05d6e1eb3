import type { Envelope } from "../mime/mail.ts";

/** `send` resolves once the next server has accepted the mail, which is `chunks` joined. */
export interface Transport {
  send(envelope: Envelope, chunks: Buffer[]): Promise<void>;
  close(): void;
}

/** A send that the next server refused permanently, with a 5xx reply. Any other error is temporary. */
export class PermanentSendError extends Error {}

/** The shipped configurations route this domain to the filter and nowhere else. `doctor` sends its probes there. */
export const RESERVED_DOMAIN = "bulkdozer.invalid";

export const isProbeAddress = (address: string): boolean => address.toLowerCase().endsWith(`@${RESERVED_DOMAIN}`);

/** Postfix routes an opted-in recipient to the filter by appending the reserved domain to its address. */
export const removeRoutingSuffix = (address: string): string => address.replace(/\.bulkdozer\.invalid$/i, "");
