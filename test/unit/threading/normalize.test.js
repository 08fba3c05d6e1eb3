import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { normalizeRepetitiveText, normalizeText } from "../../../src/threading/normalize.ts";

const FRAGMENTS = "\n\n|\n| |-|<|>=|.|:|1|25|$|wi|th|w/|o|Please|&|e|\u0301|Σ|ß|😀".split("|");

test("the cached normalization of long texts equals the plain one", () => {
  const fragments = fc.array(fc.constantFrom(...FRAGMENTS), { maxLength: 60, size: "max" });
  const property = fc.property(fragments, (parts) => {
    const text = `${"padding ".repeat(300)}${parts.join("")}`;
    assert.equal(normalizeRepetitiveText(text), normalizeText(text));
  });
  fc.assert(property, { seed: 3, numRuns: 3000 });
});
