-- One row for each run, or for each shard of a merged one.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    started_at INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    head TEXT,
    shard INTEGER NOT NULL,
    total INTEGER NOT NULL,
    selected INTEGER NOT NULL,
    fallbacks INTEGER NOT NULL,
    saved_ms INTEGER NOT NULL,
    shadow INTEGER NOT NULL
) STRICT;

-- One row for each planned test of a run.
CREATE TABLE outcomes (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    adapter TEXT NOT NULL,
    test TEXT NOT NULL,
    outcome TEXT NOT NULL,
    duration_ms INTEGER NOT NULL,
    PRIMARY KEY (run, adapter, test)
) STRICT, WITHOUT ROWID;

-- Single cases worth remembering: kind is 'flaky' or 'miss'.
CREATE TABLE incidents (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    kind TEXT NOT NULL,
    adapter TEXT NOT NULL,
    test TEXT NOT NULL,
    PRIMARY KEY (run, kind, adapter, test)
) STRICT, WITHOUT ROWID;

CREATE TABLE fingerprints (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    adapter TEXT NOT NULL,
    file TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (run, adapter, file)
) STRICT, WITHOUT ROWID;

-- What selection reads. These outlive the runs that they came from.
CREATE TABLE tests (
    adapter TEXT NOT NULL,
    test TEXT NOT NULL,
    failing INTEGER NOT NULL,
    duration_ms INTEGER,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (adapter, test)
) STRICT, WITHOUT ROWID;

-- Origin is 'runtime' or 'miss'.
CREATE TABLE edges (
    path TEXT NOT NULL,
    adapter TEXT NOT NULL,
    test TEXT NOT NULL,
    origin TEXT NOT NULL,
    PRIMARY KEY (path, adapter, test)
) STRICT, WITHOUT ROWID;

-- When 'full_run' and 'history_lost' last happened.
CREATE TABLE milestones (
    name TEXT PRIMARY KEY,
    time INTEGER NOT NULL
) STRICT;

-- What `run --record` saw, in the adapter's own words. These outlive their runs, until later ones replace them.
CREATE TABLE recordings (
    id TEXT PRIMARY KEY,
    recorded_at INTEGER NOT NULL,
    partial INTEGER NOT NULL,
    data TEXT NOT NULL
) STRICT;

CREATE TABLE recorded_tests (
    adapter TEXT NOT NULL,
    test TEXT NOT NULL,
    recording TEXT NOT NULL REFERENCES recordings ON DELETE CASCADE,
    PRIMARY KEY (adapter, test, recording)
) STRICT, WITHOUT ROWID;
CREATE INDEX tests_of_recording ON recorded_tests (recording);

CREATE TABLE recorded_files (
    path TEXT NOT NULL,
    recording TEXT NOT NULL REFERENCES recordings ON DELETE CASCADE,
    PRIMARY KEY (path, recording)
) STRICT, WITHOUT ROWID;
CREATE INDEX files_of_recording ON recorded_files (recording);
