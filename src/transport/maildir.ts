import {
  closeSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import type { Transport } from "./transport.ts";

const SUBDIRECTORIES = ["tmp", "new", "cur"];

/** File names sort by the time given, and then in the order of delivery. */
function createWriter(path: string, isDurable: boolean): (raw: Buffer, time: number) => void {
  const processTag = `P${process.pid}R${Date.now().toString(16)}`;
  let count = 0;
  return (raw, time) => {
    const name = `${Math.floor(time / 1000)}.Q${String(++count).padStart(7, "0")}${processTag}.bulkdozer`;
    const temporaryPath = join(path, "tmp", name);
    writeFileSync(temporaryPath, raw, { mode: 0o600, flag: "wx", flush: isDurable });
    utimesSync(temporaryPath, new Date(time), new Date(time));
    renameSync(temporaryPath, join(path, "new", name));
  };
}

function createDirectories(path: string): void {
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) throw new Error(`${path} is a file, expected a directory`);
  for (const name of SUBDIRECTORIES) mkdirSync(join(path, name), { recursive: true, mode: 0o700 });
}

/** Creates a Maildir for `replay`, and returns a function that delivers into it. */
export function openEmptyMaildir(path: string): (raw: Buffer, time: number) => void {
  createDirectories(path);
  if (SUBDIRECTORIES.some((name) => readdirSync(join(path, name)).length > 0))
    throw new Error(`${path} already holds mail: name a new directory`);
  return createWriter(path, false);
}

export function createMaildirTransport(path: string): Transport {
  const write = createWriter(path, true);
  return {
    async send(_, chunks) {
      createDirectories(path);
      write(Buffer.concat(chunks), Date.now());
      // The send is recorded next, so the rename must be on disk by then.
      const directory = openSync(join(path, "new"), "r");
      try {
        fsyncSync(directory);
      } finally {
        closeSync(directory);
      }
    },
    close() {},
  };
}
