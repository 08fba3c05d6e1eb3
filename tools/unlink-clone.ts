// Fixes `npm install --global` from a git URL. npm 11 builds in a temporary clone, links the global package to that
// clone, unpacks the result through the link, and deletes the clone. Replacing the link with a directory keeps the result.
import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import metadata from "../package.json" with { type: "json" };

const { _PACOTE_NO_PREPARE_: isInClone, npm_config_global_prefix: prefix } = process.env;

if (isInClone && prefix) {
  const installPath = join(prefix, "lib/node_modules", metadata.name);
  const isLink = lstatSync(installPath, { throwIfNoEntry: false })?.isSymbolicLink();
  if (isLink && existsSync(installPath) && realpathSync(installPath) === join(import.meta.dirname, "..")) {
    rmSync(installPath);
    mkdirSync(installPath);
  }
}
