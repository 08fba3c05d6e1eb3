import { computeHash } from "../util/hash.ts";
import { normalizeText } from "./normalize.ts";

const PREFIXES_PATTERN =
  /^(?:\s*(?:(?:re|aw|sv|vs|antw|antwort|odp|res|r|rif|ynt|fwd?|wg|tr|rv|enc|i|pd|vb|vl|İlt|videresend|redir\.|отв|ответ|回复|回覆|答复|转发|返信|転送|답장)(?:\[\d+\])? ?[:：]|\[[^\]]{0,40}\]|\*{0,3}(?:external|ext)(?::|\*{1,3})))+/i;
/** Tags that a gateway adds to one copy of a mail. */
const GATEWAY_TAG_PATTERN = /^(?:ext|extern|externe|externo|external(?:e?mail|sender)?|spam|suspectedspam|caution)$/;
const MAX_PREFIX_LENGTH = 1000;

export interface ParsedSubject {
  /** A hash of the normalized subject without its prefixes, which a conversation keeps. */
  key: string;
  /** The normalized tags in brackets, sorted. */
  tags: string;
  isReply: boolean;
}

export function parseSubject(subject: string): ParsedSubject {
  const prefixes = PREFIXES_PATTERN.exec(subject.slice(0, MAX_PREFIX_LENGTH))?.[0] ?? "";
  const tags = prefixes.match(/\[[^\]]*\](?! ?:)/g)?.map(normalizeText) ?? [];
  const rest = subject.slice(prefixes.length);
  const isForward = rest.endsWith("(fwd)");
  return {
    key: computeHash([normalizeText(isForward ? rest.slice(0, -"(fwd)".length) : rest)]).slice(0, 12),
    tags: [...new Set(tags.filter((tag) => !GATEWAY_TAG_PATTERN.test(tag)))].sort().join(),
    isReply: isForward || /[:：]/.test(prefixes.replace(/\[[^\]]*\]|\bext(?:ernal)?:/gi, "")),
  };
}
