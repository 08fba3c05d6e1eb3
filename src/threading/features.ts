import type { MailTime } from "./mail-time.ts";
import type { Assets } from "./signature.ts";
import type { TextSketch } from "./text-sketch.ts";

/** What the attribution above a quotation says about the quoted mail. Absent values are empty. */
export interface QuotedMail {
  /** The letters of the attribution line, or of the From field of a header block. */
  attribution: string;
  address: string;
  /** The words of the author's name in a header block. */
  nameWords: string[];
  subjectKey: string;
  time: MailTime | null;
  /** The parent's `textKey`, if the quotation is all of the parent. */
  textKey: string;
}

/** What linking compares. The only mail text in it is the names of authors, and a placeholder's date. */
export interface Features {
  /** `text` is a saved text. `partial` was rebuilt from the store, so its assets are unknown. */
  format: "mime" | "text" | "partial" | "placeholder";
  signature: string;
  address: string;
  name: string;
  /** 0 without a Message-ID. */
  messageIdKey: number;
  /** For a placeholder without a quoted time, its child's. */
  time: MailTime | null;
  /** A placeholder's date, as quoted. */
  dateText: string;
  subjectKey: string;
  isReply: boolean;
  /** Empty if the text is unknown. */
  textKey: string;
  /** A hash of the normalized text without the marks of its numbers. */
  alphanumericHash: number;
  /** Equal for texts that may differ by typos: the same author, subject, assets and digits. */
  invariantHash: string;
  length: number;
  assets: Assets;
  own: TextSketch;
  quotation: TextSketch;
  /** The level below a short quotation, which has the parent's own text if a client flattened the parent's HTML. */
  nestedQuote: TextSketch;
  quoted: QuotedMail;
}
