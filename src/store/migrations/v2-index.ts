// Filters wait while this runs, so it only adds columns and tables. `app/index/upgrade.ts` converts the variants later.
import type { MigrationStep } from "./step.ts";

export const V2_INDEX_STEPS: MigrationStep[] = [
  `ALTER TABLE doc ADD COLUMN sending TEXT;
  ALTER TABLE doc ADD COLUMN deferred_key INTEGER;
  ALTER TABLE doc ADD COLUMN recipients TEXT NOT NULL DEFAULT '';
  ALTER TABLE doc ADD COLUMN sent_at INTEGER;
  CREATE INDEX doc_deferred_subject ON doc (deferred_key, seen_at) WHERE deferred_key > 0;
  CREATE INDEX doc_deferred_id ON doc (id_key) WHERE deferred_key > 0;

  CREATE TABLE doc_source (
    path TEXT NOT NULL,
    position INTEGER NOT NULL,
    doc TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (path, position, doc)
  ) WITHOUT ROWID;
  CREATE INDEX doc_source_doc ON doc_source (doc);

  CREATE TABLE thread_alias (signature TEXT PRIMARY KEY, thread TEXT NOT NULL) WITHOUT ROWID;
  CREATE INDEX thread_alias_thread ON thread_alias (thread);

  CREATE TABLE index_cursor (name TEXT PRIMARY KEY, position INTEGER NOT NULL);
  INSERT INTO index_cursor SELECT 'upgrade', next_id FROM tally WHERE EXISTS (SELECT 1 FROM variant)`,

  async (sql, dialect) => {
    if (dialect === "sqlite") {
      sql.run("CREATE VIRTUAL TABLE search_text USING fts5 (terms, tokenize = ascii, detail = none, columnsize = 0)");
      // Otherwise the terms of a deleted row stay in the index until its segments are merged.
      sql.run("INSERT INTO search_text (search_text, rank) VALUES ('secure-delete', 1)");
    } else {
      sql.run("CREATE TABLE search_text (rowid BIGINT PRIMARY KEY, terms TEXT NOT NULL)");
      sql.run("CREATE INDEX search_text_terms ON search_text USING gin (string_to_array(terms, ' '))");
    }
    const aggregate = dialect === "sqlite" ? "group_concat" : "string_agg";
    const newline = dialect === "sqlite" ? "char(10)" : "chr(10)";
    sql.run(
      `CREATE VIEW doc_summary AS SELECT id AS doc_id, thread AS canon_signature, author AS sender, recipients, date, subject,
        (WITH RECURSIVE up AS (SELECT signature, parent_signature FROM canonical_thread WHERE signature = doc.thread
          UNION SELECT t.signature, t.parent_signature FROM up JOIN canonical_thread t ON t.signature = up.parent_signature)
          SELECT signature FROM up WHERE parent_signature IS NULL) AS conversation,
        (SELECT ${aggregate}(path || CASE WHEN position > 0 THEN '#' || position ELSE '' END, ${newline})
          FROM doc_source WHERE doc_source.doc = doc.id) AS sources
      FROM doc`,
    );
  },
];
