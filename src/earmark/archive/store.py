"""The archive's settings and calls. Each method that writes is one transaction."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from earmark.archive.records import NO_LINK, Call, Member, Recording, Repair, Role, speaker_label
from earmark.archive.sounds import digests_holding, digests_without_sound, load_sound, save_sound
from earmark.audio.envelope import Sound
from earmark.audio.source import IN_MEMORY, Source
from earmark.core.arrays import Floats, Ints
from earmark.core.errors import ArchiveError, InputError
from earmark.core.options import DiarizerName, Linkage, Status
from earmark.core.results import Analysis, Layout, Side, matching_sides
from earmark.core.settings import Settings
from earmark.core.talk import talk_figures
from earmark.formats import model_file
from earmark.formats.dates import UNKNOWN_DAY
from earmark.voice.scorer import Scorer

CALLS_AT_ONCE = 2000
NEW_REVISION = "lower(hex(randomblob(8)))"
AMONG = "IN (SELECT value FROM json_each(?))"
# By a side, when its call is read again.
INHERITED = "id, cluster, archive_term, speaker, name, pin, role, recorded, link_probability"
RECORDING = "call, path, partner, raw, size, modified, digest, method, given"


class Store:
    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self.database, self.folder, self._writing = database, folder, False
        self.hides_calls = False  # whether it is a reader that a run's pending calls are hidden from

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        with closing(self.database.execute(query, parameters)) as rows:
            return next((row[0] for row in rows), None)

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.database.execute(query, parameters)]

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """One that is opened within another is part of it."""
        outer, self._writing = self._writing, True
        try:
            with nullcontext() if outer else self.database:
                yield self.database
        finally:
            self._writing = outer

    @contextmanager
    def changing(self, *, voices: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction after which the exports are out of date and, with `voices`, the index too."""
        with self.transaction():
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

    def state(self) -> str:
        """It changes whenever anything that is published does."""
        return str(self.value("SELECT revision || changed || local_corrections || published FROM archive"))

    def new_speaker_id(self) -> int:
        """Within a transaction."""
        return int(self.value("UPDATE archive SET next_speaker = next_speaker + 1 RETURNING next_speaker - 1"))

    def size(self) -> int:
        return int(self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))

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
            database.execute("UPDATE archive SET saved_table = '' WHERE ?", [altered])
            database.execute("UPDATE names SET embedding = NULL WHERE ?", [altered])
            database.execute("UPDATE archive SET published = '{}' WHERE ?", [altered])
            database.execute("UPDATE archive SET relink = 1 WHERE ?", [altered or relink])
            if outdate:
                database.execute("UPDATE calls SET method = method || ' outdated' WHERE readable")

    def recordings(self, column: Literal["call", "digest", "method", "size"], value: str | int) -> list[Recording]:
        rows = self.database.execute(f"SELECT {RECORDING} FROM calls WHERE {column} = ?", [value])
        return [_recording(*row) for row in rows]

    def recordings_at(self, paths: Iterable[str]) -> dict[str, Recording]:
        """For each of `paths` that is a call's file, or one of its pair, the call's recording."""
        self.database.execute("CREATE TEMP TABLE IF NOT EXISTS places (place BLOB)")
        with nullcontext() if self.database.in_transaction else self.database:
            self.database.executemany("INSERT INTO places VALUES (?)", ([os.fsencode(path)] for path in paths))
            rows = self.database.execute(
                f"""SELECT place, {RECORDING} FROM places CROSS JOIN calls ON path = place UNION ALL
                SELECT place, {RECORDING} FROM places CROSS JOIN calls ON partner = place AND length(partner)"""
            ).fetchall()
            self.database.execute("DELETE FROM places")
        return {os.fsdecode(place): _recording(*row) for place, *row in rows}

    def lengths(self, calls: Sequence[str]) -> list[float]:
        """The seconds of each of these calls that could be read."""
        return [
            own for call in calls for own in self.column("SELECT seconds FROM calls WHERE call = ? AND readable", call)
        ]

    def searchable_texts(self) -> list[str]:
        """For each call in order of id: its id, its file's name, its speakers and the values in its row of the log."""
        rows = self.database.execute(
            """SELECT path, call, (SELECT group_concat(value, char(10)) FROM json_each(fields)),
                (SELECT group_concat(printf('S%04d', speaker) || char(10) || ifnull(text, ''), char(10))
                FROM sides LEFT JOIN names USING (name) WHERE sides.number = calls.number)
            FROM calls LEFT JOIN log USING (call) ORDER BY call"""
        )
        return ["\n".join(filter(None, [os.fsdecode(path).rpartition("/")[2], *rest])) for path, *rest in rows]

    def regrouped_calls(self) -> Ints:
        """The numbers of the calls that are new since the archive was last settled, or whose people or log are."""
        return np.array(self.column("SELECT number FROM touched WHERE regrouped"), int)

    def sound(self, digest: str) -> Sound | None:
        return load_sound(self.database, digest)

    def digests_holding(self, sound: Sound | None) -> list[str]:
        return digests_holding(self.database, sound)

    def digests_without_sound(self, digests: Iterable[str]) -> set[str]:
        return digests_without_sound(self.database, digests)

    def call_paths(self) -> dict[str, str]:
        return {call: os.fsdecode(path) for call, path in self.database.execute("SELECT call, path FROM calls")}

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

    def calls_with_clusters(self, clusters: Iterable[int]) -> set[int]:
        return set(self.column(f"SELECT number FROM sides WHERE cluster {AMONG}", json.dumps(sorted(clusters))))

    def calls_with_sides(self, sides: Iterable[int]) -> list[int]:
        """The numbers of the calls that hold any of the sides with these ids."""
        return self.column(f"SELECT DISTINCT number FROM sides WHERE id {AMONG}", json.dumps(sorted(sides)))

    def call_ids(self, numbers: Iterable[int]) -> list[str]:
        return self.column(f"SELECT call FROM calls WHERE number {AMONG}", json.dumps(list(numbers)))

    def sides_of_calls(self, numbers: Iterable[int]) -> set[int]:
        return set(self.column(f"SELECT id FROM sides WHERE number {AMONG}", json.dumps(list(numbers))))

    def locate_side(self, side: int) -> tuple[Call, int] | None:
        """The call that holds the side with this id, and the side's place in it."""
        row = self.database.execute("SELECT number, side FROM sides WHERE id = ?", [side]).fetchone()
        return (self.calls([row[0]])[0], row[1]) if row else None

    def move(self, recordings: Sequence[Recording]) -> None:
        """Note the files that these calls are now in. Their sound is unchanged."""
        with self.changing() if recordings else nullcontext():
            for own in recordings:
                self._note_file(own, [own.call, *own.absorbs])
                self.database.execute(
                    "UPDATE calls SET path = ?, partner = ?, size = ?, modified = ?, digest = ? WHERE call = ?",
                    (*_paths(own), own.size, own.modified, own.digest, own.call),
                )
                self._absorb(own)

    def save_call(self, recording: Recording, analysis: Analysis, repair: Repair = Repair.UNTRIED) -> None:
        with self.changing(voices=True):
            self.replace_call(recording, analysis, repair)

    def replace_call(
        self, recording: Recording, analysis: Analysis, repair: Repair, side_ids: Sequence[int] | None = None
    ) -> None:
        """Store a call, within a transaction.

        Each side takes over the id, speaker and name of the earlier side that it overlaps, or that `side_ids` names.
        """
        calls = [recording.call, *recording.absorbs]
        among = json.dumps(calls)
        earlier = self.database.execute(
            f"SELECT spans, {INHERITED} FROM calls JOIN sides USING (number) JOIN prints USING (id) WHERE call {AMONG}",
            [among],
        ).fetchall()
        matches = matching_sides(analysis.sides, [Side(to_spans(row[0]), None) for row in earlier])
        if side_ids is not None:
            places = {row[1]: place for place, row in enumerate(earlier)}
            matches = [places.get(side_id) for side_id in side_ids]
        first_modified, was_pending, original = self.database.execute(
            f"SELECT min(first_modified), max(pending), max(duplicate_of) FROM calls WHERE call {AMONG}", [among]
        ).fetchone()
        self._note_file(recording, calls)
        self._absorb(recording)
        self.database.execute("DELETE FROM calls WHERE call = ?", [recording.call])
        number = self.database.execute(
            "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(recording.call, *_paths(recording), recording.source.raw),
                *(recording.size, recording.modified, recording.digest, recording.method, recording.given),
                *(analysis.seconds, analysis.layout, analysis.confidence, analysis.reason, analysis.readable, repair),
                *(original or "", analysis.traceback, was_pending != 0 or None in matches),
                first_modified or recording.modified * (not recording.source.path.startswith(IN_MEMORY)),
            ),
        ).lastrowid
        self.database.execute(
            "INSERT INTO analyses VALUES (?, ?, ?, ?, ?, NULL)",
            (number, json.dumps(analysis.measures), *to_blobs(analysis.segments), analysis.music),
        )
        for place, (side, match) in enumerate(zip(analysis.sides, matches, strict=True)):
            inherited = (
                (side_ids and side_ids[place], 0, 0, 0, 0, 0, 0, 0, NO_LINK) if match is None else earlier[match][1:]
            )
            # A side that was read again is normalised again.
            inherited = inherited if side_ids else (*inherited[:2], 0, *inherited[3:])
            side_id = self.database.execute(
                f"INSERT INTO sides ({INHERITED}, number, side, frames, printed) VALUES ({', '.join('?' * 13)})",
                (*inherited, number, place, side.frames, side.voiceprint is not None),
            ).lastrowid
            sure = None if side.confidences is None else side.confidences.astype("<f4").tobytes()
            self.database.execute(
                "INSERT INTO prints VALUES (?, ?, ?, ?, ?, ?)",
                (side_id, side.track, *to_blobs([side]), sure, side.fingerprint),
            )

    def add_talk_figures(self) -> None:
        """Within a transaction, to the calls that lack them."""
        for call in self.each_call(self.column("SELECT number FROM analyses WHERE talk IS NULL")):
            figures = json.dumps(talk_figures(call.analysis))
            self.database.execute("UPDATE analyses SET talk = ? WHERE number = ?", (figures, call.number))

    def _note_file(self, recording: Recording, calls: Sequence[str]) -> None:
        """The file's sound is stored, and the people who were forgotten from `calls` stay forgotten in it."""
        save_sound(self.database, recording.digest, recording.sound)
        self.database.execute(
            """INSERT INTO forgotten SELECT ?1, '', spans, '' FROM calls JOIN forgotten USING (digest)
            WHERE call IN (SELECT value FROM json_each(?2)) AND spans IS NOT NULL AND ?1 != ''
            EXCEPT SELECT * FROM forgotten WHERE digest = ?1""",
            (recording.digest, json.dumps(calls)),
        )
        for digest in self.column(f"SELECT digest FROM calls WHERE call {AMONG}", json.dumps(calls)):
            users = """SELECT 1 FROM calls WHERE digest = ?1 AND call NOT IN (SELECT value FROM json_each(?2))
                UNION ALL SELECT 1 FROM forgotten WHERE digest = ?1"""
            if digest != recording.digest and not self.value(users, digest, json.dumps(calls)):
                self.database.execute("DELETE FROM envelopes WHERE digest = ?", [digest])

    def _absorb(self, recording: Recording) -> None:
        for call in recording.absorbs:
            self.database.execute("UPDATE log_rows SET call = ? WHERE call = ?", (recording.call, call))
            self.database.execute("UPDATE OR IGNORE log SET call = ? WHERE call = ?", (recording.call, call))
            self.database.execute("UPDATE OR IGNORE transcripts SET call = ? WHERE call = ?", (recording.call, call))
            self.database.execute("DELETE FROM said WHERE rowid IN (SELECT id FROM transcripts WHERE call = ?)", [call])
            self.database.execute("UPDATE alerts SET call = ? WHERE call = ?", (recording.call, call))
            for table in ("calls", "log", "transcripts"):
                self.database.execute(f"DELETE FROM {table} WHERE call = ?", [call])
            self.database.execute(f"UPDATE archive SET revision = {NEW_REVISION}")

    def call_numbers(self, calls: Iterable[str]) -> list[int]:
        return self.column(f"SELECT number FROM calls WHERE call {AMONG} ORDER BY call", json.dumps(list(calls)))

    def call(self, call_id: str) -> Call:
        for call in self.calls(self.call_numbers([call_id])):
            return call
        raise InputError(f"there is no call '{call_id}'", hint="the ids are in calls.csv")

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
        forgotten = defaultdict[int, bytes](bytes)
        for number, spans in self.database.execute(
            f"SELECT number, spans FROM calls JOIN forgotten USING (digest) WHERE number {AMONG} AND spans IS NOT NULL",
            among,
        ):
            forgotten[number] += spans
        rows = self.database.execute(
            f"""SELECT number, seconds, layout, confidence, reason, readable, traceback, duplicate_of, measures,
                segments, voiceprints, music, talk, fields, nullif(day, '{UNKNOWN_DAY}'), account, {RECORDING}
            FROM calls JOIN analyses USING (number) LEFT JOIN log USING (call) WHERE number {AMONG}""",
            among,
        )
        for number, seconds, layout, confidence, reason, readable, traceback, *rest in rows:
            original, measures, spans, vectors, music, talk, log, day, account, *file = rest
            recording, own = _recording(*file), tuple(to_side(*row[:5]) for row in sides[number])
            parts = own, confidence, reason, json.loads(measures), _segments(spans, vectors), bool(readable), traceback
            gone = Side(to_spans(forgotten[number]), None) if number in forgotten else None
            analysis = Analysis(seconds, layout and Layout(layout), *parts, gone, music)
            status = analysis.status(settings.doubtful_below)
            members = tuple(_member(f"{recording.call}-{n}", *row[5:]) for n, row in enumerate(sides[number], 1))
            comparable = recording.method.startswith(settings.method_prefix)
            dropped = settings.drop_doubtful and status is Status.DOUBTFUL
            fields = json.loads(log) if log else {}
            calls.append(
                Call(
                    number,
                    recording,
                    analysis,
                    status,
                    members,
                    comparable,
                    dropped,
                    original,
                    fields,
                    day or "",
                    account or "",
                    json.loads(talk or "{}"),
                )
            )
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
    return tuple(map(Side, to_spans(spans)[:, None], prints, strict=True))


def _paths(recording: Recording) -> tuple[bytes, bytes]:
    return os.fsencode(recording.source.path), os.fsencode(recording.source.partner)


def _recording(call: str, path: bytes, partner: bytes, raw: str, *rest: Any) -> Recording:
    return Recording(call, Source(os.fsdecode(path), os.fsdecode(partner), raw), *rest)


def _member(
    unlinked: str, side_id: int, speaker: int, name: str | None, role: int, recorded: int, sure: float | None
) -> Member:
    speaker_id = speaker_label(speaker) if speaker else unlinked
    return Member(side_id, speaker_id, name or speaker_id, Role(role), bool(recorded), sure)
