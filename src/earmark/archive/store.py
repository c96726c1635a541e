"""The archive's settings and calls. Each method that writes is one transaction."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from earmark.archive.records import NO_LINK, Call, Member, Recording, Repair, Role, speaker_label
from earmark.audio.source import Source
from earmark.core.arrays import Floats, Ints
from earmark.core.errors import ArchiveError
from earmark.core.options import DiarizerName, Linkage, Status
from earmark.core.results import Analysis, Layout, Side, matching_sides
from earmark.core.settings import Settings
from earmark.formats import model_file
from earmark.voice.scorer import Scorer

CALLS_AT_ONCE = 2000
NEW_REVISION = "lower(hex(randomblob(8)))"
AMONG = "IN (SELECT value FROM json_each(?))"
RECORDING = "call, path, partner, raw, size, modified, digest, method, given"


class Store:
    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self.database, self.folder = database, folder

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        return next((row[0] for row in self.database.execute(query, parameters)), None)

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.database.execute(query, parameters)]

    @contextmanager
    def changing(self, *, voices: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction after which the exports are out of date and, with `voices`, the index too."""
        with self.database:
            yield self.database
            self.database.execute(
                f"UPDATE archive SET changed = 1, revision = iif(?, {NEW_REVISION}, revision)", [voices]
            )

    def settings(self) -> Settings | None:
        if not (text := self.value("SELECT settings FROM archive")):
            return None
        stored = json.loads(text)
        return Settings(
            **stored | {"diarizer": DiarizerName(stored["diarizer"]), "linkage": Linkage(stored["linkage"])}
        )

    def made_with(self) -> Settings:
        if settings := self.settings():
            return settings
        raise ArchiveError("the archive is empty: its first run did not get under way, so run it again")

    def revision(self) -> str:
        """A random id that changes whenever a call, a link or the scorer does. The index file is named after it."""
        return str(self.value("SELECT revision FROM archive"))

    def scorer(self) -> Scorer:
        return model_file.from_bytes(Scorer, self.value("SELECT scorer FROM archive"), "the archive's scorer")

    def log_columns(self) -> list[str]:
        columns: list[str] = json.loads(self.value("SELECT log_columns FROM archive"))
        return columns

    def configure(self, settings: Settings, scorer: Scorer, *, outdate: bool = False, relink: bool = False) -> None:
        """Store the settings.

        `outdate` marks every call to be read again; like `relink`, it survives an interruption.
        """
        before, data, text = (
            self.settings(),
            model_file.to_bytes(scorer, compressed=False),
            json.dumps(asdict(settings)),
        )
        rescored = not before or data != self.value("SELECT scorer FROM archive")
        rescored = rescored or (before is not None and before.model_digest != settings.model_digest)
        altered = rescored or before != replace(settings, raw=before.raw if before else "")
        if not (altered or outdate or relink or before != settings):
            return
        with self.changing(voices=rescored) as database:
            database.execute("INSERT OR IGNORE INTO archive (id, settings, scorer, revision) VALUES (1, '', '', '')")
            database.execute("UPDATE archive SET settings = ?, scorer = ?", (text, data))
            database.execute("UPDATE archive SET indexed = '' WHERE ?", [rescored])
            database.execute("UPDATE archive SET published = '{}' WHERE ?", [altered])
            database.execute("UPDATE archive SET relink = 1 WHERE ?", [altered or relink])
            if outdate:
                database.execute("UPDATE calls SET method = method || ' outdated' WHERE readable")

    def recordings(self, column: Literal["call", "path", "method"], value: str) -> list[Recording]:
        key = os.fsencode(value) if column == "path" else value
        return [
            _recording(*row)
            for row in self.database.execute(f"SELECT {RECORDING} FROM calls WHERE {column} = ?", [key])
        ]

    def methods(self) -> list[str]:
        """The distinct methods of the calls.

        Each takes one index lookup, where SELECT DISTINCT would scan every call.
        """
        methods = [""]
        while (method := self.value("SELECT min(method) FROM calls WHERE method > ?", methods[-1])) is not None:
            methods.append(method)
        return methods

    def count_unsearchable(self) -> int:
        """The calls that were unreadable, or that an earlier model read."""
        others = [method for method in self.methods() if not method.startswith(self.made_with().method_prefix)]
        return int(self.value(f"SELECT count(*) FROM calls WHERE method {AMONG}", json.dumps(others)))

    def calls_with_sides(self, sides: Iterable[int]) -> list[int]:
        """The numbers of the calls that hold any of the sides with these ids."""
        return self.column(f"SELECT DISTINCT number FROM sides WHERE id {AMONG}", json.dumps(sorted(sides)))

    def locate_side(self, side: int) -> tuple[Call, int] | None:
        """The call that holds the side with this id, and the side's place in it."""
        row = self.database.execute("SELECT number, side FROM sides WHERE id = ?", [side]).fetchone()
        return (self.calls([row[0]])[0], row[1]) if row else None

    def move(self, recordings: Sequence[Recording]) -> None:
        """Note the new place or date of files whose content is unchanged."""
        if recordings:
            with self.changing() as database:
                database.executemany(
                    "UPDATE calls SET path = ?, partner = ?, modified = ? WHERE call = ?",
                    [(*map(os.fsencode, (r.source.path, r.source.partner)), r.modified, r.call) for r in recordings],
                )

    def save_call(self, recording: Recording, analysis: Analysis, repair: Repair = Repair.UNTRIED) -> None:
        with self.changing(voices=True):
            self.replace_call(recording, analysis, repair)

    def replace_call(self, recording: Recording, analysis: Analysis, repair: Repair) -> None:
        """Store a call, within a transaction. If its audio is unchanged, each side keeps its id and its speaker."""
        earlier = self.database.execute(
            """SELECT id, speaker, spans FROM calls JOIN sides USING (number) JOIN prints USING (id)
            WHERE call = ? AND digest = ?""",
            (recording.call, recording.digest),
        ).fetchall()
        matches = matching_sides(analysis.sides, [Side(to_spans(row[2]), None) for row in earlier])
        source = recording.source
        self.database.execute("DELETE FROM calls WHERE call = ?", (recording.call,))
        number = self.database.execute(
            "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '', ?)",
            (
                *(recording.call, os.fsencode(source.path), os.fsencode(source.partner), source.raw),
                *(recording.size, recording.modified, recording.digest, recording.method, recording.given),
                *(analysis.seconds, analysis.layout, analysis.confidence, analysis.reason, analysis.readable, repair),
                analysis.traceback,
            ),
        ).lastrowid
        self.database.execute(
            "INSERT INTO analyses VALUES (?, ?, ?, ?)",
            (number, json.dumps(analysis.measures), *to_blobs(analysis.segments)),
        )
        for place, (side, match) in enumerate(zip(analysis.sides, matches, strict=True)):
            inherited = (None, 0) if match is None else earlier[match][:2]
            side_id = self.database.execute(
                "INSERT INTO sides (id, speaker, number, side, frames, printed) VALUES (?, ?, ?, ?, ?, ?)",
                (*inherited, number, place, side.frames, side.voiceprint is not None),
            ).lastrowid
            sure = None if side.confidences is None else side.confidences.astype("<f4").tobytes()
            self.database.execute(
                "INSERT INTO prints VALUES (?, ?, ?, ?, ?, ?)",
                (side_id, side.track, *to_blobs([side]), sure, side.fingerprint),
            )

    def call_ids(self) -> list[str]:
        return self.column("SELECT call FROM calls")

    def call_numbers(self, calls: Iterable[str]) -> list[int]:
        return self.column(f"SELECT number FROM calls WHERE call {AMONG} ORDER BY call", json.dumps(list(calls)))

    def each_call(self, numbers: Sequence[int] | Ints | None = None) -> Iterator[Call]:
        """As `calls`, a few at a time. `numbers` are in order of id."""
        numbers = self.column("SELECT number FROM calls ORDER BY call") if numbers is None else numbers
        for start in range(0, len(numbers), CALLS_AT_ONCE):
            yield from self.calls(numbers[start : start + CALLS_AT_ONCE])

    def calls(self, numbers: Sequence[int] | Ints | None = None) -> list[Call]:
        """Every call, or those with these numbers, in order of id."""
        if numbers is None:
            return list(self.each_call())
        settings, among, calls = self.made_with(), [json.dumps(np.asarray(numbers).tolist())], []
        sides = defaultdict(list)
        for number, *row in self.database.execute(
            f"""SELECT number, spans, voiceprint, track, confidences, fingerprint, id, speaker, text, role, recorded,
                nullif(link_probability, {NO_LINK})
            FROM sides JOIN prints USING (id) LEFT JOIN names USING (name)
            WHERE number {AMONG} ORDER BY number, side""",
            among,
        ):
            sides[number].append(row)
        rows = self.database.execute(
            f"""SELECT number, seconds, layout, confidence, reason, readable, traceback, duplicate_of, measures,
                segments, voiceprints, fields, {RECORDING}
            FROM calls JOIN analyses USING (number) LEFT JOIN log USING (call) WHERE number {AMONG}""",
            among,
        )
        for number, seconds, layout, confidence, reason, readable, traceback, *rest in rows:
            original, measures, spans, vectors, log, *file = rest
            recording, own = _recording(*file), tuple(to_side(*row[:5]) for row in sides[number])
            parts = own, confidence, reason, json.loads(measures), _segments(spans, vectors), bool(readable), traceback
            analysis = Analysis(seconds, layout and Layout(layout), *parts)
            status = analysis.status(settings.doubtful_below)
            members = tuple(_member(f"{recording.call}-{n}", *row[5:]) for n, row in enumerate(sides[number], 1))
            comparable = recording.method.startswith(settings.method_prefix)
            dropped = settings.drop_doubtful and status is Status.DOUBTFUL
            fields = json.loads(log) if log else {}
            calls.append(Call(number, recording, analysis, status, members, comparable, dropped, original, fields))
        return sorted(calls, key=lambda call: call.id)


def to_blobs(parts: Sequence[Side]) -> tuple[bytes, bytes]:
    vectors = [part.voiceprint.astype("<f4").tobytes() for part in parts if part.voiceprint is not None]
    return b"".join(part.spans.astype("<i4").tobytes() for part in parts), b"".join(vectors)


def to_spans(blob: bytes) -> Ints:
    return np.frombuffer(blob, "<i4").reshape(-1, 2)


def to_vector(blob: bytes | None) -> Floats | None:
    return np.frombuffer(blob, "<f4") if blob else None


def to_side(spans: bytes, voiceprint: bytes | None, track: int, sure: bytes | None = None, mark: bytes = b"") -> Side:
    return Side(to_spans(spans), to_vector(voiceprint), track, to_vector(sure), mark)


def _segments(spans: bytes, vectors: bytes) -> tuple[Side, ...]:
    prints = np.frombuffer(vectors, "<f4").reshape(len(spans) // 8, -1) if spans else ()
    return tuple(map(Side, to_spans(spans)[:, None], prints))


def _recording(call: str, path: bytes, partner: bytes, raw: str, *rest: Any) -> Recording:
    return Recording(call, Source(os.fsdecode(path), os.fsdecode(partner), raw), *rest)


def _member(
    unlinked: str, side_id: int, speaker: int, name: str | None, role: int, recorded: int, sure: float | None
) -> Member:
    speaker_id = speaker_label(speaker) if speaker else unlinked
    return Member(side_id, speaker_id, name or speaker_id, Role(role), bool(recorded), sure)
