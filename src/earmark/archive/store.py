"""The archive's SQLite database. Each method that writes is one transaction."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple
from pathlib import Path

import filelock
import numpy as np

from earmark.archive.records import Call, Recording, Settings, speaker_label
from earmark.errors import ArchiveError
from earmark.linking.identity import inherit_speakers
from earmark.models import serialise
from earmark.options import DiarizerName, Linkage
from earmark.results import Analysis, Layout, Side, Status
from earmark.voice.scorer import Scorer

DATABASE = "archive.sqlite"
EXPORTS = ("turns.rttm", "calls.csv", "sides.csv", "speakers.csv", "report.html")
APPLICATION_ID = int.from_bytes(b"EARM")

# Migration n takes a database from version n to n + 1. Released ones never change.
MIGRATIONS = (
    """
    CREATE TABLE archive (
        id INTEGER PRIMARY KEY CHECK (id = 1), settings TEXT NOT NULL, scorer BLOB NOT NULL,
        next_speaker INTEGER NOT NULL DEFAULT 1
    );
    CREATE TABLE calls (
        call TEXT PRIMARY KEY, path BLOB NOT NULL, size INTEGER NOT NULL, modified INTEGER NOT NULL,
        digest TEXT NOT NULL, method TEXT NOT NULL, given TEXT NOT NULL,
        seconds REAL NOT NULL, layout TEXT, confidence REAL, reason TEXT NOT NULL, measures TEXT NOT NULL,
        readable INTEGER NOT NULL
    );
    CREATE TABLE sides (
        call TEXT NOT NULL REFERENCES calls ON DELETE CASCADE, side INTEGER NOT NULL,
        spans BLOB NOT NULL, voiceprint BLOB, speaker INTEGER,
        PRIMARY KEY (call, side)
    );
    """,
)

SideKey = tuple[str, int]


@contextmanager
def open_for_reading(folder: Path) -> Iterator["Store"]:
    if not (folder / DATABASE).is_file():
        raise ArchiveError(f"{folder} is not an archive: make one with 'earmark run CALLS -o {folder}'")
    with _connect(folder) as store:
        store.database.execute("BEGIN")  # one snapshot, even while a run writes
        yield store


@contextmanager
def open_for_writing(folder: Path) -> Iterator["Store"]:
    """Open or create an archive, as its only writer."""
    refuse_foreign_folder(folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        with filelock.FileLock(folder / ".lock", blocking=False):
            os.close(os.open(folder / DATABASE, os.O_CREAT | os.O_APPEND, 0o600))  # voiceprints are biometric data
            with _connect(folder) as store:
                yield store
    except filelock.Timeout:
        raise ArchiveError(f"another run is writing to {folder}: wait for it to end") from None


def refuse_foreign_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ArchiveError(f"{folder} is a file, and an archive is a folder")
    if not (folder / DATABASE).exists() and (taken := [name for name in EXPORTS if (folder / name).exists()]):
        raise ArchiveError(
            f"{folder} is not an archive, and its {taken[0]} would be overwritten: choose another folder"
        )


@contextmanager
def _connect(folder: Path) -> Iterator["Store"]:
    try:
        with closing(sqlite3.connect(folder / DATABASE, timeout=60)) as database:
            _migrate(database, folder)
            database.execute("PRAGMA foreign_keys = ON")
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


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def settings(self) -> Settings | None:
        for (text,) in self.database.execute("SELECT settings FROM archive"):
            stored = json.loads(text)
            return Settings(
                **stored | {"diarizer": DiarizerName(stored["diarizer"]), "linkage": Linkage(stored["linkage"])}
            )
        return None

    def scorer(self) -> Scorer:
        (data,) = self.database.execute("SELECT scorer FROM archive").fetchone()
        return serialise.from_bytes(Scorer, data, "the archive's scorer")

    def configure(self, settings: Settings, scorer: Scorer, *, outdate: bool) -> None:
        """`outdate` marks every call to be read again, which survives an interrupted run."""
        with self.database:
            if outdate:
                self.database.execute("UPDATE calls SET method = method || ' outdated' WHERE readable")
            self.database.execute(
                """INSERT INTO archive (id, settings, scorer) VALUES (1, ?, ?)
                ON CONFLICT DO UPDATE SET settings = excluded.settings, scorer = excluded.scorer""",
                (json.dumps(asdict(settings)), serialise.to_bytes(scorer)),
            )

    def recordings(self) -> dict[str, Recording]:
        rows = self.database.execute("SELECT call, path, size, modified, digest, method, given FROM calls")
        return {call: Recording(call, Path(os.fsdecode(path)), *rest) for call, path, *rest in rows}

    def move(self, recordings: list[Recording]) -> None:
        """Note the new place or date of files whose content is unchanged."""
        with self.database:
            self.database.executemany(
                "UPDATE calls SET path = ?, modified = ? WHERE call = ?",
                [(os.fsencode(moved.path), moved.modified, moved.call) for moved in recordings],
            )

    def save_call(self, recording: Recording, analysis: Analysis) -> None:
        """Add or replace a call. If its audio is the same as before, each side inherits a speaker."""
        earlier = self.database.execute(
            "SELECT spans, speaker FROM sides JOIN calls USING (call) WHERE call = ? AND digest = ?",
            (recording.call, recording.digest),
        ).fetchall()
        speakers = inherit_speakers([side.spans for side in analysis.sides], [(_spans(b), s) for b, s in earlier])
        with self.database:
            self.database.execute("DELETE FROM calls WHERE call = ?", (recording.call,))
            self.database.execute(
                "INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(recording.call, os.fsencode(recording.path), *astuple(recording)[2:]),
                    *(analysis.seconds, analysis.layout, analysis.confidence, analysis.reason),
                    *(json.dumps(analysis.measures), analysis.readable),
                ),
            )
            for number, (side, speaker) in enumerate(zip(analysis.sides, speakers, strict=True)):
                voiceprint = None if side.voiceprint is None else side.voiceprint.astype("<f4").tobytes()
                self.database.execute(
                    "INSERT INTO sides VALUES (?, ?, ?, ?, ?)",
                    (recording.call, number, side.spans.astype("<i4").tobytes(), voiceprint, speaker),
                )

    def speaker_ids(self) -> tuple[dict[SideKey, int | None], int]:
        """Each side's speaker, and the first id that was never used."""
        rows = self.database.execute("SELECT call, side, speaker FROM sides ORDER BY call, side")
        (first_free,) = self.database.execute("SELECT next_speaker FROM archive").fetchone()
        return {(call, side): speaker for call, side, speaker in rows}, first_free

    def assign_speakers(self, speakers: Mapping[SideKey, int]) -> None:
        with self.database:
            self.database.executemany(
                "UPDATE sides SET speaker = ? WHERE call = ? AND side = ?",
                [(speaker, *key) for key, speaker in speakers.items()],
            )
            self.database.execute(
                "UPDATE archive SET next_speaker = max(next_speaker, ?)", (max(speakers.values(), default=0) + 1,)
            )

    def calls(self) -> list[Call]:
        """Every call, in order of id."""
        settings, recordings = self.settings(), self.recordings()
        if settings is None:
            return []
        sides, labels = defaultdict(list), defaultdict(list)
        for call, number, spans, voiceprint, speaker in self.database.execute(
            "SELECT * FROM sides ORDER BY call, side"
        ):
            sides[call].append(Side(_spans(spans), np.frombuffer(voiceprint, "<f4") if voiceprint else None))
            labels[call].append(speaker_label(speaker) if speaker else f"{call}-{number + 1}")
        calls = []
        for call, seconds, layout, confidence, reason, measures, readable in self.database.execute(
            "SELECT call, seconds, layout, confidence, reason, measures, readable FROM calls ORDER BY call"
        ):
            analysis = Analysis(
                seconds,
                layout and Layout(layout),
                tuple(sides[call]),
                confidence,
                reason,
                json.loads(measures),
                readable,
            )
            status = analysis.status(settings.doubtful_below)
            comparable = recordings[call].method.startswith(settings.model_digest)
            dropped = settings.drop_doubtful and status is Status.DOUBTFUL
            calls.append(Call(recordings[call], analysis, status, tuple(labels[call]), comparable, dropped))
        return calls


def _spans(blob: bytes) -> np.ndarray:
    return np.frombuffer(blob, "<i4").reshape(-1, 2)
