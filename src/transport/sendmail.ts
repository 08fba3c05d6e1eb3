import { spawn } from "node:child_process";
import { closeSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename } from "node:path";
import type { Envelope } from "../mime/mail.ts";
import { describeError } from "../util/errors.ts";
import { openTemporaryFile } from "../util/temporary-file.ts";
import { SECOND } from "../util/time.ts";
import type { Transport } from "./transport.ts";

/** sendmail only queues a mail. A filter must be able to wait for it within the minute that Exim gives the pipe. */
const SEND_TIMEOUT_MS = 20 * SECOND;

function writeTemporaryFile(directory: string, chunks: Buffer[]): number {
  const file = openTemporaryFile(directory);
  try {
    let position = 0;
    for (const chunk of chunks) {
      // Writing at a position leaves the file's own offset at the start, where sendmail reads.
      for (let written = 0; written < chunk.length;)
        written += writeSync(file, chunk, written, chunk.length - written, position + written);
      position += chunk.length;
    }
    return file;
  } catch (error) {
    closeSync(file);
    throw error;
  }
}

/** sendmail takes the end of its input for the end of the mail, so it gets a complete file and never a pipe. */
function createInputFile(chunks: Buffer[]): number {
  try {
    return writeTemporaryFile(tmpdir(), chunks);
  } catch {
    // A full disk is when alerts matter most.
    return writeTemporaryFile("/dev/shm", chunks);
  }
}

/** Runs a mail server's program to its end, and returns its output. Throws unless it exits 0 in time. */
export function runProgram(program: string, args: string[], input: number | "ignore"): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { stdio: [input, "pipe", "pipe"] });
    const streams = [child.stdout, child.stderr];
    let output = "";
    const finish = (failure?: string) => {
      clearTimeout(timer);
      for (const stream of streams) stream?.destroy();
      if (failure) reject(new Error(`${basename(program)} (${program}) ${failure}${output && `: ${output}`}`));
      else resolve(output);
    };
    let timer = setTimeout(() => {
      finish(`did not finish in ${SEND_TIMEOUT_MS / SECOND} s`);
      // Second, since a setuid program may refuse the signal, which Node reports like a failure to start.
      child.kill("SIGKILL");
    }, SEND_TIMEOUT_MS);
    for (const stream of streams) stream?.on("data", (chunk) => (output = (output + chunk).slice(0, 4000)));
    child.on("error", (error) => finish(`did not start: ${describeError(error)}`));
    child.on("exit", (status, signal) => {
      const failure = status === 0 ? undefined : signal ? `was killed by ${signal}` : `exited ${status}`;
      clearTimeout(timer);
      // A delivery in the background may keep the pipes open, so their end is waited for only briefly.
      timer = setTimeout(finish, 50, failure);
      child.on("close", () => finish(failure));
    });
  });
}

/**
 * -i: a lone dot does not end the mail. -oep: a refusal makes no bounce. -bnq: headers are not rewritten.
 * -oMr: the protocol by which the router knows our mail and lets it pass.
 */
const EXIM_FLAGS = ["-i", "-oep", "-bnq", "-oMr", "bulkdozer"];

export async function submitMail(
  program: string,
  flags: string[],
  { sender, recipient }: Envelope,
  chunks: Buffer[],
): Promise<string> {
  const file = createInputFile(chunks);
  try {
    return await runProgram(program, [...flags, "-f", sender || "<>", "--", recipient], file);
  } finally {
    closeSync(file);
  }
}

function hasResentHeader([raw]: Buffer[]): boolean {
  return raw !== undefined && /^resent-/im.test(raw.toString("latin1", 0, raw.indexOf("\n\n")));
}

export function createSendmailTransport(program: string): Transport {
  return {
    async send(envelope, chunks) {
      const submit = (...flags: string[]) => submitMail(program, [...EXIM_FLAGS, ...flags], envelope, chunks);
      // Exim completes a partial set of Resent- headers unless given -G, which it refuses from an untrusted user.
      await (hasResentHeader(chunks) ? submit("-G").catch(() => submit()) : submit());
    },
    close() {},
  };
}
