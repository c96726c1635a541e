"""Opening the archive's SQLite file safely."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from earmark.archive import schema
from earmark.archive.scrub import is_unscrubbed, scrub
from earmark.archive.store import Store
from earmark.core.errors import ArchiveBusyError, ArchiveError
from earmark.core.files import remove_partials

DATABASE = "archive.sqlite"
EXPORTS = ("turns.rttm", "calls.csv", "sides.csv", "speakers.csv", "report.html")
LOCK, LOCK_PATIENCE = ".earmark.lock", 0.5  # seconds. `is_being_written` holds the lock for an instant
APPLICATION_ID = int.from_bytes(b"EARM")
SAFE_MODE = """
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; -- a voice that is removed leaves no bytes behind
    PRAGMA temp_store = MEMORY; -- nor any outside the archive's folder
    PRAGMA cache_size = -200000;
"""
# A temporary view takes the place of the table of its name.
WITHOUT_PENDING = (
    "CREATE TEMP VIEW calls AS SELECT * FROM main.calls WHERE NOT pending",
    "CREATE TEMP VIEW sides AS SELECT * FROM main.sides "
    "WHERE number NOT IN (SELECT number FROM main.calls WHERE pending)",
)


@contextmanager
def open_for_reading(folder: Path) -> Iterator[Store]:
    require_archive(folder)
    with _connect(folder) as store:
        if _version(store) < len(schema.MIGRATIONS):
            with open_for_writing(folder):
                pass
        store.database.execute("BEGIN")  # one snapshot, even while a run writes
        if store.value("SELECT 1 FROM calls WHERE pending"):
            store.hides_calls = True
            for view in WITHOUT_PENDING:
                store.database.execute(view)
        yield store


@contextmanager
def open_for_writing(folder: Path) -> Iterator[Store]:
    """Open or create an archive, as its only writer."""
    import filelock  # slow to import, and a search has no need of it

    refuse_foreign_folder(folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if (folder / DATABASE).exists():
        with _connect(folder) as store:
            _version(store)  # checked before the lock file is made, so that a refused folder is left untouched
    elif not any(folder.iterdir()):
        folder.chmod(0o700)
    try:
        with filelock.FileLock(folder / LOCK, timeout=LOCK_PATIENCE, mode=0o600):
            if not (folder / DATABASE).exists():
                (folder / DATABASE).touch(0o600)  # owner only: voiceprints are biometric
            remove_partials(folder)
            with ExitStack() as files, _connect(folder) as store:
                _migrate(store)
                yield store
                if is_unscrubbed(store):
                    # The file is closed last, since closing it drops the locks that SQLite holds on it.
                    scrub(store, files.enter_context((folder / DATABASE).open("r+b", buffering=0)))
    except filelock.Timeout:
        raise ArchiveBusyError(f"another run is writing to {folder}: wait for it to end") from None


@contextmanager
def open_for_changing(folder: Path) -> Iterator[Store]:
    """As `open_for_writing`, of an archive that a run has made."""
    require_archive(folder)
    with open_for_writing(folder) as store:
        store.made_with()
        yield store


def is_being_written(folder: Path) -> bool:
    import filelock

    try:
        with filelock.FileLock(folder / LOCK, blocking=False, mode=0o600):
            return False
    except OSError as error:  # which it also is if the archive is read-only
        return isinstance(error, filelock.Timeout)


def require_archive(folder: Path) -> None:
    if not (folder / DATABASE).is_file():
        raise ArchiveError(f"{folder} is not an archive: make one with 'earmark run CALLS -o {folder}'")


def refuse_foreign_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ArchiveError(f"{folder} is a file, and an archive is a folder")
    if not (folder / DATABASE).exists() and (taken := [name for name in EXPORTS if os.path.lexists(folder / name)]):
        raise ArchiveError(
            f"{folder} is not an archive, and its {taken[0]} would be overwritten: choose another folder"
        )


@contextmanager
def _connect(folder: Path) -> Iterator[Store]:
    # A reader of a write-ahead log makes files beside it. Where it cannot, and there is no log, nobody is writing.
    frozen = not os.access(folder, os.W_OK) and not (folder / f"{DATABASE}-wal").exists()
    address = (folder / DATABASE).absolute().as_uri() + "?immutable=1" * frozen
    try:
        with closing(sqlite3.connect(address, timeout=600, uri=True)) as database:
            database.executescript(SAFE_MODE)
            yield Store(database, folder)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        cure = ": the disk may be full, so free some space and run again" * (
            code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
        )
        raise ArchiveError(f"cannot use {folder / DATABASE} ({error}){cure}") from error


def _version(store: Store) -> int:
    query = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_count"
    owner, version, pages = store.database.execute(query).fetchone()
    if pages and owner != APPLICATION_ID:
        raise ArchiveError(f"{store.folder / DATABASE} belongs to another program: choose another folder")
    if version > len(schema.MIGRATIONS):
        raise ArchiveError(f"{store.folder} was made by a newer earmark: upgrade earmark to open it")
    return int(version)


def _migrate(store: Store) -> None:
    version = _version(store)
    for number, script in enumerate(schema.MIGRATIONS[version:], version + 1):
        store.database.executescript(
            f"BEGIN; {script} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {number}; COMMIT"
        )
    store.database.execute("PRAGMA journal_mode = WAL")  # so that readers and the writer never wait for each other
