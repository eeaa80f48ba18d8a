"""Opens the SQLite file, and brings it to the current format."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gatewright.core import InputError, StoreError
from gatewright.store.migrations import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS

FILE_NAME = "store.sqlite"


def default_home() -> Path:
    return Path(os.environ.get("GATEWRIGHT_HOME") or ".gatewright").expanduser()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StoreError(
            f"Cannot use the store {path}: {error}. Check the disk's space and the folder's "
            "permissions, or set GATEWRIGHT_HOME to another folder."
        ) from None


def connect(path: Path) -> sqlite3.Connection:
    if not path.parent.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")
    # SQLite does not wait for a busy file while it switches to WAL, so openers take turns.
    with (path.parent / "open.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        connection = sqlite3.connect(path, timeout=60)
        try:
            _migrate(connection, path)
        except BaseException:
            connection.close()
            raise
    return connection


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    [version] = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, from a newer gatewright; this release reads up to "
            f"format {FORMAT_VERSION}. Upgrade gatewright, or set GATEWRIGHT_HOME to another "
            "folder. The file has not been changed."
        )
    [application] = connection.execute("PRAGMA application_id").fetchone()
    has_tables = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    if has_tables and application != APPLICATION_ID:
        raise InputError(f"{path} is another program's database. Set GATEWRIGHT_HOME elsewhere.")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    for number, statements in enumerate(MIGRATIONS[version:], start=version + 1):
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for statement in statements:
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {number}")
