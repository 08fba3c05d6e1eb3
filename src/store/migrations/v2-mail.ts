import type { MigrationStep } from "./step.ts";

export const V2_MAIL_STEPS: MigrationStep[] = [
  // Format 1's groups were under the keys of an earlier analysis, and held subjects past `keep`.
  `DELETE FROM memory;

  ALTER TABLE bulk DROP COLUMN topic;
  ALTER TABLE bulk DROP COLUMN level;
  ALTER TABLE bulk ADD COLUMN destination TEXT;
  ALTER TABLE bulk ADD COLUMN merged_into INTEGER;
  CREATE INDEX bulk_merged ON bulk (merged_into) WHERE merged_into IS NOT NULL;
  CREATE INDEX bulk_expired ON bulk (sent_at) WHERE kept = 0;
  UPDATE bulk SET about = '{}' WHERE kept = 0;

  ALTER TABLE mail ADD COLUMN body_id INTEGER;
  ALTER TABLE mail ADD COLUMN body_hash TEXT;
  CREATE INDEX mail_body_hash ON mail (body_hash) WHERE body_hash IS NOT NULL;
  CREATE INDEX mail_group ON mail (group_id, id);
  UPDATE doc SET subject = '' WHERE id IN (SELECT doc FROM mail WHERE reason = 'login-code');

  CREATE TABLE problem (
    id TEXT PRIMARY KEY,
    key TEXT NOT NULL,
    recipient TEXT NOT NULL,
    count INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    thread_message_id TEXT NOT NULL,
    log TEXT NOT NULL
  );
  CREATE INDEX problem_key ON problem (key);
  INSERT INTO problem
    SELECT m.group_id, '', min(b.recipient), count(*), min(m.received_at), max(m.received_at), '', '{}'
    FROM mail m JOIN bulk b ON b.id = m.bulk WHERE b.kind <> 'exempt' GROUP BY m.group_id;

  CREATE TABLE problem_resource (
    group_id TEXT NOT NULL,
    check_key TEXT NOT NULL,
    burst_key TEXT,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    last_at INTEGER NOT NULL,
    PRIMARY KEY (group_id, check_key)
  ) WITHOUT ROWID;
  CREATE INDEX resource_burst ON problem_resource (burst_key) WHERE burst_key IS NOT NULL;

  CREATE TABLE mute (
    id INTEGER PRIMARY KEY,
    group_id TEXT,
    sender TEXT,
    recipient TEXT,
    subject TEXT,
    resource TEXT,
    starts_at INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    held_count INTEGER NOT NULL
  )`,
];
