-- Format 1. Later changes are steps in migration.rs.
-- Times are microseconds since the Unix epoch.

-- `record` is the truth. The other columns are copied out of it, to be indexed.
CREATE TABLE incidents (
    id            INTEGER PRIMARY KEY,
    firing        INTEGER NOT NULL,
    severity      INTEGER NOT NULL,
    search        TEXT NOT NULL,
    look_at       INTEGER,
    send_at       INTEGER,
    timer_at      INTEGER,
    busy          INTEGER NOT NULL,
    waiting_since INTEGER,
    waiting       INTEGER NOT NULL,
    failed        INTEGER NOT NULL,
    was_right     INTEGER,
    idle_since    INTEGER,
    record        TEXT NOT NULL
) STRICT;
CREATE INDEX incidents_search   ON incidents (id, firing, search);
CREATE INDEX incidents_look     ON incidents (severity, look_at) WHERE look_at IS NOT NULL;
CREATE INDEX incidents_send     ON incidents (severity, send_at) WHERE send_at IS NOT NULL;
CREATE INDEX incidents_timer    ON incidents (timer_at) WHERE timer_at IS NOT NULL;
CREATE INDEX incidents_busy     ON incidents (busy) WHERE busy;
CREATE INDEX incidents_unsent   ON incidents (waiting_since, waiting, failed) WHERE waiting OR failed;
CREATE INDEX incidents_feedback ON incidents (was_right) WHERE was_right IS NOT NULL;
CREATE INDEX incidents_idle     ON incidents (idle_since) WHERE idle_since IS NOT NULL;

-- One row an episode: an alert from its start to its end.
CREATE TABLE alerts (
    id          INTEGER PRIMARY KEY,
    incident    INTEGER,
    identity    TEXT NOT NULL,
    starts_at   INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    ends_at     INTEGER,
    closed_at   INTEGER,
    grouping    TEXT NOT NULL,
    alert       TEXT NOT NULL
) STRICT;
CREATE INDEX alerts_identity ON alerts (identity, starts_at);
CREATE INDEX alerts_incident ON alerts (incident);

CREATE TABLE reports (incident INTEGER PRIMARY KEY, report TEXT NOT NULL) STRICT;

-- What a firing incident is known to involve, for later alerts to find it by.
CREATE TABLE links (
    kind     INTEGER NOT NULL,
    name     TEXT NOT NULL,
    at       INTEGER NOT NULL,
    incident INTEGER NOT NULL,
    PRIMARY KEY (kind, name, at, incident)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_incident ON links (incident, kind);

-- An id that was given out still leads somewhere after its incident joined another.
CREATE TABLE merged (id INTEGER PRIMARY KEY, incident INTEGER NOT NULL) STRICT;
CREATE INDEX merged_incident ON merged (incident);

-- The last incident id, and when things that span incidents last happened.
CREATE TABLE marks (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE ledger (
    seq   INTEGER PRIMARY KEY AUTOINCREMENT,
    at    INTEGER NOT NULL,
    entry TEXT NOT NULL,
    hash  TEXT NOT NULL
) STRICT;
