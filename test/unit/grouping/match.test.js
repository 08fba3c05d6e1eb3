// Which mails are one problem, and what is learnt from a sender.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { decodeModel, encodeModel } from "../../../src/grouping/model.ts";
import { listGroupIndexes, matchTexts } from "../../support/grouping.js";
import { generateArray, makeWord } from "../../support/timeline.js";

/** `{a|b}` is `a` in one mail and `b` in the other. The subject copies the first line. */
const expandPair = (text) =>
  [1, 2].map((side) => copySubject(text.replace(/\{([^{}|]*)\|([^{}|]*)\}/g, (...groups) => groups[side])));
const copySubject = (body) => `${body.split("\n")[0].slice(0, 70)}\n${body}`;
const countProblems = (texts) =>
  new Set(matchTexts(texts).results.map(({ groupKey, resource }) => groupKey + resource)).size;

const CONTEXT = [
  "[2027-01-05 10:17:10,{498|127}] ERROR in app: no route",
  "Failed password for invalid user {webmaster|test} from {192.0.2.1|198.51.100.7} port {38926|5000} ssh2",
  "{Jan  5 10:00:01 oak|Feb 11 23:59:59 birch} CRON[{12|3456}]: session opened for user root",
  "{2027-01-05 10:00:01 oak|2027-02-11 23:59:59 birch} sshd[{12|3456}]: error: too many attempts",
  "RCPT from {unknown|mail.example.net}[192.0.2.1]: 554 5.7.1 Relay access denied; helo=<{desk|WIN-ABC}>",
  "Failed to renew the lease for {30|404} seconds",
  "dumping core.{227511|862}",
  "DiskError: order {0|1} failed",
  "{1 file|3 files} could not be copied",
  "Could not write to {Sales Desk <sales@example.org>|Billing <b@example.net>}: mailbox full",
  "Duplicate entry '{red|dark blue}' for key 'colours.name'",
  "Slow query ({1200|5300} ms): SELECT * FROM orders WHERE name = '{red|blue}'",
  "mv: cannot stat '/tmp/{tmp.pkjPauciqK|tmp.qUFd0jyg5z}/result.csv'",
  "Pod api-{7d9f8b6c5d-x2kqp|5c4b7f9d88-mnbvc} is crash looping",
  "Deploy /srv/releases/{2027-01-05_abc|blue-falcon}/app.py failed",
  "Erreur: commande {123|98765} introuvable le {lundi 4 janvier|mardi 2 février} 2027",
  "订单{12345|67890}处理失败：数据库连接超时",
  "처리 실패\n사용자: {ops2|kiosk}\n내용: {ops2|kiosk}님의 파일을 열 수 없습니다",
  "Error: upload {yroIiPdeRB35|tUbTiMdxWrYe} was refused",
  `Build failed\n{Restored cache in 19s|Uploading 3 artifacts}\n${generateArray(8, (n) => `error: no name ${makeWord(n)}`).join("\n")}`,
  "注文{１２３４|５６７８}が失敗",
  "فشل الطلب رقم {١٢٣٤|٥٦٧٨}",
  "warning: {oak.example.md|dsl.example.li}[192.0.2.1]: SASL LOGIN authentication failed",
  "Mount failed, retrying ({1|2})",
  "station {E4-D1-B2-C7-0A-11|AF-A3-00-19-BB-02} lost its key",
  "/srv/import/users_{20270105|20270106}.csv: parse error",
  "Upload {Vq_StGXR8Z5jdHi6BmyTx|k-4fPz9LmQw2XcVb7NrTy} was refused",
  "Client 192.0.2.1 port {5000|6000} was refused",
  "Disk {91|95}% full: write failed",
];

const CAUSE = [
  "Build failed in Jenkins: Yawi-{2|3}D #12",
  "[release-4.{15|16} test] 9000: FAIL",
  "WARNING in {ring_refill|queue_drain}+0x1c/0x20",
  "10:00:00 INFO Job {payroll|export} failed\n10:00:01 ERROR exit status 1",
  "Replication is {|not }running",
  "session {closed|opened} for user backup",
  "Process terminated by signal {9|11}",
  "write failed (os error {28|13})",
  "Error: the gateway answered {502|401} for order 17",
  "Upstream gave {502|429} on checkout",
  "支付网关错误 {502|401}",
  "{SEV1|SEV3} checkout is slow",
  '{"level":{50|60},"msg":"query failed"}',
  "Sync failed [PAY-{1001|1002}]",
  "Job {backup1|backup2} failed",
  "Disk {/var|/home} is 95% full",
  "I/O error, dev {sda|sdb}, sector 12345",
  "Out of memory: Killed process 1234 ({java|postgres})",
  "Duplicate entry 'red' for key 'colours.{name|code}'",
  "[{staging|prod}] Export failed",
  "TypeError: no function {getUserById|getOrderById}",
  "ALERT\nService {nginx|redis} stopped",
  "Running job {export|import}\nError: timeout",
  "バックアップが{失敗|成功}しました",
  "Could not reload {fail2ban|oauth2proxy} after the deploy",
  "{k8s|l2tp} is not running",
  "{e2fsck|x11vnc}[123]: exited with status 1",
  "php{7.4|8.2}-fpm.service: start request repeated too quickly",
  "Unit {getty@console|openvpn@office} failed",
  "Migration {0042_add_index|0043_drop_table} failed",
  "/etc/cron.daily/{00logwatch|0anacron} exited with return code 1",
  "backup_20270105_{failed|succeeded}",
  "cluster report node={down|up}",
  "Interface {enp3s0|enp4s0} is down",
  "PSU {1|2} failed",
  "Port {80|443} is not listening",
  "bind() to {0.0.0.0:80|0.0.0.0:443} failed (98: Address already in use)",
  "bind() to [::]:{80|443} failed (98: Address already in use)",
  "listen EADDRINUSE: address already in use :::{3000|8080}",
  "{5xx|4xx} rate is high",
  "{CVE-2026-1234|CVE-2026-77001} affects openssl",
  "The update failed with {0x80070005|0x800f081f}",
  "Event ID {4625|6008} was logged",
  "Alert {K8sPodCrashLooping|K8sNodeNotReady} is firing",
  "Alert {EC2HighCPU|EC2LowDisk} is firing",
  "AttributeError: no attribute '{b64encode|b64decode}'",
  "check {http_8080_alive|http_8080_latency} is CRITICAL",
  'ALARM: "i-0abc123def456-{cpu|disk}" in eu-west-1',
  "2027-01-05-{backup|restore} failed",
  "/srv/import/{users|orders}_20270105.csv: parse error",
  "Bad response from api.{pay|geo}.example.com",
  "https://example.com/shop/{cart|search} is down",
  "{0|3} tests failed",
  "shop.example.org:443 error: could not connect to proxy {gate|door}.example.com:3128",
  "replicas available: {0|3}",
];

test("what differs in these pairs is context", () => {
  for (const text of CONTEXT) assert.equal(countProblems(expandPair(text)), 1, text);
});

test("what differs in these pairs is cause", () => {
  for (const text of CAUSE) assert.equal(countProblems(expandPair(text)), 2, text);
});

test("a value that never recurs becomes context, but the name of what failed does not", () => {
  const count = (format) => countProblems(generateArray(12, (n) => `Report\n${format(makeWord(n))}`));
  assert.equal(
    count((name) => `Could not load the basket for ${name}: the session store refused`),
    4,
  );
  assert.equal(
    count((name) => `launcher: chdir(/srv/work/${name}/in) failed: Permission denied`),
    6,
  );
  assert.equal(
    count((name) => `The monitor found that service ${name} is down again`),
    12,
  );
  assert.equal(
    count((name) => `/srv/nfs/export/${name} is full`),
    12,
  );
});

test("values that alternate count once each, so a third is still news", () => {
  const names = [...generateArray(12, (n) => ["ana", "ben"][n % 2]), "chen"];
  assert.equal(countProblems(names.map((name) => `Report\nCould not load the basket for ${name}: refused`)), 3);
});

test("a failure line that the reader has not been told opens a group, and a known one does not", () => {
  const format = (...errors) => `Nightly run\n${errors.map((error) => `error: cannot ${error}`).join("\n")}`;
  const first = ["read the index", "open the journal", "write the report"];
  const texts = [
    format(...first),
    format(...first, "reach the mirror"),
    format(...first, "lock the table"),
    format(...first),
  ];
  assert.deepEqual(listGroupIndexes(texts), [0, 1, 2, 0]);
});

test("lower similarity groups more, and 100 only what is equal after masking", () => {
  const format = (order, changedCount) =>
    `Report\nError: import of order ${order} failed\n${generateArray(16, (n) => `then came ${makeWord(n + (n < changedCount ? 50 : 0))}`).join("\n")}`;
  const texts = [format(1, 0), format(2, 0), format(3, 1), format(4, 16)];
  assert.deepEqual(listGroupIndexes(texts, 100), [0, 0, 1, 2]);
  assert.deepEqual(listGroupIndexes(texts), [0, 0, 0, 1]);
  assert.deepEqual(listGroupIndexes(texts, 10), [0, 0, 0, 0]);
});

test("beside a specific failure, the third dissimilar remainder joins a group", () => {
  const format = (offset) =>
    `Report\nerror: cannot open the journal\n${generateArray(16, (n) => `then came ${makeWord(offset + n)}`).join("\n")}`;
  assert.equal(new Set(listGroupIndexes([0, 20, 40, 60].map(format))).size, 2);
});

test("a recovery has the check of its failure", () => {
  for (const pair of [
    ["Build failed in Jenkins: shop #7", "Jenkins build is back to normal : shop #8"],
    ["[Blog] [Down] timeout of 48000ms exceeded", "[Blog] [Up] 200 - OK"],
    ["db1/Filesystem OK -> CRIT", "db1/Filesystem CRIT -> OK"],
    ["Server web01 ist nicht erreichbar", "Server web01 ist wieder erreichbar"],
    ["Backup report: 5 OK, 1 FAILED", "Backup report: 6 OK, 0 FAILED"],
    ["nginx stopped", "nginx lebt"],
  ]) {
    const [failure, recovery] = matchTexts(pair).results;
    assert.equal(failure.state, "critical", pair[0]);
    assert.match(recovery.state, /^(?:ok|unknown)$/, pair[1]);
    assert.equal(recovery.checkKey, failure.checkKey, pair[1]);
  }
});

test("the word in which subjects differ becomes the resource of a burst", () => {
  const { results } = matchTexts(
    ["oslo", "lisbon", "porto"].map((name) => `No heartbeat received from ${name} lately`),
  );
  assert.deepEqual(
    results.map(({ resource }) => resource),
    ["", "lisbon", "porto"],
  );
  assert.equal(results[1].burstKey, results[2].burstKey);
});

test("a model is bounded, survives its codec, and does not change for a known repeat", () => {
  const texts = generateArray(900, (n) => `Report\nerror: ${makeWord(n)} cannot start`);
  const { model } = matchTexts(texts);
  assert.ok(encodeModel(model).length < 160_000);
  assert.equal(model.clusters.length, 400);
  assert.deepEqual(decodeModel(encodeModel(model)), model);
  const learnt = matchTexts([texts[0], texts[0]]).model;
  assert.equal(matchTexts([texts[0]], undefined, learnt).model, learnt);
});

test("a failure in the middle of a very long log is cause", () => {
  const filler = generateArray(20_000, (n) => `copied record ${n} to the archive`).join("\n");
  const format = (error) => `Export\n${filler}\n${error}\n${filler}`;
  assert.deepEqual(
    listGroupIndexes(["error: disk full", "error: no route", "error: disk full"].map(format)),
    [0, 1, 0],
  );
});

test("ids, times and hosts keep the group, and another error splits it", () => {
  const context = fc.record({
    id: fc.uuid(),
    address: fc.ipV4(),
    order: fc.nat(),
    time: fc.date({ min: new Date(1e12), max: new Date(2e12), noInvalidDate: true }),
    host: fc.constantFrom("oak", "web-7", "app01", "ip-10-0-3-7"),
  });
  const errors = fc.shuffledSubarray(["Permission denied", "No space left on device", "Connection refused"], {
    minLength: 2,
  });
  const format = ({ id, address, order, time, host }, error) =>
    `Export error on ${host}\n${time.toISOString()} ${host} export[${order}]: request ${id} from ${address}: ${error}`;
  const property = fc.property(context, context, errors, (a, b, [error, otherError]) =>
    assert.deepEqual(listGroupIndexes([format(a, error), format(b, error), format(b, otherError)]), [0, 0, 1]),
  );
  fc.assert(property, { seed: 13, numRuns: 200 });
});
