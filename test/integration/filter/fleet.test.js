// The Dockerfile and k8s/, as far as they run without a container engine or a cluster.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse, parseAllDocuments } from "yaml";
import { collectDeliveredMails, makeAlert, toSortedTexts } from "../../support/mail.js";
import { createSandbox, ROOT, waitUntil } from "../../support/sandbox.js";
import { findFreePort, startMemcached, startPostgres, waitForListener } from "../../support/servers.js";
import { startMailServer, stopServe, submitMail } from "../../support/smtp.js";

const readProjectFile = (name) => readFileSync(join(ROOT, name), "utf8");
const { resources } = parse(readProjectFile("k8s/kustomization.yaml"));
const objects = resources.flatMap((name) =>
  parseAllDocuments(readProjectFile(`k8s/${name}`)).map((document) => document.toJS()),
);
const findObject = (kind, name) => objects.find((object) => object.kind === kind && object.metadata.name === name);
const pods = objects.flatMap(({ spec }) => spec?.template ?? []);

test("every manifest is listed, and fits Kubernetes' schemas", async () => {
  assert.deepEqual([...resources, "kustomization.yaml"].sort(), readdirSync(join(ROOT, "k8s")).sort());
  for (const object of objects) {
    const { [object.kind]: Model } = await import(`kubernetes-models/${object.apiVersion}/${object.kind}`);
    assert.doesNotThrow(() => new Model(object).validate(), `${object.kind} ${object.metadata.name}`);
  }
});

test("each Service and probe leads to a port, and each pod is unprivileged and limited", () => {
  const hasPort = ({ spec }, port) => spec.containers[0].ports.some(({ name }) => name === port);
  for (const { spec, metadata } of objects.filter(({ kind }) => kind === "Service")) {
    const pod = pods.find((one) => one.metadata.labels.app === spec.selector.app);
    assert.ok(hasPort(pod, spec.ports[0].targetPort), metadata.name);
  }
  for (const pod of pods) {
    const [
      {
        name,
        readinessProbe,
        livenessProbe,
        resources: { limits },
        securityContext,
      },
    ] = pod.spec.containers;
    assert.ok(
      pod.spec.securityContext.runAsNonRoot && securityContext.readOnlyRootFilesystem && limits.memory && limits.cpu,
      name,
    );
    for (const probe of [readinessProbe, livenessProbe ?? readinessProbe]) {
      assert.ok(probe.exec || hasPort(pod, (probe.httpGet ?? probe.tcpSocket).port), name);
    }
  }
});

/** Builds from only the files that .dockerignore lets in, with the checkout's packages. Gives the image's entry point. */
function buildImage(sandbox) {
  for (const name of readProjectFile(".dockerignore").match(/(?<=^!).+/gm))
    cpSync(join(ROOT, name), sandbox.path("build", name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), sandbox.path("build/node_modules"));
  execFileSync("sh", ["-c", /^RUN (npm run .*)/m.exec(readProjectFile("Dockerfile"))[1]], {
    cwd: sandbox.path("build"),
    stdio: "pipe",
  });
  cpSync(sandbox.path("build/dist"), sandbox.path("image"), { recursive: true });
  return JSON.parse(/^ENTRYPOINT (.*)/m.exec(readProjectFile("Dockerfile"))[1]).map((name) =>
    sandbox.path("image", name),
  );
}

test("the pods' commands, on the Dockerfile's build, filter mail, index files, answer probes and stop", async (t) => {
  const sandbox = createSandbox(t);
  const command = buildImage(sandbox);
  const [relay, cache, database] = [
    await startMailServer(t),
    await startMemcached(t),
    (await startPostgres(t)).database(),
  ];
  const secret = { database, relay: `smtp://127.0.0.1:${relay.port}` };
  mkdirSync(sandbox.path("drop"));

  /** Runs a pod's container with its addresses and its volume relocate to ours. */
  async function run(name) {
    const [{ args, envFrom, env, ports, livenessProbe, volumeMounts = [] }] = findObject("Deployment", name).spec
      .template.spec.containers;
    const [own, moves] = [
      {},
      new Map([[`memcached:${findObject("Service", "memcached").spec.ports[0].port}`, cache.address]]),
    ];
    for (const port of ports) {
      own[port.name] = await findFreePort();
      moves.set(`0.0.0.0:${port.containerPort}`, `127.0.0.1:${own[port.name]}`);
    }
    for (const volume of volumeMounts) moves.set(volume.mountPath, sandbox.path(volume.name));
    const relocate = (value) => moves.get(value) ?? value;
    const variables = [
      ...Object.entries(findObject("ConfigMap", envFrom[0].configMapRef.name).data).map(([key, value]) => [
        key,
        relocate(value),
      ]),
      ...env.map((variable) => [variable.name, secret[variable.valueFrom.secretKeyRef.key]]),
    ];
    assert.doesNotMatch(`${args.map(relocate)} ${variables}`, /0\.0\.0\.0|memcached:/);
    const child = sandbox.start(args.map(relocate), { command, env: Object.fromEntries(variables) });
    for (const port of Object.values(own)) await waitForListener(port);
    const { path, port } = livenessProbe.httpGet;
    assert.equal((await fetch(`http://127.0.0.1:${own[port]}${path}`)).status, 200);
    return { child, ...own };
  }

  const running = await Promise.all(["serve", "serve", "watch"].map(run));
  const mails = [makeAlert(1), makeAlert(2), makeAlert(3)];
  for (const [n, raw] of mails.entries()) assert.deepEqual(await submitMail(running[n % 2].smtp, raw), [250]);
  assert.equal(relay.mails.length, 1);
  assert.ok((await cache.items()).length > 0);
  sandbox.write("drop/a.eml", makeAlert(4));
  await waitUntil(() => existsSync(sandbox.path("drop/processed/a.eml")), "the file");
  for (const { status } of await Promise.all(running.map(({ child }) => stopServe(child)))) assert.equal(status, 0);

  Object.assign(sandbox.env, { BULKDOZER_DATABASE: database, BULKDOZER_RELAY: secret.relay });
  await sandbox.ok("flush", "--all");
  assert.deepEqual(await collectDeliveredMails(relay.mails), toSortedTexts(mails));
  assert.equal((await sandbox.json("lookup", "a.eml"))[0].doc, "a.eml");
});
