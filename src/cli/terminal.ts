import { once } from "node:events";
import { styleText } from "node:util";
import { getErrorCode } from "../util/errors.ts";
import { toSingleLine } from "../util/text.ts";

let hasWrittenOutput = false;

/** Writes lines to standard output. Callers pass users' text through `toSingleLine` first. */
export function printLines(...lines: string[]): void {
  if (!hasWrittenOutput) {
    hasWrittenOutput = true;
    process.stdout.on("error", (error) => {
      // The reader has closed the pipe, as `head` does.
      if (getErrorCode(error) === "EPIPE") process.exit();
      throw error;
    });
  }
  clearProgress();
  if (lines.length > 0) process.stdout.write(`${lines.join("\n")}\n`);
}

/** Also escapes the C1 and bidirectional control characters, which JSON.stringify leaves unescaped. */
export function formatJson(value: unknown): string {
  const escapeCharacter = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escapeCharacter);
}

export async function waitForDrain(): Promise<void> {
  if (hasWrittenOutput && process.stdout.writableNeedDrain) await once(process.stdout, "drain");
}

/** Resolves once standard output has been flushed. */
export async function flushOutput(): Promise<void> {
  if (hasWrittenOutput) await new Promise((resolve) => process.stdout.write("", resolve));
}

export function printWarning(message: string): void {
  clearProgress();
  process.stderr.write(`bulkdozer: ${toSingleLine(message)}\n`);
}

/** Unstyled unless standard output is a terminal and NO_COLOR is unset. */
export function styleOutput(style: Parameters<typeof styleText>[0], text: string): string {
  return styleText(style, text, { stream: process.stdout });
}

let progressLine = { at: -Infinity, width: 0 };

/** Overwrites one line of standard error, if that is a terminal. It uses no escape codes. */
export function printProgress(text: string): void {
  if (!process.stderr.isTTY || performance.now() - progressLine.at < 100) return;
  process.stderr.write(`\r${text.padEnd(progressLine.width)}`);
  progressLine = { at: performance.now(), width: text.length };
}

function clearProgress(): void {
  if (progressLine.width > 0) process.stderr.write(`\r${" ".repeat(progressLine.width)}\r`);
  progressLine.width = 0;
}

/** Pads each column to its widest cell. */
export function formatColumns(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, index) =>
    rows.reduce((maxWidth, row) => Math.max(maxWidth, row[index]?.length ?? 0), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, index) => cell.padEnd(widths[index] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}
