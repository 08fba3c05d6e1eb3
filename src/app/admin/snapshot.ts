// The start-up files beside the program: the V8 snapshot for `filter`, and the code cache for the other short commands.
// The launcher uses each only while it has the mtime of the Node binary.
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  mkdtempDisposableSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/**
 * The launcher's flags for the commands that use the code cache, which is valid only under the same flags.
 * V8's default young generation grows with the machine's memory, for little gain. app/delivery/compress.ts calls gc.
 */
export const COMMAND_V8_FLAGS = ["--max-semi-space-size=8", "--expose-gc"];

/** Some packagers give all files one fixed, old mtime, which does not identify a build of Node. */
const MIN_REAL_MTIME = Date.UTC(2020, 0);

/** `ingest` runs this mail while the code cache is recorded. */
const SAMPLE_MAIL = `From: Ana <ana@example.com>
To: ben@example.com
Subject: Re: =?utf-8?q?Order?= 17
Date: Tue, 5 Jan 2027 12:00:00 +0000
Message-ID: <2@example.com>
In-Reply-To: <1@example.com>
Content-Type: text/plain; charset=utf-8
Content-Transfer-Encoding: quoted-printable

The order has been shipped =E2=80=93 it should arrive tomorrow.

On Mon, 4 Jan 2027 at 12:00, Ben <ben@example.com> wrote:
> Has the order been shipped yet?
`;

function getStartupPaths(): Record<"program" | "directory" | "source" | "snapshot" | "codeCache", string> {
  const program = realpathSync(process.argv[1] ?? "");
  const directory = dirname(program);
  const source = readdirSync(directory).find((file) => /^startup-[\da-f]+\.cjs$/.test(file));
  if (!source) throw new Error(`${directory} has no startup-*.cjs to build a snapshot from`);
  const getPath = (suffix: string) => join(directory, source.replace(/cjs$/, suffix));
  return { program, directory, source, snapshot: getPath("snapshot"), codeCache: getPath("code.snapshot") };
}

/**
 * Node ends a snapshot with compiled code for all of its built-in modules, 4.4 MB that each launch reads. Those that
 * `filter` uses are in the heap already, so removing the list saves 6% of its CPU time. The list is a count, then a
 * length-prefixed name and code for each module. A snapshot that does not end with such a list is returned unchanged.
 */
function stripBuiltinCode(blob: Buffer): Buffer {
  const readSize = (offset: number) => (offset + 8 <= blob.length ? Number(blob.readBigUInt64LE(offset)) : Infinity);
  for (let start = 0; start < blob.length; start++) {
    const count = blob[start + 2] === 0 ? readSize(start) : 0;
    if (count < 100 || count > 2000) continue;
    let offset = start + 8;
    let entryCount = 0;
    for (; entryCount < count && readSize(offset) > 0 && readSize(offset) < 200; entryCount++) {
      offset += 8 + readSize(offset);
      offset += 8 + readSize(offset);
    }
    if (entryCount === count && offset === blob.length)
      return Buffer.concat([blob.subarray(0, start), Buffer.alloc(8)]);
  }
  return blob;
}

export function isSnapshotCurrent(): boolean {
  const getMtime = (path: string) => statSync(path, { bigint: true, throwIfNoEntry: false })?.mtimeNs;
  const { snapshot, codeCache } = getStartupPaths();
  return [snapshot, codeCache].every((path) => getMtime(path) === getMtime(process.execPath));
}

function runNode(args: string[], cwd: string): void {
  const env = { BULKDOZER_CONFIG: "/dev/null", BULKDOZER_DATABASE: "store.db", BULKDOZER_LOG: "off" };
  execFileSync(process.execPath, args, { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
}

/** Atomically replaces `path` with the file that `write` creates, and gives it the mtime of the Node binary. */
function writeStartupFile(path: string, write: (temporaryPath: string) => void): void {
  const temporaryPath = `${path}.${process.pid}`;
  write(temporaryPath);
  chmodSync(temporaryPath, 0o644);
  // The shell compares nanoseconds, which Node cannot set.
  execFileSync("touch", ["-r", process.execPath, temporaryPath]);
  renameSync(temporaryPath, path);
}

/** Returns the snapshot's path, or undefined if the mtime of the Node binary does not identify it. */
export function writeSnapshot(): string | undefined {
  if (statSync(process.execPath).mtimeMs < MIN_REAL_MTIME) return undefined;
  const { program, directory, source, snapshot, codeCache } = getStartupPaths();
  writeStartupFile(snapshot, (path) => {
    runNode(["--no-warnings", "--snapshot-blob", path, "--build-snapshot", source], directory);
    writeFileSync(path, stripBuiltinCode(readFileSync(path)));
  });
  writeStartupFile(codeCache, (path) => {
    using scratch = mkdtempDisposableSync(join(tmpdir(), "bulkdozer-"));
    writeFileSync(join(scratch.path, "sample.eml"), SAMPLE_MAIL);
    const loader = join(directory, "startup-loader.cjs");
    runNode([...COMMAND_V8_FLAGS, loader, "write", path, program, "ingest", "sample.eml"], scratch.path);
  });
  return snapshot;
}
