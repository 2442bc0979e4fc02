-- Format 1. docs/campaign-database.md describes each column.

CREATE TABLE setups (
    id INTEGER PRIMARY KEY,
    revision TEXT NOT NULL,
    architecture TEXT NOT NULL,
    toolchain TEXT NOT NULL,
    targets TEXT NOT NULL,
    command TEXT NOT NULL,
    prefix TEXT NOT NULL,
    UNIQUE (revision, architecture, toolchain, targets, command)
);

CREATE TABLE builds (
    id INTEGER PRIMARY KEY,
    setup INTEGER NOT NULL REFERENCES setups,
    role TEXT NOT NULL,
    origin TEXT NOT NULL,
    digest TEXT NOT NULL,
    outcome TEXT NOT NULL,
    message TEXT,
    label TEXT,
    step TEXT NOT NULL,
    status INTEGER,
    seconds REAL NOT NULL,
    image_bytes INTEGER,
    has_unmet INTEGER NOT NULL,
    finished TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (setup, role, origin, digest)
);

CREATE TABLE options (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);

CREATE TABLE configurations (
    build INTEGER PRIMARY KEY REFERENCES builds,
    levels TEXT NOT NULL,
    texts TEXT NOT NULL
);

CREATE TABLE logs (build INTEGER PRIMARY KEY REFERENCES builds, log TEXT NOT NULL);

CREATE TABLE causes (
    build INTEGER PRIMARY KEY REFERENCES builds,
    cause TEXT,
    completions INTEGER NOT NULL
);

CREATE TABLE suspects (
    message TEXT NOT NULL,
    option TEXT NOT NULL,
    distance INTEGER NOT NULL,
    PRIMARY KEY (message, option)
) WITHOUT ROWID;

CREATE VIEW settings AS
SELECT build, name AS option, substr(levels, position, 1) AS value
FROM configurations JOIN options WHERE value IN ('y', 'm', 'n');
