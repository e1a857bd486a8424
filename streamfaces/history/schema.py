"""The history's tables. docs/formats.md describes them; a change needs a higher version and a migration."""

APPLICATION_ID = int.from_bytes(b"SFhi")
VERSION = 1

SCHEMA = """
CREATE TABLE notes (name TEXT PRIMARY KEY, value ANY) STRICT;

CREATE TABLE people (id TEXT PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL) STRICT;

CREATE TABLE portraits (person TEXT PRIMARY KEY, samples TEXT NOT NULL, embedding BLOB NOT NULL) STRICT;

CREATE TABLE forgotten (id TEXT PRIMARY KEY) STRICT;

CREATE TABLE files (path TEXT PRIMARY KEY, status TEXT NOT NULL, digest TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT,
    digest TEXT UNIQUE,
    position REAL,
    outdated INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX sources_by_name ON sources (name);

CREATE TABLE groups (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person TEXT,
    named_by TEXT CHECK (named_by IN ('engine', 'likeness', 'user')),
    dismissed INTEGER NOT NULL DEFAULT 0,
    size INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX groups_by_person ON groups (person, named_by) WHERE person IS NOT NULL;
CREATE INDEX groups_by_size ON groups (dismissed, size);

CREATE VIEW named_groups AS SELECT groups.*, name, name_key FROM groups LEFT JOIN people ON people.id = person;

CREATE TABLE apart (
    one INTEGER NOT NULL REFERENCES groups ON DELETE CASCADE,
    other INTEGER NOT NULL REFERENCES groups ON DELETE CASCADE,
    PRIMARY KEY (one, other)
) STRICT, WITHOUT ROWID;
CREATE INDEX apart_by_other ON apart (other);

CREATE TABLE visits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL REFERENCES sources,
    part TEXT NOT NULL,
    group_id INTEGER NOT NULL REFERENCES groups,
    began REAL NOT NULL,
    ended REAL NOT NULL,
    expires REAL NOT NULL,
    time REAL NOT NULL,
    score REAL,
    x INTEGER NOT NULL,
    y INTEGER NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL
) STRICT;
CREATE INDEX visits_by_time ON visits (began, ended);
CREATE INDEX visits_by_length ON visits (ended - began);
CREATE INDEX visits_by_group ON visits (group_id, began, ended);
CREATE INDEX visits_by_source ON visits (source, part, ended);
CREATE INDEX visits_by_expiry ON visits (expires);

CREATE TABLE crops (
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    place INTEGER NOT NULL,
    jpeg BLOB NOT NULL,
    PRIMARY KEY (visit, place)
) STRICT;

CREATE TABLE embeddings (visit INTEGER PRIMARY KEY REFERENCES visits ON DELETE CASCADE, embedding BLOB NOT NULL) STRICT;

CREATE TABLE sketches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    visit INTEGER NOT NULL UNIQUE REFERENCES visits ON DELETE CASCADE,
    bits BLOB NOT NULL
) STRICT;

CREATE TRIGGER visit_added AFTER INSERT ON visits BEGIN
    UPDATE groups SET size = size + 1 WHERE id = new.group_id;
END;

CREATE TRIGGER visit_moved AFTER UPDATE OF group_id ON visits BEGIN
    UPDATE groups SET size = size + 1 WHERE id = new.group_id;
    UPDATE groups SET size = size - 1 WHERE id = old.group_id;
    DELETE FROM groups WHERE id = old.group_id AND size = 0;
END;

CREATE TRIGGER visit_removed AFTER DELETE ON visits BEGIN
    UPDATE groups SET size = size - 1 WHERE id = old.group_id;
    DELETE FROM groups WHERE id = old.group_id AND size = 0;
    -- A file's path may hold the name of whoever it shows.
    UPDATE sources SET name = NULL
    WHERE id = old.source AND digest IS NOT NULL AND NOT EXISTS (SELECT 1 FROM visits WHERE source = old.source);
END;
"""
