// Installs the locked dependencies where they are missing or stale, so that every npm script works in a fresh clone.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import lock from "../package-lock.json" with { type: "json" };

const root = join(import.meta.dirname, "..");

function isInstalled(directory: string, version: string): boolean {
  const manifest = join(root, directory, "package.json");
  return existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).version === version;
}

// Optional packages are mostly binaries for other platforms.
const requiredPackages = Object.entries(lock.packages).filter(
  ([directory, entry]) => directory && !("optional" in entry),
);

if (!requiredPackages.every(([directory, { version }]) => isInstalled(directory, version))) {
  console.error("Installing the dependencies with npm ci.");
  // Under `npm install -g` from git, this process inherits --global from npm.
  const flags = ["--ignore-scripts", "--include=dev", "--global=false", "--no-audit", "--no-fund"];
  process.exitCode = spawnSync("npm", ["ci", ...flags], { cwd: root, stdio: ["ignore", 2, 2] }).status ?? 1;
}
