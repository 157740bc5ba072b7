-- The tables of format 2, from those of format 1.

-- Each destination's next message, by channel, so that one that hangs holds up no other.
CREATE TABLE sends (
    channel  TEXT NOT NULL,
    severity INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    incident INTEGER NOT NULL,
    PRIMARY KEY (channel, severity, at, incident)
) STRICT, WITHOUT ROWID;
CREATE INDEX sends_incident ON sends (incident);
-- These get their channels when they fall due and their record is saved.
INSERT INTO sends SELECT '', severity, send_at, id FROM incidents WHERE send_at IS NOT NULL;
DROP INDEX incidents_send;
ALTER TABLE incidents DROP COLUMN send_at;

ALTER TABLE incidents ADD COLUMN blind_since INTEGER;
UPDATE incidents SET blind_since = 0 WHERE firing AND instr(record, '"outcome":"cannot_measure"');
CREATE INDEX incidents_blind ON incidents (blind_since) WHERE blind_since IS NOT NULL;

-- Incidents that cannot be read or written.
CREATE TABLE set_aside (
    incident INTEGER PRIMARY KEY,
    title    TEXT NOT NULL,
    reason   TEXT NOT NULL,
    at       INTEGER NOT NULL,
    -- The destinations that have been told, as a JSON list.
    told     TEXT NOT NULL DEFAULT '[]',
    -- Its firing alerts have yet to be given another incident.
    stranded INTEGER NOT NULL DEFAULT 1
) STRICT;
