import type { MigrationStep } from "./step.ts";

/** Times are milliseconds since 1970. */
export const V1_STEPS: MigrationStep[] = [
  `CREATE TABLE tally (
    version INTEGER NOT NULL,
    next_id INTEGER NOT NULL,
    held_bytes INTEGER NOT NULL,
    flushed_at INTEGER,
    mails_in INTEGER NOT NULL,
    mails_out INTEGER NOT NULL
  );
  INSERT INTO tally VALUES (0, 1, 0, NULL, 0, 0);

  CREATE TABLE memory (
    key TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    forget_at INTEGER NOT NULL
  );
  CREATE INDEX memory_expiry ON memory (forget_at);

  CREATE TABLE bulk (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    recipient TEXT NOT NULL,
    sender TEXT NOT NULL,
    origin TEXT NOT NULL,
    group_id TEXT NOT NULL,
    open_for TEXT,
    topic TEXT,
    level INTEGER NOT NULL,
    count INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    due_at INTEGER,
    counted_at INTEGER,
    sent_at INTEGER,
    claim TEXT,
    attempts INTEGER NOT NULL,
    error TEXT,
    about TEXT NOT NULL,
    kept INTEGER NOT NULL DEFAULT 1
  );
  CREATE INDEX bulk_open ON bulk (open_for) WHERE open_for IS NOT NULL;
  CREATE INDEX bulk_due ON bulk (due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX bulk_traffic ON bulk (recipient, counted_at) WHERE counted_at IS NOT NULL;
  CREATE INDEX bulk_kept ON bulk (sent_at) WHERE sent_at IS NOT NULL AND kept = 1;

  CREATE TABLE mail (
    id INTEGER PRIMARY KEY,
    bulk INTEGER NOT NULL,
    doc TEXT NOT NULL,
    sender TEXT NOT NULL,
    queue_id TEXT,
    retry_key TEXT,
    group_id TEXT NOT NULL,
    reason TEXT NOT NULL,
    received_at INTEGER NOT NULL,
    size INTEGER NOT NULL,
    exact TEXT NOT NULL,
    host TEXT NOT NULL,
    details TEXT NOT NULL
  );
  CREATE INDEX mail_bulk ON mail (bulk, id);
  CREATE INDEX mail_doc ON mail (doc);
  CREATE INDEX mail_queue ON mail (queue_id) WHERE queue_id IS NOT NULL;

  CREATE TABLE mail_body (
    id INTEGER PRIMARY KEY,
    bytes BLOB NOT NULL
  );

  CREATE TABLE canonical_thread (
    signature TEXT PRIMARY KEY,
    parent_signature TEXT REFERENCES canonical_thread (signature) DEFERRABLE INITIALLY DEFERRED
  ) WITHOUT ROWID;
  CREATE INDEX thread_parent ON canonical_thread (parent_signature) WHERE parent_signature IS NOT NULL;

  CREATE TABLE cut_thread (signature TEXT PRIMARY KEY);

  CREATE TABLE doc (
    id TEXT PRIMARY KEY,
    content TEXT NOT NULL,
    thread TEXT NOT NULL,
    variant INTEGER,
    pending_mail INTEGER,
    id_key INTEGER,
    author TEXT NOT NULL,
    subject TEXT NOT NULL,
    date TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    ingested INTEGER NOT NULL
  );
  CREATE INDEX doc_thread ON doc (thread);
  CREATE INDEX doc_variant ON doc (variant) WHERE variant IS NOT NULL;
  CREATE INDEX doc_pending ON doc (pending_mail) WHERE pending_mail IS NOT NULL;
  CREATE INDEX doc_age ON doc (ingested, seen_at);

  CREATE VIEW raw_mapping AS SELECT id AS doc_id, thread AS canon_signature FROM doc;

  CREATE TABLE variant (
    id INTEGER PRIMARY KEY,
    signature TEXT NOT NULL UNIQUE,
    thread TEXT NOT NULL,
    link TEXT,
    score INTEGER NOT NULL,
    features TEXT
  );
  CREATE INDEX variant_thread ON variant (thread);
  CREATE INDEX variant_link ON variant (link) WHERE link IS NOT NULL;

  CREATE TABLE wording (
    variant INTEGER PRIMARY KEY,
    filtered_at INTEGER,
    text TEXT NOT NULL
  );
  CREATE INDEX wording_age ON wording (filtered_at) WHERE filtered_at IS NOT NULL;

  CREATE TABLE clue (
    key INTEGER NOT NULL,
    role INTEGER NOT NULL,
    variant INTEGER NOT NULL,
    PRIMARY KEY (key, role, variant)
  ) WITHOUT ROWID;
  CREATE INDEX clue_variant ON clue (variant)`,
];
