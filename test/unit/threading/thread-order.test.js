// The order of arrival never matters. These call the index in process, since they need hundreds of stores.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { extractFeatures } from "../../../src/app/index/extract.ts";
import { ingestMails } from "../../../src/app/index/ingest.ts";
import { migrate } from "../../../src/store/schema.ts";
import { openSqlite } from "../../../src/store/sqlite.ts";
import { normalizeText } from "../../../src/threading/normalize.ts";
import { makeConversations } from "../../support/conversations.js";
import { makeMail } from "../../support/mail.js";

function* generatePermutations(items) {
  if (items.length < 2) yield items;
  else
    for (const [index, item] of items.entries())
      for (const rest of generatePermutations(items.toSpliced(index, 1))) yield [item, ...rest];
}

/** The public tables after each batch of `[name, content]` has been ingested on its own. */
async function ingestBatches(batches) {
  const store = await openSqlite("");
  await migrate(store);
  for (const batch of batches) {
    const entries = batch.map(([name, content]) => ({
      name,
      format: name.endsWith(".txt") ? "text" : undefined,
      raw: Buffer.from(content),
    }));
    await ingestMails(store, extractFeatures(entries), { onReadFailure: ({ error }) => assert.fail(error) });
  }
  const tables = {
    threads: await store.all("SELECT * FROM canonical_thread ORDER BY 1"),
    docs: await store.all("SELECT * FROM raw_mapping ORDER BY 1"),
  };
  await store.close();
  return tables;
}

function getParentDocs({ threads, docs }, doc) {
  const own = docs.find(({ doc_id }) => doc_id === doc).canon_signature;
  const parent = threads.find(({ signature }) => signature === own).parent_signature;
  return docs.filter(({ canon_signature }) => canon_signature === parent).map(({ doc_id }) => doc_id);
}

async function assertAnyOrder(files) {
  const expected = await ingestBatches([files]);
  for (const order of generatePermutations(files))
    assert.deepEqual(await ingestBatches(order.map((file) => [file])), expected, order.map(([name]) => name).join());
  return expected;
}

test("every order of a saved conversation with typos gives the same tables", async () => {
  const names = /^lease-(?:0-plain|0-typo|1-shouted|1-typo|2-plain)/;
  const tables = await assertAnyOrder(makeConversations().files.filter(([name]) => names.test(name)));
  assert.deepEqual(getParentDocs(tables, "lease-2-plain.txt"), ["lease-1-shouted.txt", "lease-1-typo.txt"]);
  assert.equal(tables.threads.length, 3);
});

test("every order of a conversation by headers and quotations gives the same tables", async () => {
  const question = "Does anybody know why the nightly export takes twice as long since the move?";
  const answer = "The new disks are slower, and the export reads every table twice for its checksums.";
  const createReply = (id, body, headers) => [
    `${id}.eml`,
    makeMail({ id, from: `${id}@x.test`, subject: "Re: Export", body, headers }),
  ];
  const tables = await assertAnyOrder([
    ["a.eml", makeMail({ id: "a", subject: "Export", body: question })],
    createReply("b", answer, ["In-Reply-To: <a>"]),
    createReply("c", `> ${question}\n\nNo idea, sorry.`),
    createReply("d", "Thanks!", ["References: <a> <b>"]),
    createReply("e", `> ${answer}\n\nThen let us drop the second pass.`),
  ]);
  const parents = [..."bcde"].map((id) => getParentDocs(tables, `${id}.eml`).join());
  assert.deepEqual(parents, ["a.eml", "a.eml", "b.eml", "b.eml"]);
});

test("any part of an archive, in any order and batches, gives the same tables", async () => {
  const { files } = makeConversations();
  const runs = [fc.shuffledSubarray(files, { minLength: 5, maxLength: 40 }), fc.integer({ min: 1, max: 7 })];
  const property = fc.asyncProperty(...runs, async (subset, size) => {
    const batches = Map.groupBy(subset, (_, index) => Math.floor(index / size)).values();
    assert.deepEqual(await ingestBatches(batches), await ingestBatches([subset.toSorted()]));
  });
  await fc.assert(property, { seed: 4, numRuns: 25 });
});

test("a stray symbol, space or line break at any position leaves a copy in its thread", async () => {
  const text = "I'm sure you've paid $12,345.50 at 10:30, FYI: we'll not pay -40 with 1/12/2027 as the date.";
  const noise = fc.array(fc.tuple(fc.integer({ min: 1, max: text.length - 1 }), fc.constantFrom(..."⁔·•″ \n\u00a0")), {
    minLength: 1,
    maxLength: 6,
  });
  const format = (body) => `From: a@example.com\nTo: b@example.com\nSubject: Payment\n\n${body}`;
  const property = fc.asyncProperty(noise, async (insertions) => {
    const copy = insertions.reduce(
      (result, [index, mark]) => result.slice(0, index) + mark + result.slice(index),
      text,
    );
    const { threads } = await ingestBatches([
      [
        ["a.txt", format(text)],
        ["b.txt", format(copy)],
      ],
    ]);
    assert.equal(threads.length, 1, copy);
  });
  await fc.assert(property, { seed: 4, numRuns: 150 });
});

test("case, spacing and wrapping never change a text's letters", async () => {
  const word = fc.stringMatching(/^(?:[a-zäé]{5,9}|[а-я]{2,9}|\d{1,4}(?:\.\d\d)?)$/);
  const gap = fc.constantFrom(" ", "  ", "\n", "\t", " \r\n", "! ", " * ");
  const property = fc.property(fc.array(fc.tuple(word, gap, fc.boolean()), { minLength: 1 }), (words) => {
    const copy = words.map(([text, after, isUpperCase]) => (isUpperCase ? text.toUpperCase() : text) + after).join("");
    const letters = normalizeText(words.map(([text]) => text).join(" "));
    assert.equal(normalizeText(copy), letters);
    assert.notEqual(letters, "");
  });
  await fc.assert(property, { seed: 4 });
});
