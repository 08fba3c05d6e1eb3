// The license of each library that the bundle contains, since minifying strips them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Metafile } from "esbuild";

/** Some libraries have their license only as the last section of their README. */
function readLicenseText(directory: string): string {
  const readFiles = (pattern: RegExp): string =>
    readdirSync(directory)
      .filter((file) => pattern.test(file))
      .map((file) => readFileSync(join(directory, file), "utf8").trim())
      .join("\n\n");
  const text = readFiles(/^(licen[cs]e|copying|notice)/i) || /^#* *licen[cs]e\b.*/ims.exec(readFiles(/^readme/i))?.[0];
  return text ?? "The package names its license, and ships no text of it.";
}

function renderNotice(directory: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(directory, "package.json"), "utf8"));
  return `${"=".repeat(80)}\n${name} ${version}${license ? ` (${license})` : ""}\n\n${readLicenseText(directory)}\n`;
}

export function renderNotices({ inputs }: Metafile, root: string): string {
  const directories = Object.keys(inputs).flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  const header = "Bulkdozer contains these libraries. better-sqlite3 contains SQLite, which is in the public domain.\n";
  return [header, ...[...new Set(directories)].sort().map((directory) => renderNotice(join(root, directory)))].join(
    "\n",
  );
}
