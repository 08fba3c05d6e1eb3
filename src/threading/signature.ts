// The thread signature: equal for copies of a message that differ only in form.
import type { Mail } from "../mime/mail.ts";
import { computeHash } from "../util/hash.ts";
import { extractLetters } from "./normalize.ts";
import type { ParsedSubject } from "./subject.ts";

/** Part of every signature. A change to normalization needs a new version and a conversion, as in `upgrade.ts`. */
const SIGNATURE_VERSION = 2;

/** What a mail client adds when it renders HTML as text: references to pictures, and the targets of links. */
const RENDERING_PATTERN = /<mailto:[^<>]{0,300}>|\[(?:cid|image):[^\][]{0,300}\]|<(https?:[^<>]{0,2000})>/gi;
const BANNER_HINT_PATTERN = /from (?:outside|an external)/i;
const BANNER_PATTERN =
  /(?:\b(?:caution|warning|attention|external(?: e-?mail| sender)?)\W{1,5}){0,3}\bthis (?:e-?mail|message) (?:originated|came|was sent|comes) from (?:outside|an external)[^.]{0,80}\.(?:[\s>]{0,9}(?:do not|don't|please|use caution|exercise)[^.]{0,200}(?:link|attachment)[^.]{0,200}\.)?/gi;

/** Hashes of what a mail contains besides its text. Each is empty if there is none. */
export interface Assets {
  files: string;
  fileNames: string;
  pictures: string;
  links: string;
}

const normalizeLink = (link: string): string => extractLetters(link.replace(/^(?:https?:\/\/)?(?:www\.)?/i, ""));

/** The text without a gateway's banner and rendering artifacts, and the normalized link targets that it does not display. */
export function cleanText(mail: Pick<Mail, "text" | "links">): { text: string; links: string[] } {
  const links = mail.links.map(normalizeLink);
  const source = BANNER_HINT_PATTERN.test(mail.text) ? mail.text.replace(BANNER_PATTERN, "") : mail.text;
  const text = source.replace(RENDERING_PATTERN, (_, target: string | undefined, index: number) => {
    const link = target && normalizeLink(target);
    if (link && !extractLetters(source.slice(Math.max(0, index - 2 * target.length), index)).endsWith(link))
      links.push(link);
    return " ";
  });
  return { text, links };
}

const hashSet = (values: string[]): string =>
  values.length > 0 ? computeHash([...new Set(values)].sort()).slice(0, 16) : "";

export function computeAssets({ attachments, attachmentNames, pictures }: Mail, links: string[]): Assets {
  // Outlook lists pasted pictures among the attachments of a saved text.
  const names = attachmentNames.filter((name) => !/^image\d+\.\w+$/i.test(name)).map((name) => extractLetters(name));
  return { files: hashSet(attachments), fileNames: hashSet(names), pictures: hashSet(pictures), links: hashSet(links) };
}

function normalizeAuthor({ name, address }: Mail["from"]): string {
  // A list that rewrites From puts its own address on every author's mail.
  return address && !/ via /.test(name) ? address.toLowerCase() : extractLetters(name);
}

/** Identifies a subject and a normalized text, whoever sent them. */
export const computeTextKey = (subjectKey: string, normalizedText: string): string =>
  computeHash([subjectKey, normalizedText]);

/** `parentId` is empty unless the text alone is too short to identify the message. */
export function computeSignature(
  from: Mail["from"],
  { tags }: ParsedSubject,
  { files, fileNames, pictures, links }: Assets,
  parentId: string,
  textKey: string,
): string {
  return computeHash([
    SIGNATURE_VERSION,
    normalizeAuthor(from),
    tags,
    files || fileNames,
    pictures,
    links,
    parentId,
    textKey,
  ]);
}
