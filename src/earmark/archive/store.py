"""Reading and writing the archive's tables. Each method that writes is one transaction."""

import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Literal

import numpy as np

from earmark.archive.records import Call, Recording, Sample, Settings, speaker_label
from earmark.arrays import Floats, Ints
from earmark.errors import ArchiveError
from earmark.linking.identity import matching_sides
from earmark.models import serialise
from earmark.options import DiarizerName, Linkage
from earmark.results import Analysis, Layout, Side, Status
from earmark.voice.scorer import Scorer

NEW_REVISION = "lower(hex(randomblob(8)))"

SideKey = tuple[str, int]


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

    def made_with(self) -> Settings:
        if settings := self.settings():
            return settings
        raise ArchiveError("the archive is empty: its first run did not get under way, so run it again")

    def revision(self) -> str:
        """Changes with any call, link or the scorer."""
        return str(self.database.execute("SELECT revision FROM archive").fetchone()[0])

    def scorer(self) -> Scorer:
        (data,) = self.database.execute("SELECT scorer FROM archive").fetchone()
        return serialise.from_bytes(Scorer, data, "the archive's scorer")

    def configure(self, settings: Settings, scorer: Scorer, *, outdate: bool) -> None:
        """`outdate` marks every call to be read again, which survives an interrupted run."""
        with self.database:
            if outdate:
                self.database.execute("UPDATE calls SET method = method || ' outdated' WHERE readable")
            self.database.execute(
                f"""INSERT INTO archive (id, settings, scorer, revision) VALUES (1, ?, ?, {NEW_REVISION})
                ON CONFLICT DO UPDATE SET settings = excluded.settings, scorer = excluded.scorer,
                    revision = excluded.revision
                WHERE (settings, scorer) != (excluded.settings, excluded.scorer)""",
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
        """Add or replace a call. If its audio is the same as before, each side inherits a speaker and a pinned name."""
        earlier = self.database.execute(
            "SELECT spans, speaker, pin FROM sides JOIN calls USING (call) WHERE call = ? AND digest = ?",
            (recording.call, recording.digest),
        ).fetchall()
        matches = matching_sides([side.spans for side in analysis.sides], [_spans(row[0]) for row in earlier])
        with self.database:
            self.database.execute("DELETE FROM calls WHERE call = ?", (recording.call,))
            self.database.execute(
                "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(recording.call, os.fsencode(recording.path), *astuple(recording)[2:]),
                    *(analysis.seconds, analysis.layout, analysis.confidence, analysis.reason),
                    *(json.dumps(analysis.measures), analysis.readable),
                ),
            )
            for number, (side, match) in enumerate(zip(analysis.sides, matches, strict=True)):
                speaker, pin = (None, None) if match is None else earlier[match][1:]
                sure = None if side.confidences is None else side.confidences.astype("<f4").tobytes()
                self.database.execute(
                    "INSERT INTO sides VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (recording.call, number, side.track, speaker, pin, pin, *_to_blobs([side]), sure, side.fingerprint),
                )
            if analysis.stretches:
                stretches = _to_blobs(analysis.stretches)
                self.database.execute("INSERT INTO stretches VALUES (?, ?, ?)", (recording.call, *stretches))
            self.database.execute(f"UPDATE archive SET revision = {NEW_REVISION}")

    def speaker_ids(self) -> tuple[dict[SideKey, int | None], int]:
        """Each side's speaker, and the first id that was never used."""
        rows = self.database.execute("SELECT call, side, speaker FROM sides ORDER BY call, side")
        (first_free,) = self.database.execute("SELECT next_speaker FROM archive").fetchone()
        return {(call, side): speaker for call, side, speaker in rows}, first_free

    def assign_speakers(self, speakers: Mapping[SideKey, int]) -> None:
        with self.database:
            changed = self.database.executemany(
                "UPDATE sides SET speaker = ? WHERE call = ? AND side = ? AND speaker IS NOT ?",
                [(speaker, *key, speaker) for key, speaker in speakers.items()],
            )
            if changed.rowcount > 0:
                self.database.execute(f"UPDATE archive SET revision = {NEW_REVISION}")
            self.database.execute(
                "UPDATE archive SET next_speaker = max(next_speaker, ?)", (max(speakers.values(), default=0) + 1,)
            )

    def count_unsearchable(self) -> int:
        """The calls that were unreadable, or that an earlier model read."""
        query = "SELECT count(*) FROM calls WHERE method NOT LIKE ? || '%'"
        return int(self.database.execute(query, (self.made_with().model_digest,)).fetchone()[0])

    def calls(self, numbers: Collection[int] | None = None) -> list[Call]:
        """Every call, or those with these numbers, in order of id."""
        if not (settings := self.settings()):
            return []

        def select(columns: str, join: str = "", order: str = "") -> sqlite3.Cursor:
            where = "" if numbers is None else "WHERE number IN (SELECT value FROM json_each(?))"
            return self.database.execute(
                f"SELECT {columns} FROM calls {join} {where} ORDER BY call {order}",
                () if numbers is None else (json.dumps(list(numbers)),),
            )

        sides, ids, labels = defaultdict(list), defaultdict(list), defaultdict(list)
        for call, side, track, speaker, name, spans, voiceprint, sure, fingerprint in select(
            "call, side, track, speaker, name, spans, voiceprint, confidences, fingerprint",
            "JOIN sides USING (call)",
            ", side",
        ):
            sides[call].append(Side(_spans(spans), _vector(voiceprint), track, _vector(sure), fingerprint))
            ids[call].append(speaker_label(speaker) if speaker else f"{call}-{side + 1}")
            labels[call].append(name or ids[call][-1])
        stretches = {
            call: tuple(map(Side, _spans(spans)[:, None], np.frombuffer(vectors, "<f4").reshape(len(spans) // 8, -1)))
            for call, spans, vectors in select("call, spans, voiceprints", "JOIN stretches USING (call)")
        }
        calls = []
        for number, call, path, *file, seconds, layout, confidence, reason, measures, readable in select("calls.*"):
            recording = Recording(call, Path(os.fsdecode(path)), *file)
            parts = tuple(sides[call]), confidence, reason, json.loads(measures), stretches.get(call, ())
            analysis = Analysis(seconds, layout and Layout(layout), *parts, readable)
            status = analysis.status(settings.doubtful_below)
            comparable = recording.method.startswith(settings.model_digest)
            dropped = settings.drop_doubtful and status is Status.DOUBTFUL
            calls.append(
                Call(number, recording, analysis, status, tuple(ids[call]), tuple(labels[call]), comparable, dropped)
            )
        return calls

    def call_numbers(self, calls: Collection[str]) -> list[int]:
        query = "SELECT number FROM calls WHERE call IN (SELECT value FROM json_each(?))"
        return [number for (number,) in self.database.execute(query, (json.dumps(list(calls)),))]

    def sides_where(self, column: Literal["pin", "speaker"], value: str | int, most: int) -> list[tuple[SideKey, Side]]:
        """Those with the most turns first. A voiceprint of an earlier model is left out."""
        rows = self.database.execute(
            f"""SELECT call, side, track, spans, iif(method LIKE ? || '%', voiceprint, NULL) FROM sides
            JOIN calls USING (call) WHERE {column} = ? ORDER BY length(spans) DESC, digest, side LIMIT ?""",
            (self.made_with().model_digest, value, most),
        )
        return [((call, n), Side(_spans(spans), _vector(vector), track)) for call, n, track, spans, vector in rows]

    def names(self) -> list[str]:
        return [name for (name,) in self.database.execute("SELECT name FROM names ORDER BY name")]

    def pins(self) -> dict[SideKey, str]:
        """The names that the user put on sides."""
        rows = self.database.execute("SELECT call, side, pin FROM sides WHERE pin IS NOT NULL")
        return {(call, side): pin for call, side, pin in rows}

    def samples(self, name: str) -> list[Sample]:
        rows = self.database.execute(
            "SELECT audio, iif(model_digest = ?, voiceprint, NULL) FROM samples WHERE name = ? ORDER BY digest",
            (self.made_with().model_digest, name),
        )
        return [Sample(np.frombuffer(audio, "<i2"), _vector(voiceprint)) for audio, voiceprint in rows]

    def enrol(self, name: str, samples: Sequence[Sample], speaker: int | None = None) -> None:
        """Add to a name, or begin it. A sample that it already has gets the new voiceprint."""
        model = self.made_with().model_digest
        with self.database:
            self.database.execute("INSERT OR IGNORE INTO names VALUES (?)", (name,))
            self.database.execute("UPDATE sides SET pin = ? WHERE speaker = ?", (name, speaker))
            for sample in samples:
                audio, voiceprint = sample.audio.astype("<i2").tobytes(), np.array(sample.voiceprint, "<f4").tobytes()
                self.database.execute(
                    "INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?)",
                    (name, hashlib.sha256(audio).hexdigest(), model, voiceprint, audio),
                )

    def remove_name(self, name: str) -> None:
        with self.database:
            self.database.execute("DELETE FROM names WHERE name = ?", (name,))

    def assign_names(self, names: Mapping[SideKey, str]) -> None:
        with self.database:
            self.database.execute("UPDATE sides SET name = NULL WHERE name IS NOT NULL")
            self.database.executemany(
                "UPDATE sides SET name = ? WHERE call = ? AND side = ?", [(name, *key) for key, name in names.items()]
            )


def _to_blobs(parts: Sequence[Side]) -> tuple[bytes, bytes | None]:
    vectors = [part.voiceprint.astype("<f4").tobytes() for part in parts if part.voiceprint is not None]
    return b"".join(part.spans.astype("<i4").tobytes() for part in parts), b"".join(vectors) or None


def _spans(blob: bytes) -> Ints:
    return np.frombuffer(blob, "<i4").reshape(-1, 2)


def _vector(blob: bytes | None) -> Floats | None:
    return np.frombuffer(blob, "<f4") if blob else None
