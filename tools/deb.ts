// Packs dist/ and the running Node as a Debian package for this machine's architecture.
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  globSync,
  mkdirSync,
  mkdtempDisposableSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import metadata from "../package.json" with { type: "json" };
import { COMMANDS } from "../src/cli/commands.ts";
import { createProgram } from "../src/cli/main.ts";
import { renderBashCompletion, renderManPage } from "./manual.ts";

const root = join(import.meta.dirname, "..");
const workingDirectory = process.env.INIT_CWD ?? ".";
const { values: flags } = parseArgs({ options: { out: { type: "string" }, "node-license": { type: "string" } } });
const runCommand = (program: string, ...args: string[]): string =>
  execFileSync(program, args, { encoding: "utf8" }).trim();

const CONFIGURATION = {
  "/etc/bulkdozer/config.toml": "systemd/config.toml",
  "/etc/exim4/bulkdozer-recipients": "exim/bulkdozer-recipients",
};

/** Directories of the package, and the files of the checkout that go there. */
const DIRECTORIES = {
  "/usr/lib/bulkdozer": `dist/{bulkdozer,package.json,startup-*.cjs,better_sqlite3-${process.arch}.node}`,
  "/usr/share/bulkdozer/exim": "exim/*",
  "/usr/share/bulkdozer/postfix": "postfix/*",
  "/usr/lib/systemd/system": "systemd/*.{service,timer}",
  "/usr/share/doc/bulkdozer": "{README.md,CHANGELOG.md,LICENSE,dist/NOTICES}",
  "/usr/share/doc/bulkdozer/docs": "docs/*.*",
  "/DEBIAN": "tools/debian/*",
};

const LINKS = {
  "/usr/bin/bulkdozer": "/usr/lib/bulkdozer/bulkdozer",
  "/usr/sbin/bulkdozer-exim": "/usr/share/bulkdozer/exim/bulkdozer-exim",
  "/usr/sbin/bulkdozer-postfix": "/usr/share/bulkdozer/postfix/bulkdozer-postfix",
};

function readNodeLicense(): string {
  const prefix = dirname(dirname(process.execPath));
  const candidates = ["LICENSE", "share/doc/node/LICENSE", "share/doc/nodejs/copyright"].map((file) =>
    join(prefix, file),
  );
  const given = flags["node-license"];
  const path = given ? resolve(workingDirectory, given) : candidates.find(existsSync);
  if (path) return readFileSync(path, "utf8");
  console.warn(
    "This Node came without its LICENSE file, so the package only says where to find it.\n" +
      "Before you pass the package on, build it with: npm run deb -- --node-license FILE",
  );
  return `The licence of Node.js is at https://github.com/nodejs/node/blob/${process.version}/LICENSE\n`;
}

function formatControl(architecture: string, kilobytes: number): string {
  const glibc = runCommand("getconf", "GNU_LIBC_VERSION").split(" ")[1];
  return `Package: ${metadata.name}
Version: ${metadata.version}
Architecture: ${architecture}
Maintainer: ${process.env.DEBFULLNAME ?? "Local build"} <${process.env.DEBEMAIL ?? "root@localhost"}>
Installed-Size: ${kilobytes}
Depends: exim4-daemon-light | postfix | mail-transport-agent, passwd, libc6 (>= ${glibc}), libstdc++6, libatomic1
Recommends: memcached
Section: mail
Priority: optional
Description: mail filter for storms of error mails
 ${metadata.description}.
 It brings its own Node.js ${process.versions.node}, and filters nobody until a recipient is opted in.
`;
}

function populateStage(stage: string, architecture: string): void {
  const preparePath = (path: string): string => {
    mkdirSync(dirname(join(stage, path)), { recursive: true });
    return join(stage, path);
  };
  const copyFile = (from: string, to: string): void => {
    const content = readFileSync(resolve(root, from));
    const executable = from === process.execPath || content.toString("latin1", 0, 2) === "#!";
    writeFileSync(preparePath(to), content, { mode: executable ? 0o755 : 0o644 });
  };
  for (const [directory, pattern] of Object.entries(DIRECTORIES)) {
    for (const file of globSync(pattern, { cwd: root })) copyFile(file, join(directory, basename(file)));
  }
  for (const [to, from] of Object.entries(CONFIGURATION)) copyFile(from, to);
  for (const [link, target] of Object.entries(LINKS)) symlinkSync(relative(dirname(link), target), preparePath(link));
  copyFile(process.execPath, "/usr/lib/bulkdozer/node");
  const program = createProgram(COMMANDS);
  writeFileSync(preparePath("/usr/share/man/man1/bulkdozer.1.gz"), gzipSync(renderManPage(program)));
  writeFileSync(preparePath("/usr/share/bash-completion/completions/bulkdozer"), renderBashCompletion(program));
  writeFileSync(preparePath("/usr/share/doc/bulkdozer/LICENSE.node"), readNodeLicense());
  writeFileSync(preparePath("/DEBIAN/conffiles"), `${Object.keys(CONFIGURATION).join("\n")}\n`);
  writeFileSync(
    preparePath("/DEBIAN/control"),
    formatControl(architecture, Number.parseInt(runCommand("du", "-sk", stage), 10)),
  );
}

if (Object.entries(process.config.variables).some(([key, value]) => key.startsWith("node_shared") && value === true)) {
  console.error(`${process.execPath} needs libraries of its own, so it cannot be packed: use a Node from nodejs.org`);
  process.exit(1);
}

process.umask(0o022);
using stage = mkdtempDisposableSync(join(tmpdir(), "bulkdozer-deb-"));
chmodSync(stage.path, 0o755);
const architecture = runCommand("dpkg", "--print-architecture");
const deb = resolve(workingDirectory, flags.out ?? `${metadata.name}_${metadata.version}_${architecture}.deb`);
populateStage(stage.path, architecture);
// xz, the default, would take minutes over Node.
runCommand("dpkg-deb", "--root-owner-group", "-Zzstd", "--build", stage.path, deb);
console.log(`Wrote ${deb}`);
