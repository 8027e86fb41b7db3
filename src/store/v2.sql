-- The commits that are known to pass all their tests. The default branch is compared with the newest.
CREATE TABLE verified_commits (
    id TEXT PRIMARY KEY,
    verified_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
