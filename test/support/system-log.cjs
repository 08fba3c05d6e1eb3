// Loaded with `node --require`. The program finds the journal's socket and /dev/log in its working directory instead.
const fs = require("node:fs");
const net = require("node:net");

const REDIRECTED_PATHS = { "/run/systemd/journal/stdout": "./journal", "/dev/log": "./syslog" };
const { existsSync } = fs;
const { connect } = net;
fs.existsSync = (path) => existsSync(REDIRECTED_PATHS[path] ?? path);
net.connect = (path, ...rest) => connect(REDIRECTED_PATHS[path] ?? path, ...rest);
