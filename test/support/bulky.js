// Mails that fill a digest.
import { createHash } from "node:crypto";
import { makeAlert } from "./mail.js";

/** Bytes that do not compress, the same on each run. */
export const makeRandomText = (seed, outputLength) =>
  createHash("shake256", { outputLength }).update(`${seed}`).digest("base64");

export function makeLargeAlert(n, content) {
  const parts = [
    "\nError: disk full",
    `Content-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n\n${content.replace(/.{76}/g, "$&\n")}`,
  ];
  const headers = ["Content-Type: multipart/mixed; boundary=cut"];
  return makeAlert(n, "export", { headers, body: `--cut\n${parts.join("\n--cut\n")}\n--cut--` });
}
