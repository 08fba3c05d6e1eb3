// Runs texts through the analysis and the matcher. The first line of a text is its subject.
import { analyzeMail } from "../../src/grouping/analyze.ts";
import { matchMail } from "../../src/grouping/match.ts";
import { EMPTY_MODEL } from "../../src/grouping/model.ts";
import { createMail } from "../../src/mime/parse.ts";

export function createTextMail(text, parts = {}) {
  const [subject, ...lines] = text.split("\n");
  return createMail({ from: { name: "", address: "app@example.com" }, subject, text: lines.join("\n"), ...parts });
}

export const analyzeText = (text, similarity) => analyzeMail("app@example.com", createTextMail(text), similarity);

export function matchTexts(texts, similarity, initialModel = EMPTY_MODEL) {
  let model = initialModel;
  const results = texts.map((text) => {
    const match = matchMail(analyzeText(text, similarity), model, 0, 1);
    model = match.model;
    return match.result;
  });
  return { results, model };
}

/** The group of each text, numbered from 0. */
export function listGroupIndexes(texts, similarity) {
  const keys = matchTexts(texts, similarity).results.map(({ groupKey }) => groupKey);
  return keys.map((key) => [...new Set(keys)].indexOf(key));
}
