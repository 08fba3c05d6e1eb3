// What both databases must do alike: first the drivers' contract, then every command.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { after, describe, test } from "node:test";
import { openStore } from "../../../src/store/open.ts";
import { describeThreads, makeConversations } from "../../support/conversations.js";
import { collectDeliveredMails, isDigest, makeAlert, makeMail, makeMbox, toSortedTexts } from "../../support/mail.js";
import { createSandbox, waitUntil } from "../../support/sandbox.js";
import { startPostgres } from "../../support/servers.js";
import { startServe } from "../../support/smtp.js";

const server = await startPostgres({ after });
const SETUPS = { SQLite: () => ({}), PostgreSQL: () => ({ database: server.database() }) };

const listLiveClaims = (store) => store.write((sql) => sql.listLiveClaims());
const memory = (key, state = "") => ({ key, state, forget_at: 2 ** 52 + 1 });

for (const [name, settings] of Object.entries(SETUPS)) {
  describe(name, () => {
    const setUp = (t, more) => createSandbox(t, { ...settings(), ...more });
    async function open(t, sandbox) {
      const store = await openStore(sandbox.env.BULKDOZER_DATABASE);
      t.after(() => store.close());
      return store;
    }

    test("values and lists come back as they were written, a row at a time or many", async (t) => {
      const store = await open(t, setUp(t));
      const keys = ["", "NULL", "a,b", '"{}"', "back\\slash", "\\u0000", "it's ?", "ü😀"];
      const bytes = randomBytes(300);
      await store.write(async (sql) => {
        sql.insert("memory", [memory("one", keys.join())]);
        sql.insert(
          "memory",
          keys.map((key) => memory(key, key)),
        );
        sql.insert("mail_body", [{ id: 1, bytes }]);
      });
      const find = (list) => store.all("SELECT * FROM memory WHERE key IN (?) ORDER BY key", list);
      assert.deepEqual(
        await find(keys),
        keys.toSorted().map((key) => memory(key, key)),
      );
      assert.deepEqual(await find(["one"]), [memory("one", keys.join())]);
      assert.deepEqual(await find([]), []);
      assert.deepEqual(await store.all("SELECT bytes FROM mail_body"), [{ bytes }]);
    });

    test("a write that fails leaves nothing, names its cause, and does not spoil the next", async (t) => {
      const store = await open(t, setUp(t));
      const twice = store.write(async (sql) => {
        await sql.claim();
        for (const key of ["a", "a", "b"]) sql.insert("memory", [memory(key)]);
        await sql.all("SELECT key FROM memory");
      });
      await assert.rejects(twice, /unique/i);
      await store.write(async (sql) => sql.insert("memory", [memory("c")]));
      assert.deepEqual(await store.all("SELECT key FROM memory"), [{ key: "c" }]);
      assert.equal((await listLiveClaims(store)).size, 0);
    });

    test("a claim shows to others until its release, even one during a failing write", async (t) => {
      const sandbox = setUp(t);
      const [store, other] = [await open(t, sandbox), await open(t, sandbox)];
      const claim = await store.write((sql) => sql.claim());
      assert.deepEqual([...(await listLiveClaims(other))], [claim.token]);
      const failing = store.write(async (sql) => {
        await sql.all("SELECT missing FROM tally").finally(claim.release);
      });
      await assert.rejects(failing, /missing/);
      await store.all("SELECT 1");
      assert.equal((await listLiveClaims(other)).size, 0);
    });

    test("workers that start together on an empty store give the threads that one worker gives", async (t) => {
      const { files, threads } = makeConversations();
      const [one, many] = [setUp(t), setUp(t)];
      const paths = files.map(([name, text]) => one.write(`in/${name}`, text));
      const shares = Object.values(Object.groupBy(paths, (_, index) => index % 6));
      await Promise.all([one.ok("ingest", "in"), ...shares.map((share) => many.ok("ingest", ...share))]);
      const found = await many.json("threads");
      assert.deepEqual(describeThreads(found), threads);
      assert.deepEqual(found, await one.json("threads"));
    });

    test("a newer format is refused and left alone, and mail is passed on", async (t) => {
      const sandbox = setUp(t);
      const store = await open(t, sandbox);
      await store.write(async (sql) => sql.run("UPDATE tally SET version = 999"));
      const { status, stderr } = await sandbox.run(["flush"]);
      assert.equal(status, 1);
      assert.match(stderr, /version 999.*upgrade Bulkdozer/);
      assert.equal((await sandbox.filter(makeAlert(1))).status, 0);
      assert.equal(sandbox.sent().length, 1);
      assert.deepEqual(await store.all("SELECT version, mails_in FROM tally"), [{ version: 999, mails_in: 0 }]);
    });

    test("every command works", async (t) => {
      const sandbox = setUp(t);
      const mails = [1, 2, 3].map((n) => makeAlert(n, "export", { id: `m${n}@example.com` }));
      for (const raw of mails) await sandbox.filter(raw);
      const outcome = async (doc) => (await sandbox.json("lookup", doc))[0].outcomes[0];
      assert.equal((await outcome("m1@example.com")).state, "delivered");
      const { state, group } = await outcome("m2@example.com");
      assert.equal(state, "held");
      assert.match(await sandbox.ok("status"), /2 mails/);
      assert.match(await sandbox.ok("prune", "--older-than", "0s"), /Forgot 1 doc\. Kept 2 docs/);
      await sandbox.ok("flush");
      assert.equal(sandbox.sent().length, 1);
      await sandbox.ok("flush", "--all");
      assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
      assert.equal((await outcome("m2@example.com")).state, "digested");
      await sandbox.ok("release", group);
      assert.deepEqual(await collectDeliveredMails(sandbox.sent().slice(2)), toSortedTexts(mails.slice(1)));

      const archive = sandbox.write("a.mbox", makeMbox([{ raw: makeMail({ id: "kept@example.com" }) }]));
      assert.equal((await sandbox.json("ingest", archive))[0].added, 1);
      assert.equal((await sandbox.json("replay", archive))[0].action, "deliver");
      assert.match(
        (await sandbox.run(["explain", sandbox.write("a.eml", mails[0]), sandbox.write("b.eml", mails[1])])).stdout,
        /same/i,
      );
      assert.match((await sandbox.run(["lookup", "kept@example.org"])).stderr, /kept@example\.com/);
      assert.match((await sandbox.run(["doctor"])).stdout, /takes writes/);

      const zeroRetention = { BULKDOZER_KEEP: "0s", BULKDOZER_KEEP_INDEX: "0s" };
      assert.equal((await sandbox.run(["flush"], { env: zeroRetention })).status, 0);
      assert.deepEqual(
        (await sandbox.json("threads")).flatMap(({ docs }) => docs),
        ["kept@example.com"],
      );
      await sandbox.ok("prune", "kept@example.com");
      assert.deepEqual(await sandbox.json("threads"), []);
      assert.deepEqual(await (await open(t, sandbox)).all("SELECT id FROM mail_body"), []);
    });

    test("a bulk too large for one digest is split, and a failed send is kept", async (t) => {
      const sandbox = setUp(t, { max_size: "150KB" });
      const headers = () => [`X-Noise: ${randomBytes(30_000).toString("base64").replace(/.{76}/g, "$&\n ")}`];
      const mails = Array.from({ length: 7 }, (_, n) => makeAlert(n, "export", { headers: headers() }));
      for (const raw of mails) await sandbox.filter(raw);
      sandbox.write("refuse", "");
      assert.equal((await sandbox.run(["flush", "--all"])).status, 1);
      rmSync(sandbox.path("refuse"));
      await sandbox.ok("flush", "--all");
      assert.ok(sandbox.sent().length > 2);
      assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
    });

    test("NUL and broken surrogates are held, sent and indexed like other text", async (t) => {
      const sandbox = setUp(t);
      const half = `=?utf-16le?B?${Buffer.from("a\ud800b\0", "utf16le").toString("base64")}?=`;
      const odd = (n) => ({
        subject: `Job \0 ${half} failed`,
        from: `${half} <a\0pp@example.com>`,
        id: `n\0${n}${"x".repeat(485)}${"😀".repeat(20)}@example.com`,
        headers: ["Content-Type: text/html; charset=utf-8"],
        body: `<p>Error: order ${n} has \0 and &#xD800; and &#0; and \\u0000 in it</p>`,
      });
      const mails = [1, 2, 3, 4].map((n) => makeMail(odd(n)));
      for (const raw of mails) assert.equal((await sandbox.filter(raw)).status, 0);
      await sandbox.ok("flush", "--all");
      assert.deepEqual(
        sandbox.sent().map(({ raw }) => isDigest(raw)),
        [false, true],
      );
      assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
      for (const [n, raw] of mails.entries()) sandbox.write(`in/${n}.eml`, raw);
      sandbox.write("in/saved.txt", "From: a@example.com\nSubject: a \0 b\n\nsome \0 text\n");
      assert.equal((await sandbox.json("ingest", "in"))[0].added, 5);
      assert.equal((await sandbox.json("threads")).flatMap(({ docs }) => docs).length, 9);
    });

    test("several servers and flushes send one first mail, and each bulk once", async (t) => {
      const sandbox = setUp(t);
      const servers = await Promise.all([startServe(sandbox), startServe(sandbox), startServe(sandbox)]);
      const problems = ["export", "backup", "billing", "search"];
      const mails = problems.flatMap((problem) => Array.from({ length: 12 }, (_, n) => makeAlert(n, problem)));
      const codes = await Promise.all(mails.map((raw, index) => servers[index % 3].submit(raw)));
      assert.deepEqual(new Set(codes.flat()), new Set([250]));
      assert.equal(sandbox.sent().length, problems.length);
      await Promise.all(servers.map(() => sandbox.ok("flush", "--all")));
      assert.equal(sandbox.sent().length, problems.length + 1);
      assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
    });

    test("the bulk of a flush that is killed goes with the next", async (t) => {
      const sandbox = setUp(t);
      const mails = [makeAlert(1), makeAlert(2), makeAlert(3)];
      for (const raw of mails) await sandbox.filter(raw);
      const killer = sandbox.path("killer");
      writeFileSync(killer, "#!/bin/sh\nkill -9 $PPID\n", { mode: 0o755 });
      assert.equal((await sandbox.run(["flush", "--all"], { env: { BULKDOZER_SENDMAIL: killer } })).signal, "SIGKILL");
      await waitUntil(() => sandbox.ok("flush").then(() => sandbox.sent().length === 2), "the digest");
      assert.deepEqual(await collectDeliveredMails(sandbox.sent()), toSortedTexts(mails));
    });
  });
}
