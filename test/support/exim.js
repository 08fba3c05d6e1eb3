// A private Exim on loopback that includes the shipped stanzas, with a copy of dist/ as its filter.
// It has no privilege and one user, and delivers everything to one Maildir.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, globSync, mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { stringify } from "smol-toml";
import { findProgram } from "./programs.js";
import { createSandbox, ROOT, waitUntil } from "./sandbox.js";
import { findFreePort, UNPRIVILEGED, waitForListener } from "./servers.js";

const { uid = process.getuid(), gid = process.getgid() } = UNPRIVILEGED;
const AS_USER = UNPRIVILEGED.uid ? ["setpriv", `--reuid=${uid}`, `--regid=${gid}`, "--clear-groups"] : [];

const formatConfiguration = ({ path }, port, { macros, program, smarthostPort }) => `
BULKDOZER_USER = ${execFileSync("id", ["-nu", uid], { encoding: "utf8" }).trim()}
BULKDOZER_PATH = ${path("bin")}
BULKDOZER_RECIPIENTS = ${path("recipients")}
BULKDOZER_SOCKET = ${path("lmtp.sock")}
${macros}
.include ${path("exim/main.conf")}
trusted_users = MAIN_TRUSTED_USERS
exim_user = ${uid}
exim_group = ${gid}
exim_path = ${program}
deliver_drop_privilege
primary_hostname = mx.example.com
spool_directory = ${path("spool")}
log_file_path = ${path("%slog")}
pid_file_path = ${path("exim.pid")}
local_interfaces = 127.0.0.1
daemon_smtp_ports = ${port}
keep_environment =
host_lookup =
tls_advertise_hosts =
smtp_accept_queue_per_connection = 0
acl_smtp_rcpt = recipient

begin acl
recipient:
  require verify = recipient
  accept control = dkim_disable_verify

begin routers
.include ${path("exim/router.conf")}
aliases:
  driver = redirect
  data = \${lookup{$local_part}lsearch{${path("aliases")}}}
smarthost:
  driver = manualroute
  condition = ${Boolean(smarthostPort)}
  route_list = * 127.0.0.1
  self = send
  transport = remote
mailboxes:
  driver = accept
  caseful_local_part
  local_parts = !unknown
  transport = maildir

begin transports
.include ${path("exim/transport.conf")}
remote:
  driver = smtp
  port = ${smarthostPort ?? 1}
  allow_localhost
maildir:
  driver = appendfile
  directory = ${path("Maildir")}
  maildir_format
  envelope_to_add
  return_path_add
  user = ${uid}
  group = ${gid}

begin retry
.include ${path("exim/retry.conf")}
`;

/** A client of our own, since libraries tidy the odd addresses that the tests are about. */
export async function submitOverSmtp(port, raw, sender, recipients) {
  const socket = connect(port, "127.0.0.1");
  const lines = createInterface({ input: socket })[Symbol.asyncIterator]();
  const text = raw.toString("latin1").replace(/^\./gm, "..").replaceAll("\n", "\r\n");
  const commands = ["HELO client.example.com", `MAIL FROM:<${sender}>`, ...recipients.map((to) => `RCPT TO:<${to}>`)];
  try {
    for (const command of [undefined, ...commands, "DATA", `${text}.`]) {
      if (command) socket.write(`${command}\r\n`, "latin1");
      const { value } = await lines.next();
      if (!/^[23]/.test(value)) throw new Error(`the server answered: ${value}`);
    }
  } finally {
    socket.end("QUIT\r\n");
  }
}

export function copyProgram({ directory, path }) {
  execFileSync("cp", ["-a", `${ROOT}/dist`, `${ROOT}/exim`, `${ROOT}/postfix`, directory]);
  execFileSync("chmod", ["-R", "a+rX", directory]);
  // A Node in root's home is out of the user's reach.
  const reachable = spawnSync(process.execPath, ["--version"], { ...UNPRIVILEGED, cwd: "/" }).status === 0;
  if (reachable) symlinkSync(process.execPath, path("dist/node"));
  else execFileSync("cp", ["-p", process.execPath, path("dist/node")]);
}

/** `macros` are lines of Exim's configuration, and `settings` go into Bulkdozer's. All of example.com is opted in. */
export async function startExim(
  t,
  { macros = "", settings = {}, program = findProgram("exim4"), smarthostPort, daemonFlags = [] } = {},
) {
  let daemon;
  // Registered first, so that Exim has ended when its directory is removed.
  t.after(async () => {
    if (daemon?.kill()) await once(daemon, "exit");
  });
  const sandbox = createSandbox(t);
  const { path } = sandbox;
  const port = await findFreePort();
  const write = (name, text, mode = 0o644) => chmodSync(sandbox.write(name, text), mode);
  const script = (name, line) => write(name, `#!/bin/sh\n${line} "$@"\n`, 0o755);
  const defaults = { database: path("store.db"), sendmail: path("sendmail"), log: "off" };
  const configure = (changes) => write("config.toml", stringify({ ...defaults, ...changes }));
  configure(settings);
  // The commands read the same file as the filter does under Exim, and nothing else.
  sandbox.env = { PATH: sandbox.env.PATH };
  sandbox.write("recipients", `${readFileSync(`${ROOT}/exim/bulkdozer-recipients`)}*@example.com\n`);
  write("aliases", "");
  write("exim.conf", formatConfiguration(sandbox, port, { macros, program, smarthostPort }));
  script("sendmail", `exec ${program} -C ${path("exim.conf")}`);
  script("bin/bulkdozer", `BULKDOZER_CONFIG=${path("config.toml")} exec ${path("dist/bulkdozer")}`);
  mkdirSync(path("spool"));
  copyProgram(sandbox);
  execFileSync("chown", ["-hR", `${uid}:${gid}`, sandbox.directory]);

  const command = [...AS_USER, path("bin/bulkdozer")];
  const admin = (...args) => execFileSync(path("sendmail"), args, { ...UNPRIVILEGED, cwd: "/", encoding: "utf8" });
  daemon = spawn(path("sendmail"), ["-bdf", ...daemonFlags], { ...UNPRIVILEGED, cwd: "/", stdio: "ignore" });
  await waitForListener(port);

  const server = {
    port,
    path,
    write,
    configure,
    admin,
    /** Changes a file. The running daemon keeps the configuration that it has read. */
    edit: (name, before, after) => write(name, readFileSync(path(name), "utf8").replace(before, after)),
    start: (...args) => sandbox.start(args, { command }),
    run: (...args) => sandbox.run(args, { command }),
    send: (raw, { sender = "app@example.com", recipients = ["ops@example.com"] } = {}) =>
      submitOverSmtp(port, raw, sender, recipients),
    readLog: () => readFileSync(path("mainlog"), "utf8"),
    waitForLog: (pattern) => waitUntil(() => pattern.test(server.readLog()), `${pattern} in Exim's log`),
    countQueued: () => globSync(path("spool/input/*-H")).length,
    /** Waits until Exim has nothing left to deliver. */
    async waitForEmptyQueue() {
      // A mail in the filter stays queued until its successor is, but one look at the directory may miss both.
      await waitUntil(() => server.countQueued() === 0 && server.countQueued() === 0, "an empty queue").catch(
        (error) => {
          throw new Error(`${error.message}\n${server.readLog().slice(-3000)}`);
        },
      );
    },
    /** Tries all deferred mail again, as a queue run does. */
    async retry() {
      await waitUntil(() => {
        admin("-qf");
        return server.countQueued() === 0;
      }, "the retries");
      await server.waitForEmptyQueue();
    },
    /** What has been delivered, oldest first, with the envelope that it came in. */
    readInbox: () =>
      globSync(path("Maildir/new/*"))
        .sort((a, b) => statSync(a).mtimeMs - statSync(b).mtimeMs)
        .map((file) => {
          const raw = readFileSync(file);
          const [, sender, recipient] = /^Return-path: <(.*)>\nEnvelope-to: (.*)\n/.exec(raw.toString("latin1"));
          return { sender, recipient, raw };
        }),
  };
  return server;
}
