// Where the real servers are. Run as a script, it unpacks Debian's packages of the missing ones into a cache.
// Nothing is installed, so the machine's own mail server and packages stay as they are.
import { execFileSync } from "node:child_process";
import { existsSync, globSync, lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** Outside the checkout, which the unprivileged user of the servers may be unable to enter. */
const CACHE = `/var/tmp/bulkdozer-test-programs-${process.getuid()}`;
const UNPACKED = join(CACHE, "root");

const describePostgresProgram = (name) => ({ pattern: `/usr/lib/postgresql/*/bin/${name}`, packages: ["postgresql"] });

/** Debian's testing release, which has its newest Exim. */
const NEWEST_SUITE = "testing";
const NEWEST_ROOT = join(CACHE, NEWEST_SUITE);
const ACCOUNT_FILES = { NSS_WRAPPER_PASSWD: `${CACHE}/passwd`, NSS_WRAPPER_GROUP: `${CACHE}/group` };

const PROGRAMS = {
  exim4: {
    pattern: "/usr/sbin/exim4",
    packages: ["exim4-daemon-light", "libnss-wrapper"],
    // Debian's Exim does not start unless its account exists, so it is shown a list of accounts that has it.
    env: { LD_PRELOAD: "libnss_wrapper.so", ...ACCOUNT_FILES },
  },
  procmail: { pattern: "/usr/bin/procmail", packages: ["procmail"] },
  memcached: { pattern: "/usr/bin/memcached", packages: ["memcached"] },
  initdb: describePostgresProgram("initdb"),
  pg_ctl: describePostgresProgram("pg_ctl"),
  psql: describePostgresProgram("psql"),
  "systemd-analyze": { pattern: "/usr/bin/systemd-analyze", packages: ["systemd"] },
  openssl: { pattern: "/usr/bin/openssl", packages: ["openssl"] },
  git: { pattern: "/usr/bin/git", packages: ["git"], env: { GIT_EXEC_PATH: `${UNPACKED}/usr/lib/git-core` } },
};

function findInstalled(name) {
  const cached = join(CACHE, "bin", name);
  return globSync(PROGRAMS[name].pattern).at(-1) ?? (existsSync(cached) ? cached : undefined);
}

/** The path of a program that the tests need. */
export function findProgram(name) {
  const path = findInstalled(name);
  if (!path) throw new Error(`${name} is missing: npm test fetches it, as does node test/support/programs.js`);
  return path;
}

/** apt picks the packages and those of their dependencies that this machine lacks, with lists of our own. */
function unpackPackages(packages, root = UNPACKED, extraSettings = []) {
  const apt = join(CACHE, "apt");
  for (const directory of ["lists", "archives"]) mkdirSync(join(apt, directory, "partial"), { recursive: true });
  // The hooks of the machine's own configuration act on the machine's own cache.
  const hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"].map((hook) => `#clear APT::Update::${hook};`);
  const settings = [
    `Dir::State::Lists "${apt}/lists";`,
    `Dir::Cache "${apt}";`,
    'Debug::NoLocking "true";',
    ...hooks,
    ...extraSettings,
  ];
  writeFileSync(join(apt, "apt.conf"), `${settings.join("\n")}\n`);
  const runAptGet = (...args) =>
    execFileSync("apt-get", ["-qq", "-c", join(apt, "apt.conf"), ...args], { stdio: "inherit" });
  runAptGet("update");
  runAptGet("install", "--download-only", "--reinstall", "--no-install-recommends", ...packages);
  mkdirSync(root, { recursive: true });
  // Not dpkg-deb -x, with which root would leave a setuid Exim here.
  const extract = 'dpkg-deb --fsys-tarfile "$0" | tar -x --no-same-permissions --no-same-owner -C "$1"';
  for (const archive of globSync(join(apt, "archives/*.deb"))) {
    execFileSync("bash", ["-o", "pipefail", "-c", extract, archive, root]);
  }
  rmSync(apt, { recursive: true });
}

function writeAccounts() {
  const added = { passwd: "Debian-exim:x:65533:65533::/nonexistent:/bin/false\n", group: "Debian-exim:x:65533:\n" };
  for (const [file, line] of Object.entries(added)) {
    writeFileSync(join(CACHE, file), readFileSync(join("/etc", file), "utf8") + line);
  }
}

function writeLauncher(name) {
  const { pattern, env } = PROGRAMS[name];
  const program = globSync(UNPACKED + pattern).at(-1);
  if (!program) throw new Error(`Debian's packages hold no ${pattern}`);
  const libraries = globSync(`${UNPACKED}/{usr/,}lib/*-linux-*{,/systemd}`).join(":");
  const variables = Object.entries({ LD_LIBRARY_PATH: libraries, ...env }).map(([key, value]) => `${key}=${value}`);
  writeFileSync(join(CACHE, "bin", name), `#!/bin/sh\n${variables.join(" ")} exec ${program} "$@"\n`, { mode: 0o755 });
}

export const NEWEST_EXIM = join(CACHE, "bin", "exim4-newest");
export const POSTFIX_ROOT = join(CACHE, "postfix");

/** It runs on its own release's C library, so apt is told that nothing is installed. */
function fetchNewestExim() {
  // Without lists, apt still knows its sources.
  const targets = execFileSync("apt-get", ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"], {
    encoding: "utf8",
  });
  const mirror = targets.split("\n").find((uri) => uri && !uri.includes("security"));
  const [sources, status] = [join(CACHE, "newest.list"), join(CACHE, "empty-status")];
  writeFileSync(
    sources,
    `deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror} ${NEWEST_SUITE} main\n`,
  );
  writeFileSync(status, "");
  const settings = [
    `Dir::Etc::SourceList "${sources}";`,
    'Dir::Etc::SourceParts "-";',
    `Dir::State::Status "${status}";`,
  ];
  unpackPackages(["exim4-daemon-light", "libnss-wrapper"], NEWEST_ROOT, settings);
  const [loader] = globSync(`${NEWEST_ROOT}/usr/lib/*-linux-gnu/ld-linux-*.so.?`);
  const variables = Object.entries(ACCOUNT_FILES).map(([key, value]) => `${key}=${value}`);
  const command = `${loader} --library-path ${dirname(loader)} --preload libnss_wrapper.so ${NEWEST_ROOT}/usr/sbin/exim4`;
  writeFileSync(NEWEST_EXIM, `#!/bin/sh\n${variables.join(" ")} exec ${command} "$@"\n`, { mode: 0o755 });
}

function fetchMissing() {
  process.umask(0o022);
  mkdirSync(CACHE, { recursive: true });
  if (lstatSync(CACHE).uid !== process.getuid()) throw new Error(`${CACHE} belongs to another user: remove it`);
  mkdirSync(join(CACHE, "bin"), { recursive: true });
  writeAccounts();
  const missing = Object.keys(PROGRAMS).filter((name) => !findInstalled(name));
  if (missing.length > 0) {
    console.log(`Fetching ${missing.join(", ")} with apt-get into ${CACHE}. Nothing is installed.`);
    unpackPackages(new Set(missing.flatMap((name) => PROGRAMS[name].packages)));
    for (const name of missing) writeLauncher(name);
  }
  // Postfix conflicts with Exim, so apt resolves it apart.
  if (!existsSync(join(POSTFIX_ROOT, "usr/sbin/postfix"))) unpackPackages(["postfix"], POSTFIX_ROOT);
  if (!existsSync(NEWEST_EXIM)) fetchNewestExim();
}

if (import.meta.main) fetchMissing();
