// Mails per second through a real Exim, from the first connection until its queue is empty.
import { setTimeout as sleep } from "node:timers/promises";
import { startExim } from "../test/support/exim.js";
import { waitForListener } from "../test/support/servers.js";
import { createStormSource } from "./inputs.js";
import { measureSeconds, runInterleaved, sendConcurrently } from "./measure.js";

const CLIENT_COUNT = 4;

export async function* benchExim(scope, { scale }) {
  const [getMail, mailCount] = [createStormSource(), scale(300)];
  const servers = { Maildir: await startExim(scope), serve: await startExim(scope), filter: await startExim(scope) };
  servers.Maildir.write("recipients", "");
  servers.serve.start("serve", "--lmtp", servers.serve.path("lmtp.sock"));
  await waitForListener(servers.serve.path("lmtp.sock"));
  const jobs = Object.values(servers).map((server) => async () => {
    const seconds = await measureSeconds(async () => {
      await sendConcurrently(mailCount, CLIENT_COUNT, (index) => server.send(getMail(index)));
      while (server.countQueued() > 0) await sleep(10);
    });
    return { rate: mailCount / seconds };
  });
  const results = await runInterleaved(scale(3), jobs);
  for (const [index, name] of Object.keys(servers).entries())
    yield {
      "Exim delivers to": name,
      "Mails/s": results[index].rate,
      "Over Maildir": results[index].rate / results[0].rate,
    };
}
