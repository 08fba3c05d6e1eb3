// The doc of a filtered mail, as the intake stores it.
import type { Mail } from "../../mime/mail.ts";
import { computeDeferredColumns, type Doc, describeMail } from "../../threading/doc.ts";

// Computing the signature here saves `flush` from parsing the mail again, and gives the same result. It is left to
// `flush` where it would delay the mail server: for a long text, and until V8 has optimized the code, as in `filter`.
const MAX_TEXT_LENGTH = 32_000;
const WARM_UP_MAIL_COUNT = 10;

let mailCount = 0;
/** One mail may have hundreds of recipients. */
const deferredColumns = new WeakMap<Mail, Partial<Doc> | undefined>();

export function createDraftDoc(name: string | undefined, mail: Mail, now: number): Doc {
  if (!deferredColumns.has(mail)) {
    const isCheap = ++mailCount > WARM_UP_MAIL_COUNT && mail.text.length <= MAX_TEXT_LENGTH;
    deferredColumns.set(mail, isCheap ? computeDeferredColumns(mail) : undefined);
  }
  return Object.assign(describeMail(name, mail, now), deferredColumns.get(mail));
}
