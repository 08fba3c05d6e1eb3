// Debian's Postfix, unpacked, as a private instance on loopback. It delivers everything to one Maildir, and needs root.
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, globSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { stringify } from "smol-toml";
import { copyProgram, submitOverSmtp } from "./exim.js";
import { POSTFIX_ROOT } from "./programs.js";
import { createSandbox, waitUntil } from "./sandbox.js";
import { findFreePort, waitForListener } from "./servers.js";

// Accounts that every Debian has stand in for postfix, postdrop and bulkdozer. The first two share a group.
const [MAIL_OWNER, FILTER_USER, SHARED_GROUP, DROP_GROUP] = ["daemon", "bin", "daemon", "mail"];
const LIBRARY_PATH = [`${POSTFIX_ROOT}/usr/lib/postfix`, ...globSync(`${POSTFIX_ROOT}/{usr/,}lib/*-linux-*`)].join(":");

const formatMainConfig = (path) => `compatibility_level = 3.6
queue_directory = ${path("queue")}
data_directory = ${path("data")}
command_directory = ${POSTFIX_ROOT}/usr/sbin
daemon_directory = ${POSTFIX_ROOT}/usr/lib/postfix/sbin
shlib_directory = ${POSTFIX_ROOT}/usr/lib/postfix
meta_directory = ${path("postfix-config")}
mail_owner = ${MAIL_OWNER}
setgid_group = ${DROP_GROUP}
import_environment = MAIL_CONFIG LD_LIBRARY_PATH=${LIBRARY_PATH}
export_environment = MAIL_CONFIG LD_LIBRARY_PATH=${LIBRARY_PATH}
maillog_file = ${path("maillog")}
maillog_file_prefixes = ${path("")}
myhostname = mx.example.com
myorigin = example.com
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mydestination =
alias_maps =
default_transport = error
smtpd_peername_lookup = no
virtual_mailbox_domains = example.com
virtual_mailbox_base = ${path("mail")}
virtual_mailbox_maps = static:Maildir/
virtual_uid_maps = static:65534
virtual_gid_maps = static:65534
`;

const SERVICES = "cleanup,rewrite trivial-rewrite,bounce,defer bounce,trace bounce,error,retry error,proxymap";

/** anvil and scache refuse to start unless their process limit is 1. */
function formatMasterConfig(port) {
  const unprivileged = SERVICES.split(",").map((entry) => {
    const [name, program = name] = entry.split(" ");
    return `${name} unix ${name === "cleanup" ? "n" : "-"} - n - 0 ${program}`;
  });
  return `127.0.0.1:${port} inet n - n - - smtpd
pickup unix n - n 60 1 pickup
qmgr unix n - n 300 1 qmgr
showq unix n - n - - showq
flush unix n - n 1000? 0 flush
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
virtual unix - n n - - virtual
postlog unix-dgram n - n - 1 postlogd
${unprivileged.join("\n")}
`;
}

/** Sets up the filter with the shipped script, by `mode` ("pipe" or "lmtp"). Only ops@example.com is opted in. */
export async function startPostfix(t, mode) {
  let master;
  t.after(() => master && process.kill(master));
  const sandbox = createSandbox(t);
  const { path } = sandbox;
  const [port, reinjectionPort] = [await findFreePort(), await findFreePort()];
  const env = {
    PATH: `${POSTFIX_ROOT}/usr/sbin:/usr/bin:/bin`,
    LD_LIBRARY_PATH: LIBRARY_PATH,
    MAIL_CONFIG: path("postfix-config"),
  };
  const run = (program, args, options) =>
    execFileSync(program, args, { env, cwd: "/", encoding: "utf8", stdio: "pipe", ...options });
  const write = (name, text, mode = 0o644) => chmodSync(sandbox.write(name, text), mode);

  write("postfix-config/main.cf", formatMainConfig(path));
  write("postfix-config/master.cf", formatMasterConfig(port));
  write("postfix-config/bulkdozer-recipients", "\ufeff# On call\r\n\r\n  OPS@example.com\r\n");
  cpSync(`${POSTFIX_ROOT}/etc/postfix/postfix-files`, path("postfix-config/postfix-files"));
  symlinkSync(`${POSTFIX_ROOT}/etc/postfix/postfix-files.d`, path("postfix-config/postfix-files.d"));
  const settings = {
    database: path("filter/store.db"),
    sendmail: `${POSTFIX_ROOT}/usr/sbin/sendmail`,
    relay: `smtp://127.0.0.1:${reinjectionPort}`,
  };
  write("config.toml", stringify({ ...settings, from: "bulk@example.com", log: "off" }));
  write(
    "bin/bulkdozer",
    `#!/bin/sh\nBULKDOZER_CONFIG=${path("config.toml")} exec ${path("dist/bulkdozer")} "$@"\n`,
    0o755,
  );
  for (const name of ["queue", "mail", "filter"]) mkdirSync(path(name));
  copyProgram(sandbox);
  run("chown", ["65534", path("mail")]);
  run("chown", [FILTER_USER, path("filter")]);

  const recipeVariables = {
    FILTER_USER,
    FILTER_PROGRAM: path("bin/bulkdozer"),
    FILTER_SOCKET: path("filter/lmtp.sock"),
    REINJECTION_PORT: reinjectionPort,
  };
  const configure = (...args) => run(path("postfix/bulkdozer-postfix"), args, { env: { ...env, ...recipeVariables } });
  const readConfig = () => run("postconf", ["-n"]) + run("postconf", ["-M"]);
  const originalConfig = readConfig();
  configure("enable", mode);
  run("postfix", ["check"]);
  run(`${POSTFIX_ROOT}/usr/lib/postfix/sbin/master`, ["-w"], { stdio: "ignore" });
  master = Number(readFileSync(path("queue/pid/master.pid"), "utf8"));
  await waitForListener(port);

  sandbox.env = env;
  const asFilterUser = [
    "setpriv",
    `--reuid=${FILTER_USER}`,
    `--regid=${SHARED_GROUP}`,
    "--clear-groups",
    path("bin/bulkdozer"),
  ];
  const countQueued = () =>
    globSync(path("queue/{maildrop,incoming,active,deferred}/**/*"), { withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    ).length;
  const readLog = () => readFileSync(path("maillog"), "utf8");
  return {
    path,
    write,
    configure,
    readConfig,
    originalConfig,
    readLog,
    start: (...args) => sandbox.start(args, { command: asFilterUser }),
    runAsRoot: (...args) => sandbox.run(args, { command: [path("bin/bulkdozer")] }),
    send: (raw, recipient = "ops@example.com") => submitOverSmtp(port, raw, "app@example.com", [recipient]),
    submitLocally: (raw, recipient) => run("sendmail", ["-i", "-f", "app@example.com", recipient], { input: raw }),
    /** With `retry`, deferred mail is tried again meanwhile. */
    waitForEmptyQueue: ({ retry = false } = {}) =>
      waitUntil(
        () => {
          if (retry) run("postqueue", ["-f"]);
          return countQueued() === 0 && countQueued() === 0;
        },
        "an empty queue",
        30_000,
      ).catch((error) => Promise.reject(new Error(`${error.message}\n${readLog().slice(-3000)}`))),
    readInbox: () =>
      globSync(path("mail/Maildir/new/*")).map((file) => {
        const raw = readFileSync(file);
        return { recipient: /^Delivered-To: (.*)/m.exec(raw)[1], raw };
      }),
  };
}
