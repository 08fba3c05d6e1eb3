// `ingest` and `serve` on PostgreSQL beside SQLite, with one worker and with two.
import { startPostgres } from "../test/support/servers.js";
import { createMailSource, generateConversations, loadAlerts, writeMbox } from "./inputs.js";
import { createBenchSandbox, getMedian, measureSeconds, sendConcurrently } from "./measure.js";
import { CLIENT_COUNT, startServer } from "./server.js";

export async function* benchFleet(scope, { scale }) {
  const postgres = await startPostgres(scope);
  const getMail = createMailSource(loadAlerts("django"));
  const [docCount, roundSize] = [2 * scale(2500), scale(1500)];
  for (const workerCount of [1, 2]) {
    for (const store of ["SQLite", "PostgreSQL"]) {
      const createStore = () => createBenchSandbox(scope, store === "SQLite" ? {} : { database: postgres.database() });
      const workerIds = Array.from({ length: workerCount }, (_, index) => index + 1);
      const [ingestSandbox, serveSandbox] = [createStore(), createStore()];
      const paths = workerIds.map((id) =>
        writeMbox(ingestSandbox.path(`${id}.mbox`), generateConversations(docCount / workerCount, 12, id)),
      );
      const seconds = await measureSeconds(() => Promise.all(paths.map((path) => ingestSandbox.ok("ingest", path))));
      const servers = await Promise.all(workerIds.map((id) => startServer(serveSandbox, `${id}.sock`)));
      const runRound = () =>
        sendConcurrently(roundSize, CLIENT_COUNT * workerCount, (index) =>
          servers[index % workerCount].send(getMail(index)),
        );
      await runRound();
      const rate = getMedian([await runRound(), await runRound(), await runRound()]);
      yield { Store: store, Workers: workerCount, "ingest mails/s": docCount / seconds, "serve mails/s": rate };
      await Promise.all(servers.map(({ stop }) => stop()));
    }
  }
}
