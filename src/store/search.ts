import type { Doc } from "../threading/doc.ts";
import type { Parameter, Store } from "./sql.ts";

/** Each text condition is a list of fragments that must occur in this order, in any letter case. */
export interface DocQuery {
  author: string[];
  recipients: string[];
  subject: string[];
  since: number | undefined;
  until: number | undefined;
  terms: string[];
}

/** LIKE ignores case only in ASCII, so other text needs a character class for each letter. */
function buildTextCondition(column: string, fragments: string[], dialect: Store["dialect"]): [string, string] {
  const isSqlite = dialect === "sqlite";
  if (fragments.every((fragment) => /^[ -~]*$/.test(fragment))) {
    const pattern = fragments.map((fragment) => fragment.replace(/[%_!]/g, "!$&")).join("%");
    return [`${column} ${isSqlite ? "LIKE" : "ILIKE"} ? ESCAPE '!'`, `%${pattern}%`];
  }
  const toClass = (character: string) => {
    const cases = new Set(
      [character, character.toLowerCase(), character.toUpperCase()].filter((form) => [...form].length === 1),
    );
    if (character === "^") return isSqlite ? "^" : "\\^";
    return character === "\\" && !isSqlite ? "\\\\" : `[${[...cases].join("")}]`;
  };
  const parts = fragments.map((fragment) => Array.from(fragment, toClass).join(""));
  return isSqlite ? [`${column} GLOB ?`, `*${parts.join("*")}*`] : [`${column} ~ ?`, parts.join(".*")];
}

/** The ids of the matching docs, oldest first. */
export async function searchDocIds(store: Store, query: DocQuery): Promise<Doc["id"][]> {
  const conditions: [string, Parameter][] = [];
  for (const column of ["author", "recipients", "subject"] as const) {
    if (query[column].length > 0) conditions.push(buildTextCondition(column, query[column], store.dialect));
  }
  if (query.since !== undefined) conditions.push(["sent_at >= ?", query.since]);
  if (query.until !== undefined) conditions.push(["sent_at < ?", query.until]);
  let prefix = "";
  const parameters = conditions.map(([, parameter]) => parameter);
  const clauses = conditions.map(([clause]) => clause);
  if (query.terms.length > 0) {
    const isSqlite = store.dialect === "sqlite";
    const match = isSqlite ? "search_text MATCH ?" : "string_to_array(terms, ' ') @> string_to_array(?, ' ')";
    prefix = `WITH hit AS MATERIALIZED (SELECT rowid AS id FROM search_text WHERE ${match})`;
    parameters.unshift(query.terms.map((term) => (isSqlite ? `"${term}"` : term)).join(" "));
    clauses.push(`id IN (SELECT doc.id FROM hit CROSS JOIN doc WHERE doc.variant = hit.id
      UNION ALL SELECT mail.doc FROM hit CROSS JOIN mail WHERE mail.id = hit.id)`);
  }
  const where = clauses.length > 0 ? `WHERE ${clauses.join(" AND ")}` : "";
  const rows = await store.all<{ id: string }>(
    `${prefix} SELECT id FROM doc ${where} ORDER BY sent_at NULLS LAST, id`,
    ...parameters,
  );
  return rows.map(({ id }) => id);
}
