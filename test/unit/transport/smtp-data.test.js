import assert from "node:assert/strict";
import { test } from "node:test";
import { convertLineEnds } from "../../../src/transport/smtp-data.ts";

test("only the CR of a CRLF is removed, at any offset around a slice's end", () => {
  for (let offset = 65_528; offset < 65_540; offset++) {
    const prefix = "\xff".repeat(offset);
    const converted = convertLineEnds(Buffer.from(`\r\n${prefix}\r\r\n\n\r\r\nx\r`, "latin1"));
    assert.ok(converted.equals(Buffer.from(`\n${prefix}\r\n\n\r\nx\r`, "latin1")), `offset ${offset}`);
  }
});
