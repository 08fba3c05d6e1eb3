// A client that shows every reply, a resident `serve` to talk to, and a mail server to relay to.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { SMTPServer } from "smtp-server";
import { findFreePort, waitForListener } from "./servers.js";

/** A mail as DATA carries it, with the final dot. */
export function applyDotStuffing(raw) {
  const text = raw.toString("latin1").replace(/(^|\n)\./g, "$1..");
  return Buffer.from(`${text.replaceAll("\n", "\r\n")}.\r\n`, "latin1");
}

/** Connects by LMTP to a socket's path, or by SMTP to a port. A reply is its last line, or undefined after a hang-up. */
export async function connectClient(address, options = {}) {
  const lmtp = typeof address === "string";
  const socket = connect(lmtp ? { path: address } : { host: "127.0.0.1", port: address, noDelay: true, ...options });
  const lines = createInterface({ input: socket, crlfDelay: Infinity })[Symbol.asyncIterator]();
  const client = {
    socket,
    async reply() {
      const { value } = await lines.next();
      return value?.[3] === "-" ? client.reply() : value;
    },
    say(line) {
      socket.write(`${line}\r\n`);
      return client.reply();
    },
    /** Goes as far as the server's wait for the text. */
    async begin({ sender = "app@example.com", recipients = ["ops@example.com"] } = {}) {
      const steps = [`${lmtp ? "LHLO" : "EHLO"} client.test`, `MAIL FROM:<${sender}>`];
      for (const line of [...steps, ...recipients.map((address) => `RCPT TO:<${address}>`), "DATA"]) {
        const reply = await client.say(line);
        if (!/^[23]/.test(reply)) throw new Error(`${line}: ${reply}`);
      }
    },
  };
  client.greeting = await client.reply();
  return client;
}

/** Hands over one mail, and returns the codes that answer its text: over LMTP, one for each recipient. */
export async function submitMail(address, raw, envelope = {}, options = {}) {
  const client = await connectClient(address, options);
  try {
    await client.begin(envelope);
    client.socket.write(applyDotStuffing(raw));
    const codes = [];
    const expected = typeof address === "string" ? (envelope.recipients?.length ?? 1) : 1;
    while (codes.length < expected) codes.push(Number.parseInt(await client.reply(), 10));
    return codes;
  } finally {
    client.socket.destroy();
  }
}

/** Starts `serve` in a sandbox, on the socket at `address`, or else on a port. */
export async function startServe(sandbox, { address, env } = {}) {
  address ??= await findFreePort();
  const way = typeof address === "string" ? ["--lmtp", address] : ["--smtp", `127.0.0.1:${address}`];
  const child = sandbox.start(["serve", ...way], { env });
  await waitForListener(address);
  return { address, child, submit: (...rest) => submitMail(address, ...rest), stop: () => stopServe(child) };
}

/** Asks a resident command to end, and returns its status and output. */
export function stopServe(child) {
  child.kill("SIGTERM");
  return child.done;
}

/** A real SMTP server that keeps what it takes in `mails`. `tls` is from `certificate`, and `login` is `[user, password]`. */
export async function startMailServer(t, { tls, login, ...options } = {}) {
  const [mails, logins] = [[], []];
  const server = new SMTPServer({
    ...(tls && { cert: readFileSync(tls.cert), key: readFileSync(tls.key) }),
    disabledCommands: [...(tls ? [] : ["STARTTLS"]), ...(login ? [] : ["AUTH"])],
    allowInsecureAuth: true,
    greetingDelay: 0,
    disableReverseLookup: true,
    lenientAddressParsing: true,
    closeTimeout: 1,
    onAuth({ username, password }, _, done) {
      logins.push(username);
      if (username === login[0] && password === login[1]) done(null, { user: username });
      else done(new Error("wrong login"));
    },
    async onData(stream, { envelope, secure, user }, done) {
      const data = await buffer(stream).catch(() => undefined);
      // The client was killed before the final dot.
      if (!data) return;
      const raw = Buffer.from(data.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
      const recipients = envelope.rcptTo.map(({ address }) => address);
      mails.push({ sender: envelope.mailFrom.address, recipients, raw, secure, user });
      done();
    },
    ...options,
  });
  // A client that refuses the certificate hangs up in mid-handshake.
  server.on("error", () => {});
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => new Promise((resolve) => server.close(resolve)));
  const hangUp = () =>
    Promise.all(Array.from(server.connections, (client) => client.close() ?? once(client._socket, "close")));
  return { port: server.server.address().port, mails, logins, hangUp };
}
