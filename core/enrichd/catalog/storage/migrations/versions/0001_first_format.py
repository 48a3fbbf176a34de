"""The first format. Ids, versions, runs and times are all ticks: unique microseconds since 1970."""

import secrets
import time

from alembic import op

revision = "0001"
down_revision = None

_SHARED = """
CREATE TABLE meta (
    born BIGINT NOT NULL,       -- when this database was made
    clock BIGINT NOT NULL,      -- the last tick given out
    roster BIGINT NOT NULL,     -- when the workers last changed
    pruned BIGINT NOT NULL,     -- the last change that retention removed
    secret TEXT NOT NULL        -- keys the tombstones
);

CREATE TABLE elements (
    oid {key}, tstamp BIGINT NOT NULL, root BIGINT NOT NULL, kind TEXT NOT NULL, concept TEXT NOT NULL,
    path {ordered}, mime_type TEXT, typing SMALLINT NOT NULL, size BIGINT, sha256 TEXT, ref {ordered},
    source TEXT, modified BIGINT, batch BIGINT NOT NULL,
    parent BIGINT, parent_tstamp BIGINT, dtype TEXT, ordinal BIGINT NOT NULL, preview SMALLINT NOT NULL,
    maker TEXT, makers TEXT NOT NULL, task BIGINT NOT NULL,
    title TEXT, identity TEXT, start_oid BIGINT, end_oid BIGINT
);
CREATE UNIQUE INDEX elements_by_path ON elements (path) WHERE path IS NOT NULL;
CREATE UNIQUE INDEX elements_by_ref ON elements (ref) WHERE ref IS NOT NULL;
CREATE UNIQUE INDEX elements_by_identity ON elements (identity) WHERE identity IS NOT NULL;
CREATE INDEX elements_by_parent ON elements (parent) WHERE parent IS NOT NULL;
CREATE INDEX elements_by_start ON elements (start_oid) WHERE start_oid IS NOT NULL;
CREATE INDEX elements_by_end ON elements (end_oid) WHERE end_oid IS NOT NULL;

CREATE TABLE contents (oid {key}, data {bytes} NOT NULL);

-- Each blob in the store is named either by an element or here: reserved until `due`, or garbage at 0.
CREATE TABLE loose_blobs (ref {ordered} PRIMARY KEY, owner BIGINT NOT NULL, due BIGINT NOT NULL) {narrow};
CREATE INDEX loose_blobs_by_due ON loose_blobs (due);

-- Task 0 is a person. A `remote` property was written by a task on another element.
CREATE TABLE properties (
    oid BIGINT NOT NULL, name TEXT NOT NULL, task BIGINT NOT NULL,
    writer TEXT, remote SMALLINT NOT NULL, written BIGINT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (oid, name, task)
) {narrow};
CREATE INDEX properties_by_task ON properties (task) WHERE remote = 1;

-- Who named an entity or a relationship: a task on the element `claimant`, or a person.
CREATE TABLE claims (
    oid BIGINT NOT NULL, task BIGINT NOT NULL, claimant BIGINT NOT NULL, PRIMARY KEY (oid, task)
) {narrow};
CREATE INDEX claims_by_task ON claims (task);

CREATE TABLE mentions (
    id {key}, oid BIGINT NOT NULL, task BIGINT NOT NULL, writer TEXT NOT NULL,
    start_at BIGINT NOT NULL, end_at BIGINT NOT NULL, concept TEXT NOT NULL, title TEXT NOT NULL,
    score DOUBLE PRECISION, entity BIGINT, by_person SMALLINT NOT NULL
);
CREATE INDEX mentions_by_text ON mentions (oid);
CREATE INDEX mentions_by_entity ON mentions (entity) WHERE entity IS NOT NULL;

CREATE TABLE passages (
    id {key}, oid BIGINT NOT NULL, root BIGINT NOT NULL, field TEXT NOT NULL,
    terms TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX passages_by_element ON passages (oid);

CREATE TABLE changes (
    id {key}, action TEXT NOT NULL, oid BIGINT NOT NULL, tstamp BIGINT NOT NULL, root BIGINT NOT NULL,
    kind TEXT NOT NULL, path TEXT, mime_type TEXT, dtype TEXT, property TEXT, writer TEXT
);

CREATE TABLE tasks (
    id {key}, oid BIGINT NOT NULL, worker TEXT NOT NULL, trigger TEXT NOT NULL,
    run BIGINT NOT NULL, caused BIGINT NOT NULL, state TEXT NOT NULL, lane TEXT NOT NULL,
    batch BIGINT NOT NULL, hops SMALLINT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0,
    wrote SMALLINT NOT NULL DEFAULT 0, version TEXT, payload TEXT, error TEXT, traceback TEXT,
    due BIGINT, epoch BIGINT, sequence BIGINT
);
CREATE INDEX tasks_by_element ON tasks (oid);
CREATE INDEX tasks_pending ON tasks (worker, lane, run) WHERE state = 'pending';
CREATE INDEX tasks_delayed ON tasks (due) WHERE state = 'delayed';
CREATE INDEX tasks_failed ON tasks (id) WHERE state = 'failed';

-- Tasks counted by state, so that no backlog is ever counted row by row. Batch 0 holds a worker's total.
CREATE TABLE tallies (
    batch BIGINT NOT NULL, worker TEXT NOT NULL,
    pending BIGINT NOT NULL, delayed BIGINT NOT NULL, done BIGINT NOT NULL, skipped BIGINT NOT NULL,
    failed BIGINT NOT NULL, touched BIGINT NOT NULL, seconds DOUBLE PRECISION,
    PRIMARY KEY (batch, worker)
) {narrow};

CREATE TABLE workers (
    name TEXT PRIMARY KEY, declaration TEXT NOT NULL, since BIGINT NOT NULL, registration TEXT, problem TEXT,
    removed SMALLINT NOT NULL DEFAULT 0, backfill_at BIGINT, backfill_until BIGINT, backfill_since BIGINT,
    restored SMALLINT NOT NULL DEFAULT 0    -- suspended by a restore, whatever is declared
);

CREATE TABLE batches (
    id {key}, name TEXT NOT NULL UNIQUE, scanner TEXT NOT NULL, declaration TEXT NOT NULL,
    state TEXT NOT NULL, phase TEXT NOT NULL, scan BIGINT NOT NULL,
    ingested BIGINT NOT NULL, unchanged BIGINT NOT NULL, missing BIGINT NOT NULL,
    notes TEXT NOT NULL, error TEXT, next_scan BIGINT, finished BIGINT,
    pruned BIGINT NOT NULL DEFAULT 0    -- the last oid that onMissing has dealt with in this scan
);

-- The scan in which a batch last saw a file, and the version that it saw.
CREATE TABLE sightings (
    oid BIGINT NOT NULL, batch BIGINT NOT NULL, scan BIGINT NOT NULL, tstamp BIGINT NOT NULL,
    PRIMARY KEY (oid, batch)
) {narrow};
CREATE INDEX sightings_by_batch ON sightings (batch);

CREATE TABLE scan_problems (
    batch BIGINT NOT NULL, digest {ordered} NOT NULL, kind TEXT NOT NULL, matched SMALLINT NOT NULL,
    path TEXT NOT NULL, reason TEXT NOT NULL,
    PRIMARY KEY (batch, digest)
) {narrow};

CREATE TABLE erasures (id {key}, state TEXT NOT NULL, plan TEXT NOT NULL, finished BIGINT);
CREATE TABLE tombstones (digest TEXT NOT NULL, erasure BIGINT NOT NULL, PRIMARY KEY (digest, erasure)) {narrow};
CREATE INDEX tombstones_by_erasure ON tombstones (erasure);
"""

_SQLITE = {"key": "INTEGER PRIMARY KEY", "ordered": "TEXT", "bytes": "BLOB", "narrow": "WITHOUT ROWID"}
_SQLITE_SEARCH = """
CREATE VIRTUAL TABLE passage_terms USING fts5(terms, content=passages, content_rowid=id, tokenize=ascii);
"""

_POSTGRES = {"key": "BIGINT PRIMARY KEY", "ordered": 'TEXT COLLATE "C"', "bytes": "BYTEA", "narrow": ""}
_POSTGRES_SEARCH = """
ALTER TABLE passages ADD COLUMN vector tsvector GENERATED ALWAYS AS (to_tsvector('simple', terms)) STORED;
CREATE INDEX passage_terms ON passages USING gin (vector);

-- What the leading replica last saw of the queue, for the others.
CREATE UNLOGGED TABLE dispatcher (id SMALLINT PRIMARY KEY, seen TIMESTAMPTZ NOT NULL, sight TEXT NOT NULL);
"""


def upgrade() -> None:
    connection = op.get_bind()
    postgres = connection.dialect.name == "postgresql"
    script = (
        _SHARED.format(**_POSTGRES) + _POSTGRES_SEARCH
        if postgres
        else _SHARED.format(**_SQLITE) + _SQLITE_SEARCH
    )
    for statement in script.split(";")[:-1]:
        connection.exec_driver_sql(statement)
    connection.exec_driver_sql(
        f"INSERT INTO meta VALUES ({time.time_ns() // 1000}, 0, 0, 0, '{secrets.token_hex(32)}')"
    )
