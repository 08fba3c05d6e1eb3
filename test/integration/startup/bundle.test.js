// The build modifies the mail parser's libraries. The unmodified ones, which src/ imports here, give the expected results.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { build } from "esbuild";
import * as fc from "fast-check";
import iconv from "iconv-lite";
import { parseMail } from "../../../src/mime/parse.ts";
import { LIBRARY_CHANGES, preferCommonJs } from "../../../tools/plugins.ts";
import { loadCorpus } from "../../support/mail.js";
import { createSandbox, ROOT } from "../../support/sandbox.js";

const FRAGMENTS = [
  ..."a|word| |  |\t|\n|\r\n|\r|=|=\n|= \r\n|=3D|=C3=A9|=4|--|é|<b>|&amp;".split("|"),
  "http://a.example",
];
const MULTIBYTE_TEXTS = {
  gbk: "磁盘已满",
  gb18030: "磁盘𠮷",
  big5: "磁碟已滿",
  shift_jis: "容量不足",
  "euc-kr": "디스크",
};

async function bundleParser(t) {
  const outfile = createSandbox(t).path("parser.cjs");
  // The build fails unless every change applies, so better-sqlite3 is included.
  const contents = 'import "better-sqlite3"; export { parseMail } from "./src/mime/parse.ts";';
  const plugins = [...LIBRARY_CHANGES, preferCommonJs];
  await build({ stdin: { contents, resolveDir: ROOT }, bundle: true, platform: "node", outfile, plugins });
  return createRequire(outfile)(outfile).parseMail;
}

const leafPart = fc
  .tuple(
    fc.constantFrom("text/plain", "text/html", "application/octet-stream"),
    fc.constantFrom("quoted-printable", "8bit"),
    fc.array(fc.constantFrom(...FRAGMENTS), { maxLength: 80, size: "max" }),
  )
  .map(
    ([type, encoding, fragments]) =>
      `Content-Type: ${type}; charset=utf-8\nContent-Transfer-Encoding: ${encoding}\n\n${fragments.join("")}`,
  );

const createMultipart = (part, boundary) =>
  fc
    .tuple(fc.constantFrom("mixed", "alternative", "related"), fc.array(part, { minLength: 1, maxLength: 3 }))
    .map(([subtype, parts]) => {
      const body = parts.map((text) => `--${boundary}\n${text}\n`).join("");
      return `Content-Type: multipart/${subtype}; boundary=${boundary}\n\n${body}--${boundary}--\n`;
    });

test("the bundled parser gives the results of the unmodified one", async (t) => {
  const parseBundled = await bundleParser(t);
  const assertSameResult = async (raw) => assert.deepEqual(await parseBundled(raw), await parseMail(raw));
  const entities = {
    "single-part": leafPart,
    "nested multipart": createMultipart(fc.oneof(leafPart, createMultipart(leafPart, "inner")), "outer"),
  };

  for (const [name, entity] of Object.entries(entities)) {
    await t.test(`on generated ${name} mail`, async () => {
      const property = fc.asyncProperty(entity, (text) =>
        assertSameResult(Buffer.from(`From: a@example.com\n${text}`)),
      );
      await fc.assert(property, { seed: 5, numRuns: 300 });
    });
  }

  await t.test("on generated mail whose parts cross the parser's chunks of 64 KB", async () => {
    const property = fc.asyncProperty(entities["nested multipart"], fc.nat(600), (text, overlap) => {
      const preamble = `${"x".repeat(65_400 - overlap)}\n`.replace(/x{99}/g, `${"x".repeat(98)}\n`);
      return assertSameResult(Buffer.from(`From: a@example.com\n${text.replace("\n\n", `\n\n${preamble}`)}`));
    });
    await fc.assert(property, { seed: 5, numRuns: 200 });
  });

  await t.test("on alerts and personal mail from the corpus", async () => {
    for (const set of ["storms/django", "storms/django-html", "storms/human", "programs/html"])
      for (const { raw } of loadCorpus(set).slice(0, 20)) await assertSameResult(raw);
  });

  await t.test("on multibyte charsets, with characters split between chunks", async () => {
    for (const [charset, word] of Object.entries(MULTIBYTE_TEXTS)) {
      const text = `${word}x`.repeat(20_000);
      const body = iconv.encode(text, charset).toString("base64").replace(/.{76}/g, "$&\n");
      const headers = `Content-Type: text/plain; charset=${charset}\nContent-Transfer-Encoding: base64`;
      const raw = Buffer.from(`From: a@example.com\n${headers}\n\n${body}`);
      assert.equal((await parseBundled(raw)).text.trim(), text);
      await assertSameResult(raw);
    }
  });
});
