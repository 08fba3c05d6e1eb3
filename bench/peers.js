// The peers' servers. Both query public servers by default, so each gets a configuration that names only loopback.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { createSandbox, waitUntil } from "../test/support/sandbox.js";
import { findFreePort, UNPRIVILEGED, waitForListener } from "../test/support/servers.js";

/** rspamd with only its fuzzy look-up enabled, against a local fuzzy store. */
export async function startRspamd(scope) {
  const sandbox = createSandbox(scope);
  const [scannerPort, storePort, resolverPort] = [await findFreePort(), await findFreePort(), await findFreePort()];
  const rule = {
    servers: `127.0.0.1:${storePort}`,
    algorithm: "mumhash",
    mime_types: ["*"],
    symbol: "KNOWN",
    max_score: 1,
  };
  const configuration = {
    options: {
      filters: "fuzzy_check",
      dns: { nameserver: `127.0.0.1:${resolverPort}` },
      url_tld: "/usr/share/rspamd/effective_tld_names.dat",
      pidfile: sandbox.path("pid"),
      control_socket: sandbox.path("control"),
      tempdir: sandbox.directory,
      hs_cache_dir: sandbox.directory,
    },
    logging: { type: "console", level: "error" },
    actions: { reject: 100 },
    worker: {
      normal: { count: 1, bind_socket: `127.0.0.1:${scannerPort}` },
      fuzzy: { count: 1, bind_socket: rule.servers, backend: "sqlite", hashfile: sandbox.path("hashes") },
    },
    fuzzy_check: { min_bytes: 10, rule: { own: { ...rule, fuzzy_map: { COPY: { flag: 1, max_score: 1 } } } } },
    group: { copies: { symbols: { COPY: { weight: 1 } } } },
  };
  sandbox.write("rspamd.conf", JSON.stringify(configuration));
  if (UNPRIVILEGED.uid) execFileSync("chown", ["-R", `${UNPRIVILEGED.uid}`, sandbox.directory]);
  const server = spawn("rspamd", ["-f", "-c", sandbox.path("rspamd.conf")], {
    ...UNPRIVILEGED,
    cwd: "/",
    stdio: "ignore",
  });
  scope.after(() => server.kill() && once(server, "exit"));
  await waitForListener(scannerPort);
  return {
    pid: server.pid,
    async send(raw) {
      const options = { host: "127.0.0.1", port: scannerPort, path: "/checkv2", method: "POST", agent: false };
      const [response] = await once(request(options).end(raw), "response");
      assert.match(await text(response), /"action"/);
    },
  };
}

/** Starts a local pyzord, and returns the client command that checks the mail on its standard input. */
export async function startPyzor(scope) {
  const sandbox = createSandbox(scope);
  const port = await findFreePort();
  sandbox.write("servers", `127.0.0.1:${port}\n`);
  sandbox.start(["--homedir", sandbox.directory, "--address", "127.0.0.1", "--port", `${port}`], {
    command: ["pyzord"],
  });
  const client = ["pyzor", "--homedir", sandbox.directory];
  await waitUntil(async () => (await sandbox.run(["ping"], { command: client })).status === 0, "pyzord", 20_000);
  return [...client, "check"];
}
