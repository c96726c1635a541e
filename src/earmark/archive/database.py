"""The archive's SQLite file: its format, and opening it safely."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from earmark.archive.store import Store
from earmark.errors import ArchiveError

DATABASE = "archive.sqlite"
EXPORTS = ("turns.rttm", "calls.csv", "sides.csv", "speakers.csv", "report.html")
APPLICATION_ID = int.from_bytes(b"EARM")

# Migration n takes a database from version n to n + 1. Released ones never change.
MIGRATIONS = (
    """
    CREATE TABLE archive (
        id INTEGER PRIMARY KEY CHECK (id = 1), settings TEXT NOT NULL, scorer BLOB NOT NULL,
        next_speaker INTEGER NOT NULL DEFAULT 1, revision TEXT NOT NULL
    );
    CREATE TABLE calls (
        number INTEGER PRIMARY KEY, call TEXT NOT NULL UNIQUE,
        path BLOB NOT NULL, size INTEGER NOT NULL, modified INTEGER NOT NULL,
        digest TEXT NOT NULL, method TEXT NOT NULL, given TEXT NOT NULL,
        seconds REAL NOT NULL, layout TEXT, confidence REAL, reason TEXT NOT NULL, measures TEXT NOT NULL,
        readable INTEGER NOT NULL
    );
    CREATE INDEX calls_by_method ON calls (method);
    CREATE TABLE sides (
        call TEXT NOT NULL REFERENCES calls (call) ON DELETE CASCADE, side INTEGER NOT NULL,
        track INTEGER NOT NULL, speaker INTEGER, name TEXT, pin TEXT REFERENCES names ON DELETE SET NULL,
        spans BLOB NOT NULL, voiceprint BLOB, confidences BLOB, fingerprint BLOB NOT NULL,
        PRIMARY KEY (call, side)
    );
    CREATE INDEX sides_by_speaker ON sides (speaker);
    CREATE INDEX sides_by_pin ON sides (pin) WHERE pin IS NOT NULL;
    CREATE TABLE stretches (
        call TEXT PRIMARY KEY REFERENCES calls (call) ON DELETE CASCADE, spans BLOB NOT NULL, voiceprints BLOB NOT NULL
    );
    CREATE TABLE names (name TEXT PRIMARY KEY);
    CREATE TABLE samples (
        name TEXT NOT NULL REFERENCES names ON DELETE CASCADE, digest TEXT NOT NULL,
        model_digest TEXT NOT NULL, voiceprint BLOB NOT NULL, audio BLOB NOT NULL,
        PRIMARY KEY (name, digest)
    );
    """,
)


@contextmanager
def open_for_reading(folder: Path) -> Iterator[Store]:
    require_archive(folder)
    with _connect(folder) as store:
        store.database.execute("BEGIN")  # one snapshot, even while a run writes
        yield store


@contextmanager
def open_for_writing(folder: Path) -> Iterator[Store]:
    """Open or create an archive, as its only writer."""
    import filelock  # slow to import, and a search has no need of it

    refuse_foreign_folder(folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        with filelock.FileLock(folder / ".lock", blocking=False):
            os.close(os.open(folder / DATABASE, os.O_CREAT | os.O_APPEND, 0o600))  # voiceprints are biometric data
            with _connect(folder) as store:
                yield store
    except filelock.Timeout:
        raise ArchiveError(f"another run is writing to {folder}: wait for it to end") from None


def require_archive(folder: Path) -> None:
    if not (folder / DATABASE).is_file():
        raise ArchiveError(f"{folder} is not an archive: make one with 'earmark run CALLS -o {folder}'")


def refuse_foreign_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ArchiveError(f"{folder} is a file, and an archive is a folder")
    if not (folder / DATABASE).exists() and (taken := [name for name in EXPORTS if (folder / name).exists()]):
        raise ArchiveError(
            f"{folder} is not an archive, and its {taken[0]} would be overwritten: choose another folder"
        )


@contextmanager
def _connect(folder: Path) -> Iterator[Store]:
    try:
        with closing(sqlite3.connect(folder / DATABASE, timeout=60)) as database:
            _migrate(database, folder)
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA secure_delete = ON")  # a voice that is removed leaves no bytes behind
            yield Store(database)
    except sqlite3.Error as error:
        raise ArchiveError(f"cannot use {folder / DATABASE}: {error}") from error


def _migrate(database: sqlite3.Connection, folder: Path) -> None:
    owner, version, pages = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version", "page_count")
    )
    if pages and owner != APPLICATION_ID:
        raise ArchiveError(f"{folder / DATABASE} belongs to another program: choose another folder")
    if version > len(MIGRATIONS):
        raise ArchiveError(f"{folder} was made by a newer earmark: upgrade earmark to open it")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        database.executescript(
            f"BEGIN; {script} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {number}; COMMIT"
        )
