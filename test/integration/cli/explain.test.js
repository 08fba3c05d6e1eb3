import assert from "node:assert/strict";
import { test } from "node:test";
import { makeMail } from "../../support/mail.js";
import { createSandbox } from "../../support/sandbox.js";

const writeMails = (sandbox, ...bodies) =>
  bodies.map((body, index) => sandbox.write(`${index}.eml`, makeMail({ body })));
const explain = async (sandbox, ...args) => (await sandbox.json("explain", ...args))[0];

test("explain names the rule behind each role", async (t) => {
  const sandbox = createSandbox(t);
  const { same, a } = await explain(
    sandbox,
    ...writeMails(sandbox, "Error: order 17 refused", "Error: order 18 refused"),
  );
  assert.equal(same, true);
  assert.ok(a.cause.includes("error order refused"));
  assert.deepEqual(a.masked, ["17"]);
  const { rule, tokens } = a.components.find(({ role }) => role === "failure");
  assert.equal(rule, "failure-word");
  assert.deepEqual(tokens, [{ text: "17", role: "context", rule: "placeholder" }]);
});

for (const [action, same, bodies] of [
  ["merges", false, ["Error: disk full", "Error: no route"]],
  ["splits", true, ["Error: order 17 refused", "Error: order 18 refused"]],
]) {
  test(`the rule that explain prints ${action} the two mails`, async (t) => {
    const sandbox = createSandbox(t);
    const files = writeMails(sandbox, ...bodies);
    const explanation = await explain(sandbox, ...files);
    assert.equal(explanation.same, same);
    sandbox.write("config.toml", explanation.rule);
    assert.equal((await explain(sandbox, ...files)).same, !same);
  });
}

test("explain --store uses what the filter has learnt, and neither creates nor changes the store", async (t) => {
  const sandbox = createSandbox(t);
  const formatBody = (name) => `Could not load the basket for ${name}: the session store refused`;
  const files = writeMails(sandbox, formatBody("yusuf"), formatBody("zora"));
  const assertNoStore = async () =>
    assert.match((await sandbox.run(["explain", "--store", ...files])).stderr, /does not exist/);
  await assertNoStore();
  await assertNoStore();
  const filterMail = async (name) => {
    const env = { SENDER: "app@example.com", RECIPIENT: "ops@example.com" };
    assert.equal((await sandbox.run(["filter"], { input: makeMail({ body: formatBody(name) }), env })).status, 0);
  };
  for (const name of ["ana", "ben"]) await filterMail(name);
  assert.equal((await explain(sandbox, "--store", ...files)).same, false);
  // Had that run stored its two values, these would be the fifth and sixth, and join a group.
  const others = ["uma", "vera"].map((name) => sandbox.write(`${name}.eml`, makeMail({ body: formatBody(name) })));
  assert.equal((await explain(sandbox, "--store", ...others)).same, false);
  for (const name of ["chen", "dara", "eli"]) await filterMail(name);
  assert.equal((await explain(sandbox, "--store", ...files)).same, true);
  assert.equal((await explain(sandbox, ...files)).same, false);
});
