"""What an export has written so far. It is kept in a work file, so that memory does not grow with the corpus."""

import sqlite3
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

from earmark.core.words import ascii_word
from earmark.formats.manifests import Segment, Wav

LONGEST_WORD = 60  # characters: a file's name has 255 bytes
TABLES = """
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY;
    CREATE TABLE words (kind, name, word COLLATE NOCASE, PRIMARY KEY (kind, name), UNIQUE (kind, word));
    CREATE TABLE wavs (part, id, path, samples, rate, PRIMARY KEY (part, id)) WITHOUT ROWID;
    CREATE TABLE segments (
        part, id, speaker_id, wav, start, end, speaker, call, confidence, text, clip, PRIMARY KEY (part, id)
    ) WITHOUT ROWID;
    CREATE TABLE voices (speaker PRIMARY KEY, part, seconds) WITHOUT ROWID;
    CREATE TABLE longest (part, person, speaker, call, clip);
"""


class Ledger:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path)
        self._database.executescript(TABLES)

    def close(self) -> None:
        self._database.close()

    def word(self, kind: str, name: str) -> str:
        """An id of ASCII word characters, unique even on a file system that ignores case."""
        for (word,) in self._database.execute("SELECT word FROM words WHERE kind = ? AND name = ?", (kind, name)):
            return str(word)
        stem, query = ascii_word(name)[-LONGEST_WORD:], "INSERT OR IGNORE INTO words VALUES (?, ?, ?)"
        words = chain([stem], (f"{stem}_{number}" for number in count(2)))
        return next(word for word in words if self._database.execute(query, (kind, name, word)).rowcount)

    def names(self, kind: str) -> Iterator[tuple[str, str]]:
        """Each with its id."""
        return self._database.execute("SELECT name, word FROM words WHERE kind = ? ORDER BY name", [kind])

    def add_wav(self, part: str, wav: Wav) -> None:
        self._database.execute("INSERT OR IGNORE INTO wavs VALUES (?, ?, ?, ?, ?)", (part, *wav))

    def add_segment(self, part: str, segment: Segment) -> None:
        query = f"INSERT OR IGNORE INTO segments VALUES ({', '.join('?' * 11)})"
        self._database.execute(query, (part, segment.id, *segment))

    def add_speech(self, part: str, speaker: str, seconds: float) -> None:
        query = "INSERT INTO voices VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET seconds = seconds + ?3"
        self._database.execute(query, (speaker, part, seconds))

    def add_trial_clip(self, part: str, person: int, speaker: str, call: str, clip: str) -> None:
        """Speakers who may be one person share `person`, and duplicates share `call`."""
        self._database.execute("INSERT INTO longest VALUES (?, ?, ?, ?, ?)", (part, person, speaker, call, clip))

    def wavs(self, part: str) -> Iterator[Wav]:
        return (
            Wav(*row[1:]) for row in self._database.execute("SELECT * FROM wavs WHERE part = ? ORDER BY id", [part])
        )

    def segments(self, part: str) -> Iterator[Segment]:
        rows = self._database.execute("SELECT * FROM segments WHERE part = ? ORDER BY id", [part])
        return (Segment(*row[2:]) for row in rows)

    def voices(self) -> Iterator[tuple[str, str, float]]:
        """Each speaker with their part, and their seconds of speech."""
        return self._database.execute("SELECT * FROM voices")

    def trial_clips(self, part: str, most: int) -> list[tuple[int, str, str, str]]:
        query = "SELECT person, speaker, call, clip FROM longest WHERE part = ? LIMIT ?"
        return self._database.execute(query, (part, most)).fetchall()
