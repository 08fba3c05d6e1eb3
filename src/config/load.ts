import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, TomlError } from "smol-toml";
import { describeError, getErrorCode } from "../util/errors.ts";
import { createProblem, readSettings, type SettingProblem } from "./read-settings.ts";
import type { Settings } from "./settings.ts";

const SYSTEM_CONFIG = "/etc/bulkdozer/config.toml";
const MAX_SKIPPED_LINES = 20;

// Loaded on demand: a filter with a configured store never needs it.
const loadOs = () => process.getBuiltinModule("node:os");

// Exim sets HOME to an empty string.
const getHomeDirectory = (): string => process.env.HOME || loadOs().userInfo().homedir;

/** Skips each line that is not TOML, since the other lines may say how to send. */
function parseSkippingErrors(text: string, path: string, problems: SettingProblem[]): Record<string, unknown> {
  const lines = text.split("\n");
  while (problems.length < MAX_SKIPPED_LINES) {
    try {
      return parse(lines.join("\n"));
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      const key = /^\s*([\w-]+)\s*[=:]/.exec(lines[error.line - 1] ?? "")?.[1] ?? "";
      const hint = `Strings go in quotes, as in quiet = "5m", and in single ones if they have a backslash`;
      // The rest of the parser's message quotes the file, passwords included.
      const message = `${key && `${key} in `}${path}, line ${error.line}: ${error.message.split("\n")[0]}. ${hint}`;
      problems.push(createProblem(key, lines[error.line - 1], message, "holding"));
      if (!lines[error.line - 1]) break;
      lines[error.line - 1] = "";
    }
  }
  problems.push({ message: `${path} is not TOML`, affects: "store" });
  return {};
}

function readConfigFile(path: string, problems: SettingProblem[]): Record<string, unknown> {
  try {
    const bytes = readFileSync(path);
    if (!isUtf8(bytes))
      problems.push({ message: `${path} is not UTF-8: save it in that encoding`, affects: "holding" });
    return parseSkippingErrors(new TextDecoder().decode(bytes), path, problems);
  } catch (error) {
    if (getErrorCode(error) !== "ENOENT" || path !== SYSTEM_CONFIG)
      problems.push({ message: `cannot read ${path}: ${describeError(error)}`, affects: "store" });
    return {};
  }
}

function findConfigPath(): string {
  const { BULKDOZER_CONFIG, XDG_CONFIG_HOME, HOME } = process.env;
  if (BULKDOZER_CONFIG) return BULKDOZER_CONFIG;
  const directory = XDG_CONFIG_HOME || (HOME && join(HOME, ".config"));
  const userConfig = directory && join(directory, "bulkdozer", "config.toml");
  return userConfig && existsSync(userConfig) ? userConfig : SYSTEM_CONFIG;
}

/** The valid settings, and a problem for each of the others. */
export function loadSettingsLeniently(): { settings: Settings; problems: SettingProblem[] } {
  const path = findConfigPath();
  const fileProblems: SettingProblem[] = [];
  const { settings, problems } = readSettings(readConfigFile(path, fileProblems), path, process.env);
  if (settings.maildir && path === SYSTEM_CONFIG) {
    const message = `maildir in ${path}: it would take every recipient's mail, so it belongs in a user's own file`;
    problems.push({ message, affects: "holding" });
    settings.maildir = "";
  }
  settings.maildir = settings.maildir.replace(/^~/, getHomeDirectory);
  settings.database ||= join(
    process.env.XDG_STATE_HOME || join(getHomeDirectory(), ".local", "state"),
    "bulkdozer",
    "store.db",
  );
  return { settings, problems: [...fileProblems, ...problems] };
}

export function assertNoProblems(problems: SettingProblem[]): void {
  if (problems.length > 0) throw new Error(problems.map(({ message }) => message).join("; "));
}

export function loadSettings(): Settings {
  const { settings, problems } = loadSettingsLeniently();
  assertNoProblems(problems);
  return settings;
}

/** The machine's name in mail. */
export function getMailName(): string {
  return (existsSync("/etc/mailname") && readFileSync("/etc/mailname", "utf8").trim()) || loadOs().hostname();
}

/** The From and the envelope sender of digests. A user who filters into a Maildir is not the postmaster. */
export function getFromAddress({ from, maildir }: Settings): string {
  return from || `${maildir ? "bulkdozer" : "postmaster"}@${getMailName()}`;
}
