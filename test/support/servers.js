// Real servers of our own, on loopback. Each is stopped when its test ends.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findProgram } from "./programs.js";
import { waitUntil } from "./sandbox.js";

/** Servers refuse to run as root. */
export const UNPRIVILEGED = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

export async function findFreePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await new Promise((resolve) => probe.close(resolve));
  return port;
}

/** Waits until a port on loopback, or the socket at a path, takes connections. */
export function waitForListener(address, host = "127.0.0.1") {
  const attempt = () =>
    new Promise((resolve) => {
      const socket = connect(typeof address === "number" ? { host, port: address } : { path: address });
      socket.on("connect", () => resolve(socket.destroy())).on("error", () => resolve(false));
    });
  return waitUntil(attempt, `a server at ${address}`);
}

/** Writes a self-signed certificate for one loopback address, and returns the paths of it and its key. */
export function createCertificate(directory, name, address = "127.0.0.1") {
  const [cert, key] = ["crt", "key"].map((type) => join(directory, `${name}.${type}`));
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(" ");
  execFileSync(
    findProgram("openssl"),
    [...request, "-addext", `subjectAltName=IP:${address}`, "-out", cert, "-keyout", key],
    {
      stdio: "ignore",
    },
  );
  return { cert, key };
}

export async function startMemcached(t, host = "127.0.0.1") {
  const port = await findFreePort();
  const server = {
    port,
    address: host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`,
    async start() {
      server.process = spawn(findProgram("memcached"), ["-l", host, "-p", port], {
        ...UNPRIVILEGED,
        cwd: "/",
        stdio: "ignore",
      });
      await waitForListener(port, host);
    },
    /** The answer to one command of the text protocol. */
    async ask(command) {
      const socket = connect(port, host).setEncoding("latin1");
      socket.write(`${command}\r\n`);
      let answer = "";
      for await (const chunk of socket) {
        answer += chunk;
        if (/(?:END|OK|ERROR)\r\n$/.test(answer)) break;
      }
      return answer;
    },
    /** All that it holds: `{ key, value, expires }`, the last in seconds since 1970, or -1 for never. */
    async items() {
      const dump = await server.ask("lru_crawler metadump hash");
      const items = Array.from(dump.matchAll(/^key=(\S+) exp=(\S+)/gm), async ([, name, expires]) => {
        const key = decodeURIComponent(name);
        return { key, value: (await server.ask(`get ${key}`)).split("\r\n")[1], expires: Number(expires) };
      });
      return Promise.all(items);
    },
    async stop() {
      if (server.process.kill("SIGKILL")) await once(server.process, "exit");
    },
  };
  t.after(server.stop);
  await server.start();
  return server;
}

export async function startPostgres(t) {
  const port = await findFreePort();
  const directory = mkdtempSync(join(tmpdir(), "bulkdozer-pg-"));
  if (UNPRIVILEGED.uid) chownSync(directory, UNPRIVILEGED.uid, UNPRIVILEGED.gid);
  const run = (name, ...args) =>
    execFileSync(findProgram(name), args, { ...UNPRIVILEGED, cwd: directory, encoding: "utf8" });
  const runPgCtl = (...args) => run("pg_ctl", "-D", "data", "-l", "log", "-w", "-m", "fast", ...args);
  const formatUrl = (name) => `postgres://bulkdozer@127.0.0.1:${port}/${name}`;
  let [databases, running] = [0, false];
  const server = {
    port,
    directory,
    start() {
      runPgCtl("-o", `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=`, "start");
      running = true;
    },
    stop() {
      if (running) runPgCtl("stop");
      running = false;
    },
    psql: (url, query) => run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", query, url).trim(),
    /** Restarts with TLS, which every user but `bulkdozer` must then use, with a password. Returns the certificate. */
    secure() {
      const { cert, key } = createCertificate(join(directory, "data"), "server");
      if (UNPRIVILEGED.uid) for (const path of [cert, key]) chownSync(path, UNPRIVILEGED.uid, UNPRIVILEGED.gid);
      server.psql(formatUrl("postgres"), "ALTER SYSTEM SET ssl = on");
      const rules = "host all bulkdozer 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n";
      writeFileSync(join(directory, "data/pg_hba.conf"), rules);
      server.stop();
      server.start();
      return cert;
    },
    /** Stops the server's main process and our sessions with SIGSTOP, and returns the function that resumes them. */
    freeze() {
      const query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'bulkdozer'";
      const main = readFileSync(join(directory, "data/postmaster.pid"), "utf8").split("\n")[0];
      const ids = [main, ...server.psql(formatUrl("postgres"), query).split("\n").filter(Boolean)].map(Number);
      for (const id of ids) process.kill(id, "SIGSTOP");
      return () => {
        for (const id of ids) process.kill(id, "SIGCONT");
      };
    },
    /** The URL of a new, empty database. */
    database() {
      server.psql(formatUrl("postgres"), `CREATE DATABASE d${++databases}`);
      return formatUrl(`d${databases}`);
    },
  };
  t.after(() => {
    server.stop();
    rmSync(directory, { recursive: true, force: true });
  });
  run("initdb", "-D", "data", "-U", "bulkdozer", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync");
  server.start();
  return server;
}
