// Parses the From, To and Subject lines above a saved or quoted mail, in any language.

export interface HeaderBlock {
  from: string;
  subject: string | undefined;
  date: string;
  /** Every field, under its lower-case label. */
  fields: Map<string, string>;
  /** The index of the first line after it. */
  end: number;
}

const listLabels = (role: string, list: string) => list.split("|").map((label) => [label, role] as const);

const ROLES = new Map([
  ...listLabels(
    "from",
    "from|von|de|da|van|fra|från|od|от|від|від кого|lähettäjä|feladó|šalje|saatja|kimden|gönderen|de la|nadawca|expéditeur|mittente|από|差出人|送信元|发件人|寄件者|보낸 사람|보낸사람|מאת|من|dari|từ",
  ),
  ...listLabels(
    "subject",
    "subject|betreff|objet|sujet|asunto|assunto|oggetto|onderwerp|emne|ämne|aihe|temat|předmět|predmet|naslov|tárgy|subiect|subiectul|teema|konu|тема|θέμα|件名|主题|主旨|제목|נושא|الموضوع|subjek|chủ đề",
  ),
  ...listLabels(
    "date",
    "date|sent|datum|gesendet|envoyé|fecha|enviado|enviada|enviado el|data|inviato|verzonden|dato|sendt|skickat|lähetetty|päivämäärä|päiväys|wysłano|odesláno|dátum|dată|tarih|дата|отправлено|надіслано|日付|送信日時|发送时间|日期|날짜|보낸 날짜",
  ),
  ...listLabels(
    "other",
    "to|cc|bcc|reply-to|importance|attachments|message-id|in-reply-to|references|an|kopie|kopie (cc)|à|a|pour|para|aan|til|till|do|komu|кому|копия|宛先|收件人|抄送|받는 사람",
  ),
]);

const FIELD_PATTERN = /^\s{0,8}\*?([\p{L}][\p{L}\p{M}\d ()-]{0,28}?)\s?(?:\*?[:：]\*?|(?<=^\s*\*.*):\*)[ \t]*/u;
const MAX_LINE_COUNT = 200;

function parseField(line = ""): { label: string; value: string } | undefined {
  const match = FIELD_PATTERN.exec(line);
  if (!match || line.startsWith("//", match[0].length)) return undefined;
  return { label: (match[1] as string).toLowerCase(), value: line.slice(match[0].length).trim() };
}

function findNextField(lines: string[], start: number): number {
  for (let index = start; index < start + 4 && index < lines.length; index++)
    if (parseField(lines[index])) return index;
  return -1;
}

/** Parses the block that starts at line `start`, if one does. `knownFrom` is the author of a block without a From field. */
export function parseHeaderBlock(lines: string[], start: number, knownFrom?: string): HeaderBlock | undefined {
  const first = parseField(lines[start]);
  if (!first || !(ROLES.has(first.label) || first.value.includes("@"))) return undefined;
  const fields = new Map<string, string>();
  const roles = new Map<string, string>();
  let [end, label] = [start, ""];
  while (end < lines.length && end < start + MAX_LINE_COUNT) {
    const line = lines[end] as string;
    const field = parseField(line);
    if (field) {
      const role = ROLES.get(field.label);
      // The text may follow the subject at once, and begin with a label of its own.
      if (
        fields.has(field.label)
          ? role
          : !role && roles.has("subject") && (knownFrom || roles.has("from")) && !/-|@/.test(field.label + field.value)
      )
        break;
      label = field.label;
      fields.set(label, field.value);
      if (role && !roles.has(role)) roles.set(role, label);
      end++;
      continue;
    }
    // A wrapped value, or a blank line inside the block, is followed by a field that the block lacks.
    const next = findNextField(lines, end);
    const following = parseField(lines[next])?.label ?? "";
    const between = lines.slice(end, next).filter((other) => other.trim());
    const isBlank = !line.trim();
    const resumes = ROLES.has(following) && !fields.has(following) && ROLES.get(following) !== "from";
    if (
      isBlank
        ? !resumes || between.length > 0 || roles.has("subject")
        : !(resumes || /^\s/.test(line) || /[,;]$/.test(fields.get(label) ?? ""))
    )
      break;
    if (!isBlank) fields.set(label, `${fields.get(label)} ${line.trim()}`.trim());
    end++;
  }
  const getValue = (role: string) => fields.get(roles.get(role) ?? "");
  // In a language that the table lacks, the first field is the sender's, if it has an address and a date follows.
  const isUnlistedLanguage =
    fields.size >= 3 &&
    first.value.includes("@") &&
    fields.values().some((text) => /\d{4}.*\d[:.]\d\d/.test(text.slice(0, 100)));
  const from = knownFrom ?? getValue("from") ?? (isUnlistedLanguage ? first.value : undefined);
  if (!from || !(fields.size >= 3 || (fields.size === 2 && (from.includes("@") || roles.has("subject")))))
    return undefined;
  return { from, subject: getValue("subject"), date: getValue("date") ?? "", fields, end };
}

const ADDRESS_PATTERN = /(?<![\w.+'=-])[\w.+'=-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}/;

/** Parses `Ana <ana@example.com>`, pipermail's `Ana <ana at example.com>`, `Ana [mailto:ana@example.com]`, a bare address or a bare name. */
export function parsePerson(text: string): { name: string; address: string } {
  const short = text.slice(0, 400).replace(/([<[:][\w.+-]{1,64}) at (?=[\w-]+\.\w)/, "$1@");
  const address = ADDRESS_PATTERN.exec(short)?.[0].replace(/^'/, "") ?? "";
  const name = short.replace(/[<[].*/, "").replace(address, "");
  return { name: name.replace(/["()]/g, "").trim(), address };
}

const TRAILING_TIME_PATTERN =
  /(?<![\d/.-])\d{1,4}[/.-]\d\d?[/.-]\d{1,4},? +\d\d?:\d\d(?::\d\d)? ?(?:[AP]M)?(?: [A-Z]{2,4})?\s*$/i;
const MAX_AUTHOR_LINE_LENGTH = 300;

/** Splits `Ana Lopez on 03/05/2001 10:00 AM`, as Lotus Notes and GroupWise write it. */
export function splitTrailingTime(line: string): { author: string; date: string } | undefined {
  const match = line.length <= MAX_AUTHOR_LINE_LENGTH ? TRAILING_TIME_PATTERN.exec(line) : null;
  return match ? { author: line.slice(0, match.index).trim().replace(/ on$/, ""), date: match[0].trim() } : undefined;
}

/** Parses the block of Lotus Notes: the author and the time without labels, then To and Subject fields. */
export function parseNotesBlock(lines: string[], start: number): HeaderBlock | undefined {
  const first = lines[start] as string;
  const sameLine = splitTrailingTime(first);
  const nextLine = sameLine ? undefined : splitTrailingTime(lines[start + 1] ?? "");
  const author = sameLine ? sameLine.author : nextLine?.author === "" ? first.trim() : "";
  if (!author || /^-{2}/.test(author)) return undefined;
  // "Sent by" and "Please respond to" lines may come between.
  const offset = lines
    .slice(start + 1, start + 8)
    .findIndex((line) => ROLES.get(parseField(line.trimStart())?.label ?? ""));
  if (offset < 0) return undefined;
  const fieldStart = start + 1 + offset;
  if (ROLES.get(parseField(lines[fieldStart])?.label ?? "") !== "other") return undefined;
  const block = parseHeaderBlock(lines, fieldStart, author.replace(/^From:\s*/, ""));
  return block?.subject === undefined ? undefined : { ...block, date: (sameLine ?? nextLine)?.date ?? "" };
}
