// Mail that is never held, as far as one mail shows it. The policy withdraws an exemption from a sender that repeats itself.
import type { Envelope, Mail } from "../mime/mail.ts";

export type Exemption = "digest" | "bounce" | "person" | "login-code";

const MAX_SUBJECT_LENGTH = 300;
const MAX_OPENING_LENGTH = 600;
const MIN_PERSON_SIGNAL_COUNT = 2;

const AUTOMATION_HEADERS = ["x-cron-env", "x-autoreply", "x-autorespond", "x-autoresponder", "x-failed-recipients"];
const AUTOMATED_SENDER =
  /(?:^|[-_.+])(?:no-?reply|do-?not-?reply|root|cron|daemon|postmaster|www-data|app|bot|robot|ci|builds?|alert\w*|errors?|monitor\w*|notif\w+|backups?|reports?|status|system|nagios|icinga|zabbix|jenkins|gitlab|sentry)(?:$|[-_.+\d])/i;
const AUTOMATED_SUBJECT =
  /^(?:auto(?:matic|matische)?[ -]?(?:reply|antwort|response)|out of (?:the )?office|abwesen|réponse automatique|respuesta automática)/i;
const REPLY_PREFIX =
  /^(?:\[[^\]]{0,40}\] *)?(?:re|aw|sv|vs|antw|odp|res|r|rif|ynt|fwd?|wg|tr|rv|отв|ответ|回复|回覆|答复|返信|답장) ?[:：]/i;
const MAIL_CLIENT = /thunderbird|outlook|apple mail|iphone mail|ipad mail|mutt|evolution|kmail|roundcube|k-9/i;
const FIRST_PERSON = /(?:^|\s)(?:I(?:'m|'ll|'ve| [a-z]{2})|[Ii]ch |[Jj]e |[Jj]'|[Яя] |me |我|私)/;
const GREETING = /^\s*(?:hi|hey|hello|dear|hallo|liebe[rs]?|bonjour|salut|hola|olá|ciao|привет|здравствуйте)(?![a-z])/i;
const SIGN_OFF =
  /^(?:thanks|thank you|cheers|best|regards|danke|(?:viele )?grüße|gruß|merci|cordialement|gracias|saludos|obrigad[oa]|спасибо).{0,12}\n+[^\s\d:/]+(?: [^\s\d:/]+)?$/im;

const LOGIN_PHRASE =
  /(?:sign.?in|log.?in|log.?on|verification|security|confirmation|access|authentication|one.?time|2fa|two.factor|magic) (?:code|link|pin)|one.?time (?:password|token)|\b(?:otp|passcode)\b|\byour (?:\S+ )?(?:code|pin)\b|password reset|(?:reset|forgot|recover|change) (?:your |my |the )?(?:\S+ )?password|(?:verify|confirm) your|(?:sign|log) ?in to|(?:anmelde|bestätigungs|sicherheits|verifizierungs|einmal)-?code|passwort zurück|zurücksetzen .*passwort|code de (?:vérification|connexion|sécurité|confirmation)|réinitialis\S* .*mot de passe|código de (?:verifica|acceso|acesso|seguridad|segurança|inicio)|(?:restablec|redefini)\S* .*(?:contraseña|senha)|codice di (?:verifica|accesso)|verificatiecode|kod (?:weryfikacyjny|logowania)|код (?:подтверждения|для входа)|(?:сброс|восстановление) пароля|验证码|驗證碼|重置密码|密码重置|認証コード|確認コード|パスワード.{0,2}(?:リセット|再設定)|인증 ?(?:번호|코드)|비밀번호 재설정/i;
/** "Error in the password reset view" is an alert about such mail. */
const FAILURE_REPORT =
  /error|exception|fail|traceback|timed? ?out|critical|warning|problem|firing|\bdown\b|fehler|erreur|ошибка|错误|失败|エラー/i;
/** Conditions that report no failure: "If the link fails, …", "Sent in error?", "It will time out in ten minutes." */
const CONDITIONAL_CLAUSE = /\b(?:if|should|falls|wenn|si|se)\s[^.!?]{0,120}|\b(?:in|por) error\b|will time ?out/gi;
/** Nor does a question to the reader: "Problem signing in?" */
const QUESTION = /(?<=^|[.!?:]\s|\n)[^.!?:\n]{1,60}\?(?!\S)/g;

function isAutomated({ from, subject, headers }: Mail): boolean {
  // A mailing list marks people's mail as bulk too.
  const isBulk = /^(?:bulk|junk|auto)/i.test(headers.get("precedence") ?? "") && !headers.has("list-id");
  return (
    isBulk ||
    (headers.get("auto-submitted") ?? "no").toLowerCase() !== "no" ||
    AUTOMATION_HEADERS.some((name) => headers.has(name)) ||
    AUTOMATED_SENDER.test(from.address.replace(/@.*/s, "")) ||
    AUTOMATED_SUBJECT.test(subject)
  );
}

/** `ana.lopez@`, or `alopez@` and `ana@` beside the name "Ana Lopez". */
function hasPersonalAddress({ name, address }: Mail["from"]): boolean {
  const localPart = address.replace(/@.*/s, "").toLowerCase();
  const [, first = "", last = ""] = /^(\S+) (?:.* )?(\S+)$/.exec(name.slice(0, 100).toLowerCase()) ?? [];
  return (
    /^[a-z]+\.[a-z]{2,}$/.test(localPart) ||
    (last !== "" && [first, first + last, first.charAt(0) + last].includes(localPart))
  );
}

/** A program can give any one of these signals, so a person needs two. */
function isFromPerson(mail: Mail): boolean {
  if (isAutomated(mail)) return false;
  const { from, subject, references, headers, text } = mail;
  const isReply = REPLY_PREFIX.test(subject);
  const opening = text.slice(0, MAX_OPENING_LENGTH);
  const signals = [
    isReply,
    isReply && references.length > 0,
    MAIL_CLIENT.test(headers.get("user-agent") ?? headers.get("x-mailer") ?? ""),
    hasPersonalAddress(from),
    FIRST_PERSON.test(opening),
    GREETING.test(opening) && SIGN_OFF.test(text.slice(-MAX_OPENING_LENGTH)),
  ];
  return signals.filter(Boolean).length >= MIN_PERSON_SIGNAL_COUNT;
}

export function isLoginCode({ subject, text, headers }: Mail): boolean {
  if (headers.has("otp-token")) return true;
  const title = subject.slice(0, MAX_SUBJECT_LENGTH);
  if (FAILURE_REPORT.test(title.replace(QUESTION, ""))) return false;
  const opening = text.slice(0, MAX_OPENING_LENGTH);
  return (
    LOGIN_PHRASE.test(title) ||
    (!FAILURE_REPORT.test(opening.replace(QUESTION, "").replace(CONDITIONAL_CLAUSE, "")) && LOGIN_PHRASE.test(opening))
  );
}

/** `raw` is the whole mail, since a bounce may return a digest's headers in any of its parts. */
export function findExemption(envelope: Envelope, mail: Mail, raw: Buffer): Exemption | undefined {
  if (mail.headers.has("x-bulkdozer-count")) return "digest";
  const isBounce = !envelope.sender || /^mailer-daemon\b/i.test(mail.from.address);
  if (isBounce && raw.includes("X-Bulkdozer-Count:")) return "bounce";
  if (isFromPerson(mail)) return "person";
  return isLoginCode(mail) ? "login-code" : undefined;
}
