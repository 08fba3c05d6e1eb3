import assert from "node:assert/strict";
import { test } from "node:test";
import { compareTimes, createUtcTime, parseMailTime } from "../../../src/threading/mail-time.ts";

const SENT = Date.UTC(2024, 2, 4, 14, 17, 40);

test("a quoted time matches its mail in any language, order and zone, and conflicts with another day's", () => {
  for (const text of [
    "Monday, March 4, 2024 8:17 AM",
    "03/04/24 09:17AM",
    "On 2024-03-04 15:17, Ana <ana2019@example.com> wrote:",
    "Am 04.03.24 um 15:17 schrieb Ana:",
    "Le lun. 4 mars 2024 à 15h17, Ana a écrit :",
    "4 марта 2024 г., 17:17",
    "2024年3月4日(月) 23:17",
    "mánudagur, 4. þriðja 2024 14:17",
    "Mon, 4 Mar 2024 19:47:40 +0530",
  ]) {
    assert.equal(compareTimes(parseMailTime(text), createUtcTime(SENT)), "same", text);
    assert.equal(compareTimes(parseMailTime(text), createUtcTime(SENT + 3 * 86_400_000)), "conflict", text);
  }
  assert.equal(parseMailTime("Ana wrote at 10:00:"), null);
});
