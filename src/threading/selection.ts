// Selects the docs of `export --unique` and `export --inclusive`.
import type { Mail } from "../mime/mail.ts";
import type { Doc } from "./doc.ts";
import { compareTimes, createUtcTime, parseMailTime } from "./mail-time.ts";
import { extractLetters } from "./normalize.ts";
import { splitQuotes } from "./quotes.ts";
import { parseDocDate } from "./rebuild.ts";
import { cleanText } from "./signature.ts";

/** One of a thread's docs for each sending, which is a time with a Message-ID or recipients. MIME is preferred to saved text. */
export function selectUniqueDocs(docs: Doc[]): Doc[] {
  const seenKeys = new Set<string>();
  const isFirst = ({ date, id_key, recipients }: Doc) => {
    const keys = [`${date} to ${recipients.toLowerCase()}`, ...(id_key === null ? [] : [`${date} id ${id_key}`])];
    const isNew = !keys.some((key) => seenKeys.has(key));
    for (const key of keys) seenKeys.add(key);
    return isNew;
  };
  const distinct = docs.filter(isFirst);
  const utcTimes = distinct.flatMap(({ date }) => parseDocDate(date) ?? []).map(createUtcTime);
  return distinct.filter(({ date }) => {
    const typedTime = parseDocDate(date) === undefined && parseMailTime(date);
    return !typedTime || !utcTimes.some((time) => compareTimes(typedTime, time) === "same");
  });
}

/** All that a reviewer reads in a mail. */
export interface ReviewContent {
  /** The letters of each quote segment. */
  segments: string[];
  letters: string;
  quotedLetters: string;
  /** Checksums of files and pictures, and the names of files whose contents a saved text lacks. */
  files: string[];
  fileNames: string[];
  links: string[];
  sentAt: number | undefined;
}

export function extractReviewContent(mail: Mail): ReviewContent {
  const { text, links } = cleanText(mail);
  const segments = splitQuotes(text).map(({ level, text }) => ({ level, letters: extractLetters(text) }));
  const join = (selected: typeof segments) => selected.map(({ letters }) => letters).join("");
  return {
    segments: segments.map(({ letters }) => letters),
    letters: join(segments),
    quotedLetters: join(segments.filter(({ level }) => level > 0)),
    files: [...mail.attachments, ...mail.pictures, ...(mail.isSavedText ? mail.attachmentNames : [])],
    fileNames: mail.attachmentNames,
    links,
    sentAt: mail.date,
  };
}

/** Whether `outer`, a copy or a descendant that is not older, has all of the text, files and link targets of `inner`. */
export function containsContent(outer: ReviewContent, inner: ReviewContent, relation: "copy" | "descendant"): boolean {
  if ((outer.sentAt ?? Infinity) < (inner.sentAt ?? -Infinity)) return false;
  if (!inner.files.every((file) => outer.files.includes(file) || outer.fileNames.includes(file))) return false;
  if (!inner.links.every((link) => outer.links.includes(link) || outer.letters.includes(link))) return false;
  const letters = relation === "copy" ? outer.letters : outer.quotedLetters;
  // A mail without text is represented only by a reply that quotes its headers.
  if (relation === "descendant" && !letters) return false;
  let position = 0;
  return inner.segments.every((segment) => {
    const index = letters.indexOf(segment, position);
    position = index + segment.length;
    return index >= 0;
  });
}
