// Writes dist/: the program, the SQLite addon, the start-up snapshot with its source, and the code cache with its loader.
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, type Metafile, type Plugin } from "esbuild";
import { COMMAND_V8_FLAGS } from "../src/app/admin/snapshot.ts";
import { createLoaderSource, exportNamespaces, type LazyModules, stubLazyModules } from "./lazy-libraries.ts";
import { renderNotices } from "./notices.ts";
import { LIBRARY_CHANGES, preferCommonJs } from "./plugins.ts";

const root = join(import.meta.dirname, "..");
const dist = join(root, "dist");

async function bundleSource(contents: string, plugins: Plugin[]): Promise<{ code: string; metafile: Metafile }> {
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir: root },
    absWorkingDir: root,
    bundle: true,
    platform: "node",
    format: "cjs",
    target: "node26",
    supported: { "dynamic-import": false },
    minify: true,
    legalComments: "none",
    external: ["pg-native"],
    plugins: [...plugins, preferCommonJs],
    metafile: true,
    write: false,
  });
  // One non-ASCII character, as in a regular expression, would make V8 store the whole source at two bytes per character.
  const escapeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return { code: (outputFiles[0]?.text ?? "").replace(/[\u0080-\uffff]/g, escapeUnit), metafile };
}

const lazyModules: LazyModules = new Map();
const startup = await bundleSource('require("./src/startup/entry.ts");', [
  stubLazyModules(lazyModules),
  ...LIBRARY_CHANGES,
]);
const program = await bundleSource(
  `if (require.main === module) require("./bin/bulkdozer.ts"); else module.exports = ${createLoaderSource(lazyModules)};`,
  [exportNamespaces(root), ...LIBRARY_CHANGES],
);
const cacheLoader = await bundleSource('require("./src/startup/cache-loader.ts");', []);
const launcherTemplate = readFileSync(join(root, "tools/launcher.sh"), "utf8");
const startupName = `startup-${hash("sha256", launcherTemplate + program.code + startup.code).slice(0, 8)}`;

rmSync(dist, { recursive: true, force: true });
mkdirSync(dist);
const launcher = launcherTemplate
  .replace("@STARTUP_NAME@", startupName)
  .replaceAll("@COMMAND_V8_FLAGS@", COMMAND_V8_FLAGS.join(" "));
writeFileSync(join(dist, "bulkdozer"), launcher + program.code, { mode: 0o755 });
writeFileSync(join(dist, `${startupName}.cjs`), startup.code);
writeFileSync(join(dist, "startup-loader.cjs"), cacheLoader.code);
writeFileSync(join(dist, "NOTICES"), renderNotices(program.metafile, root));
// Node would otherwise treat the program as an ES module, as the project's other files are.
writeFileSync(join(dist, "package.json"), '{ "type": "commonjs" }\n');
for (const arch of ["x64", "arm64"]) {
  copyFileSync(
    join(root, `node_modules/better-sqlite3/prebuilds/linux-${arch}.node`),
    join(dist, `better_sqlite3-${arch}.node`),
  );
}
execFileSync(process.execPath, [join(dist, "bulkdozer"), "snapshot"], { stdio: ["ignore", "ignore", "inherit"] });
