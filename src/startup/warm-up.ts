// Runs two mails through the intake while a start-up snapshot is being made, so that a launch finds that code, and
// Node's own, already compiled. A snapshot can hold no database and no connection, so both are stubs here.
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Cache } from "../cache/cache.ts";
import { SECOND } from "../util/time.ts";
import "../transport/sendmail.ts";
import { receiveChunks } from "../app/filter/intake.ts";
import { createServices, withServices } from "../app/services.ts";
import { loadSettings } from "../config/load.ts";
import type { Store, Transaction } from "../store/sql.ts";
import type { Reporter } from "../telemetry/events.ts";
import { readStdin } from "../transport/stdin.ts";

const SAMPLE_MAIL = `Received: from web1.example.com by mx.example.com
From: App <app@web1.example.com>
To: ops@example.com
Subject: =?utf-8?q?Error?= on /orders/17
Date: Tue, 5 Jan 2027 12:00:00 +0000
Message-ID: <1@example.com>
Content-Type: multipart/alternative; boundary="part"

--part
Content-Type: text/plain; charset=utf-8
Content-Transfer-Encoding: quoted-printable

User: ana
Detail of order 17 =3D "7f3a9c2e"
Error: status 503 from https://api.example.com/v1/17 (192.0.2.1:443)
    at pay (/srv/app/pay.js:10:5)
Settings:
LIMIT =3D 5
--part
Content-Type: text/html

<p>Error</p>
--part--
`;

/** Returns the notification log that was last written to it, and finds nothing else. */
function createStubStore(): Store {
  const tables = new Map<string, object[]>([
    ["tally", [{ nextId: 1, heldBytes: 0, flushedAt: null, mailsIn: 0, mailsOut: 0 }]],
  ]);
  const sql: Transaction = {
    all: async <T>(query: string) => (tables.get(/FROM (\w+)/.exec(query)?.[1] ?? "") ?? []) as T[],
    run() {},
    insert(table, rows) {
      if (table === "memory" || table === "problem") tables.set(table, [...(tables.get(table) ?? []), ...rows]);
    },
    claim: async () => ({ token: "", release() {} }),
    listLiveClaims: async () => new Set(),
  };
  return {
    dialect: "sqlite",
    all: sql.all,
    write: (work) => work(sql),
    reclaimSpace: async () => false,
    close: async () => {},
  };
}

function createMemcachedResponse(request: string): string {
  const answers: Record<string, string> = { get: "VALUE key 0 1\r\n1\r\nEND", incr: "2", add: "STORED", set: "STORED" };
  return (request.match(/^(?:get|incr|add|set)\b/gm) ?? []).map((command) => `${answers[command]}\r\n`).join("");
}

export async function warmUpSnapshot(): Promise<void> {
  const server = createServer((client) =>
    client.on("data", (request) => client.write(createMemcachedResponse(String(request)))),
  );
  const listening = await once(server.listen(0, "127.0.0.1"), "listening").catch(() => undefined);
  const memcached = listening ? [{ host: "127.0.0.1", port: (server.address() as AddressInfo).port }] : [];
  const cache = listening && new Cache({ ...loadSettings(), memcached });
  const reasons: string[] = [];
  const report: Reporter = (event) => void (event.event === "decision" && reasons.push(event.reason));
  const stubs = { store: createStubStore(), transport: { send: async () => {}, close() {} }, cache, report };
  readStdin(1);
  await withServices(async (services) => {
    for (const queueId of ["first", "repeat"]) {
      await receiveChunks(
        createServices({ ...services, ...stubs }),
        { sender: "", recipient: "ops@example.com", queueId },
        [Buffer.from(SAMPLE_MAIL)],
        false,
      );
    }
  });
  // The intake passes on a mail that it fails to read, which would leave most of it uncompiled.
  if (reasons.join() !== "first,repeat")
    throw new Error(`the warm-up mails were decided as ${reasons}, expected first,repeat`);
  cache?.close();
  server.close();
  // Node keeps the time of its next timer in the snapshot, even of a cancelled one, and a launch then sets no later
  // timer: no deadline would ever pass. Outlasting the longest timer above, the cache client's, clears that time.
  await sleep(SECOND);
}
