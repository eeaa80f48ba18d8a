"""The store's format, as numbered steps. A released step is never edited: add the next one."""

APPLICATION_ID = int.from_bytes(b"gtwr")


def _append_only(*tables: str) -> list[str]:
    return [
        f"CREATE TRIGGER {table}_no_{action.lower()} BEFORE {action} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{table} are never rewritten'); END"
        for table in tables
        for action in ("UPDATE", "DELETE")
    ]


_RUNS = [
    # `key` hashes all that decides a run's verdicts; an unfinished run with that key resumes.
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, key TEXT NOT NULL,
        verifier TEXT NOT NULL, fingerprint TEXT NOT NULL, cases TEXT NOT NULL,
        seed INTEGER NOT NULL, started TEXT NOT NULL, settings TEXT NOT NULL)""",
    "CREATE INDEX runs_by_key ON runs (key)",
    """CREATE TABLE results (
        run INTEGER PRIMARY KEY REFERENCES runs, finished TEXT NOT NULL, result TEXT NOT NULL)""",
    """CREATE TABLE cases (
        run INTEGER NOT NULL REFERENCES runs, position INTEGER NOT NULL, data TEXT NOT NULL,
        PRIMARY KEY (run, position))""",
    # `output` is JSON text, or NULL for the case's own output. `repeat` counts identical calls.
    """CREATE TABLE verdicts (
        run INTEGER NOT NULL REFERENCES runs, position INTEGER NOT NULL, output TEXT,
        mode TEXT NOT NULL, repeat INTEGER NOT NULL, status TEXT NOT NULL, reward REAL,
        detail TEXT)""",
    "CREATE INDEX verdicts_by_case ON verdicts (run, position)",
    *_append_only("runs", "results", "cases", "verdicts"),
]

# From here on a verdict's `detail` may hold an explanation, tokens and a route.
_REPLIES = [
    # `text` is JSON text. A verdict may take several replies, and each is kept as it is paid for.
    """CREATE TABLE replies (
        run INTEGER NOT NULL REFERENCES runs, call TEXT NOT NULL, request TEXT NOT NULL,
        text TEXT NOT NULL, ending TEXT NOT NULL, tokens_read INTEGER NOT NULL,
        tokens_written INTEGER NOT NULL, cost REAL NOT NULL)""",
    "CREATE INDEX replies_by_call ON replies (run, call)",
    *_append_only("replies"),
]

MIGRATIONS = [_RUNS, _REPLIES]
FORMAT_VERSION = len(MIGRATIONS)
