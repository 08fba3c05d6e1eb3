import assert from "node:assert/strict";
import { test } from "node:test";
import { createBackgroundStore } from "../../../src/app/index/background-store.ts";
import { StoreBusyError } from "../../../src/store/sql.ts";

test("a background write is retried while the store is busy, and not after another error", async () => {
  const errors = [new StoreBusyError("locked"), new StoreBusyError("locked"), undefined, new RangeError("full")];
  const store = createBackgroundStore({
    dialect: "postgres",
    async write(work) {
      const error = errors.shift();
      if (error) throw error;
      return work();
    },
  });
  assert.equal(await store.write(async () => "written"), "written");
  await assert.rejects(
    store.write(async () => {}),
    RangeError,
  );
});
