// The vocabulary of alert mail, in lower case. A word that is missing here is compared like any other word.

import { createWordSet } from "../util/text.ts";
import { extractMatch } from "./extract-match.ts";

/** Report a recovery even beside a failure word: "[RESOLVED] backup failed". */
export const RECOVERY_WORDS =
  createWordSet(`resolved recovered recovery cleared fixed behoben entwarnung gelöst résolu rétabli
  resuelto recuperado risolto resolvido opgelost rozwiązany восстановлено восстановлен решено 恢复 復旧 解決 복구 ✅ 🟢 🟩`);

/** Report a recovery as the last word of a line: "Power has returned", but not "script returned 1". */
export const RETURN_WORDS = createWordSet("returned back resumed reconnected zurück revenu revenue вернулось");

export const SUCCESS_WORDS = createWordSet(`ok okay up success successful successfully succeeded succeeds passed passing
  healthy online restored normal stable operational fonctionne running started active completed available reachable responding
  connected erfolgreich erreichbar verfügbar läuft gestartet réussi réussie succès disponible opérationnel éxito exitoso
  correcto activo sucesso disponível riuscito geslaagd bereikbaar успешно доступен работает 成功 正常 성공 정상`);

export const WARNING_WORDS = createWordSet(`warn warning warnings degraded unstable deprecated warnung avertissement
  advertencia aviso avviso waarschuwing ostrzeżenie предупреждение 警告 경고 ⚠ 🟡 🟨`);

/** Failure words that also serve as the state of a resource: "db2 is down". */
export const OUTAGE_WORDS = createWordSet(`down offline unhealthy unreachable unavailable unresponsive critical failed
  failing fails broken crashed died dead expired ausgefallen fehlgeschlagen kritisch échoué critique injoignable
  indisponible inaccessible panne hors fuera fuori störung caído caída falló fallido crítico falhou indisponível fallito fallita mislukt onbereikbaar
  niedostępny недоступен недоступна 故障 障害 宕机 停止 失败 失敗 실패 ❌ 🔴 🟥`);

export const FAILURE_WORDS = OUTAGE_WORDS.union(
  createWordSet(`error errors err errno exception fail failure failures fatal crit severe alarm emerg emergency panic
  panicked problem problème problema проблема firing denied refused rejected forbidden unauthorized invalid illegal timeout timed exceeded exhausted
  abort aborted aborting crash killed corrupt corrupted missing lost unable cannot can't couldn't unexpected unhandled
  uncaught undefined unknown unresolved unmet unsatisfiable violation violates mismatch conflict deadlock segfault fault
  overflow stalled stuck errored assertion bug oops regression undeliverable unreadable fehler verweigert ungültig erreur échec
  refusé refusée impossible fallo denegado rechazado erro falha negado errore negato fout geweigerd błąd chyba selhal fel
  misslyckades feil fejl virhe hiba hata başarısız ошибка ошибки ошибкой сбой отказано невозможно критическая помилка
  错误 异常 拒绝 超时 无法 严重 錯誤 異常 エラー 例外 拒否 오류 에러 خطأ فشل שגיאה ผิดพลาด ล้มเหลว lỗi gagal 🔥 ✖ ✗ ✘`),
);

/** Say that a mail is an alert, in every one of its states. */
const ALERT_WORDS = createWordSet(
  "alert alerts alerting alerte alerta allarme incident triggered opened closed ended 告警 警报 アラート",
);

/** Report a warning where a subject has no other state. */
export const THRESHOLD_WORDS = createWordSet(
  "high low slow above below exceeds limit expires expiring hoch niedrig élevé alto bajo",
);

/** Failures only in a subject or a short mail. In a log they describe normal operation. */
export const STOP_WORDS = createWordSet("stopped inactive disconnected full gestoppt arrêté detenido остановлен");

export const NEGATIONS = createWordSet(`no not never none without isn't wasn't doesn't didn't don't won't nicht kein
  keine keinen pas aucun aucune sans sin não nao non niet geen nie inte ikke не нет без 不 未 没有 无 ない ません 않음`);

/** Make a failure out of the negation before them: "not found", "no such file". */
export const EXPECTATION_WORDS = createWordSet(`found exist such space permitted allowed supported defined match left
  route ready valid gefunden trouvé encontrado найден найдено удалось`);

/** Words around a state that do not name the check: "is back to normal", "still failing". */
export const COPULAS = createWordSet(`is are was were has have been went gone became marked now still back again longer
  ist sind wurde wieder est sont está esta è sta jest снова`);

export const FUNCTION_WORDS = COPULAS.union(
  createWordSet(`a an the be had does did do will can could would should must may of to in on at by for from with and or
  but as it its this that than then while when after before into der die das den dem und von für mit auf le la les de du
  des et pour sur el los las en por con para на для`),
);

/** Nouns that introduce the name of a resource. */
export const RESOURCE_NOUNS = createWordSet(`service unit job task taskinstance dag mount mountpoint volume disk device
  filesystem partition pool array queue database package check monitor sensor process daemon container deployment site
  website interface backup pipeline workflow project repository repo bucket backend certificate domain endpoint alarm
  trigger host server node computer vm dienst gerät datenbank auftrag webseite servicio tâche tarea serviço servizio serveur servidor служба сервис
  задача сервер хост узел 服务 任务 サービス ジョブ`);

/** Nouns that introduce a name from the program's code or schema. */
export const SYMBOL_NOUNS = createWordSet(`table relation column index view key module library plugin class method
  function property attribute field constraint variable symbol option setting template named reading command target
  test step stage branch proxy tabelle tabla таблица 表 テーブル`);

/** Words after which a plain word is often a request's value. */
export const VALUE_PREFIXES =
  createWordSet(`user account customer client tenant member player recipient sender name file
  product item order sku coupon query search from by for as benutzer kunde datei für von utilisateur fichier pour
  usuario usuário cliente archivo para пользователя файл для 用户 客户 ユーザー 사용자`);

/** Words after which a number identifies the error. */
export const CODE_PREFIXES = createWordSet(`code errno error err errcode status statuscode exit exited exitcode signal
  returned returns rc result response responded answered replied gave got http sqlstate hresult level severity event
  fehler fehlercode erreur código codice kod код ошибка 代码 码 错误 コード エラー 코드`);

export const UNITS = createWordSet(`b byte bytes k m g kb mb gb tb kib mib gib tib ns us µs ms msec s sec secs second
  seconds millisecond milliseconds min mins minute minutes h hr hrs hour hours d day days week weeks month months year
  years time times am pm utc gmt cet cest est edt pst pdt jst ago`);

export const CALENDAR_WORDS = createWordSet(`jan feb mar apr may jun jul aug sep sept oct nov dec january february march
  april june july august september october november december mon tue wed thu fri sat sun monday tuesday wednesday
  thursday friday saturday sunday mo di mi do fr sa so mär mai okt dez lun mer jeu ven sam dim janv févr avr juil déc ene
  abr dic januar februar märz juni juli oktober dezember montag dienstag mittwoch donnerstag freitag samstag sonntag
  janvier février mars avril juin juillet août septembre octobre novembre décembre lundi mardi mercredi jeudi vendredi
  samedi dimanche lunes martes miércoles jueves viernes sábado domingo января февраля марта апреля мая июня июля августа
  сентября октября ноября декабря пн вт ср чт пт сб вс`);

export const HOST_LABELS = createWordSet(`host hostname server node instance pod machine rechner hôte serveur servidor
  хост сервер узел 主机 服务器 ホスト サーバー 호스트 서버`);

export const USER_LABELS = createWordSet(`user username login benutzer utilisateur usuario usuário utente gebruiker
  użytkownik пользователь 用户 ユーザー 사용자`);

/** Labels whose value says where, when or for whom something ran. */
export const CONTEXT_LABELS = HOST_LABELS.union(USER_LABELS).union(
  createWordSet(`worker agent runner builder slave buildslave executor account customer tenant owner author committer
  submitter initiator blamelist version release build commit revision sha head id ids uid gid euid pid ppid tid uuid guid
  time timestamp ts date datetime when since started finished submitted rhost ip address addr ruser logname email client
  remote peer helo referer referrer thread session cookie cookies token hash duration elapsed uptime query params
  parameters args arguments headers req request payload env tty pwd link zeit datum heure fecha hora время дата 时间 時刻 日時`),
);

export const STATE_LABELS = createWordSet(
  "state status result severity zustand état estado stato статус состояние 状态 状態",
);

/** Labels whose value says what happened, even in a dump. */
export const CAUSE_LABELS = STATE_LABELS.union(RESOURCE_NOUNS.difference(HOST_LABELS)).union(
  createWordSet(`message msg error err exception reason cause detail type class kind code errno level signal outcome event
  alertname table environment syscall board platform target arch architecture`),
);

export const ENVIRONMENT_PATTERN =
  /(?<![a-z])(?:staging|stage|stg|test|testing|qa|uat|dev|development|sandbox|preprod|prod|production)(?![a-z])/g;

/** `KeyError`, `ENOSPC` and `SIGSEGV`, recognized by their letter case. */
export const ERROR_NAME_PATTERN =
  /^[\w.:$\\]*[a-zA-Z](?:Error|Exception|Fault|Failure|Violation|Panic)$|^E(?:NO|CONN|ACCES|PERM|ADDR|HOST|NET|TIMED|PIPE|ROFS|RR_|IO$)[A-Z_]*$|^SIG(?:SEGV|KILL|ABRT|BUS|ILL|FPE|TERM)$/;

export const STATE_WORDS = [RECOVERY_WORDS, SUCCESS_WORDS, WARNING_WORDS, STOP_WORDS].reduce(
  (all, words) => all.union(words),
  FAILURE_WORDS,
);

/** Words that differ between the states of one check. */
export const STATE_PHRASE_WORDS = STATE_WORDS.union(ALERT_WORDS).union(NEGATIONS).union(FUNCTION_WORDS);

/** Words that are never a value. */
export const KEYWORDS = STATE_PHRASE_WORDS.union(RESOURCE_NOUNS);

/** The last word of a label such as `requestId` or `HTTP_USER_AGENT`. */
export function getLabelNoun(label: string): string {
  return extractMatch(/(?:[A-Z]?[a-z\xc0-\uffff]+|[A-Z]+)$/, label.slice(-20)).toLowerCase();
}
