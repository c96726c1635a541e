"""Removing calls and speakers for good, and keeping just enough to stop a later run from bringing them back."""

import hashlib
import json
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from earmark.archive.records import Call, Recording, Repair
from earmark.archive.store import AMONG, Store, to_blobs, to_spans
from earmark.audio.source import IN_MEMORY
from earmark.core.errors import InputError
from earmark.core.results import Analysis, Side

MAX_SHARED = 0.5  # a side of a reread call is dropped if this share of it overlaps a forgotten one


def calls_to_erase(store: Store, calls: list[str], day: str | None) -> list[int]:
    """The numbers of these calls, of all calls before `day`, and of the exact copies of either."""
    if unknown := [call for call in calls if not store.call_numbers([call])]:
        raise InputError(f"there is no call '{unknown[0]}': the ids are in calls.csv")
    midnight = datetime.fromisoformat(day).timestamp() if day else None
    return store.column(
        f"""WITH chosen AS (
            SELECT number, digest FROM calls LEFT JOIN log USING (call) WHERE call {AMONG}
            OR iif(ifnull(day, '') != '', day < ?,
                modified > 0 AND modified / 1e9 < ? AND CAST(path AS TEXT) NOT GLOB ?))
        SELECT number FROM chosen
        UNION SELECT number FROM calls WHERE digest IN (SELECT digest FROM chosen WHERE digest != '')""",
        *(json.dumps(calls), day, midnight, IN_MEMORY + "*"),
    )


def erase_calls(store: Store, recordings: Sequence[Recording]) -> None:
    """Delete whole calls, and keep only their digests. Call it within a transaction."""
    for recording in recordings:
        store.database.execute("INSERT INTO forgotten VALUES (?, ?, NULL)", (recording.digest, _place(recording)))
        for table in ("calls", "log"):
            store.database.execute(f"DELETE FROM {table} WHERE call = ?", [recording.call])
    _tidy(store)


def erase_sides(store: Store, calls: Sequence[Call], ids: Collection[int]) -> None:
    """Delete some sides, and their calls' rows in the log, which may name the person. Call it within a transaction."""
    for call in calls:
        gone = [side for side, member in zip(call.analysis.sides, call.members, strict=True) if member.side_id in ids]
        store.database.execute("INSERT INTO forgotten VALUES (?, '', ?)", (call.recording.digest, to_blobs(gone)[0]))
        store.database.execute("DELETE FROM log WHERE call = ?", [call.id])
        kept = [side for side in call.analysis.sides if not any(side is other for other in gone)]
        store.replace_call(_without_labels(call.recording), _with_only(call.analysis, kept), Repair.TRIED)
    _tidy(store)


def compact(store: Store) -> None:
    """Rewrite the database, so that no free page keeps what was erased."""
    store.database.execute("PRAGMA temp_store = FILE")  # the copy that VACUUM makes may not fit in memory
    store.database.execute("VACUUM")


def is_forgotten(store: Store, recording: Recording) -> bool:
    """Whether this call was erased.

    It is recognised by its digest or, before it is read, by its path, size and date.
    """
    query = "SELECT 1 FROM forgotten WHERE spans IS NULL AND (place = ?1 OR digest = ?2 AND ?2 != '')"
    return bool(store.value(query, _place(recording), recording.digest))


def has_forgotten(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM forgotten"))


def without_forgotten(store: Store, recording: Recording, analysis: Analysis) -> tuple[Recording, Analysis]:
    blobs = store.column("SELECT spans FROM forgotten WHERE digest = ? AND spans IS NOT NULL", recording.digest)
    if not (blobs and analysis.sides):
        return recording, analysis
    gone = Side(to_spans(b"".join(blobs)), None)
    kept = [side for side in analysis.sides if side.shared_frames(gone) < MAX_SHARED * side.frames]
    return _without_labels(recording), _with_only(analysis, kept)


def _with_only(analysis: Analysis, sides: Sequence[Side]) -> Analysis:
    reason = analysis.reason if sides else "its speakers were forgotten"
    return replace(
        analysis, sides=tuple(sides), segments=(), reason=reason, confidence=analysis.confidence if sides else None
    )


def _without_labels(recording: Recording) -> Recording:
    """The recording, with numbers in place of the speakers' names in any turns that the user gave."""
    if not recording.given:
        return recording
    given = json.loads(recording.given)
    labels = sorted({label for *_, label in given["turns"]})
    turns = [[start, end, label and f"{labels.index(label):04d}"] for start, end, label in given["turns"]]
    return replace(recording, given=json.dumps(given | {"turns": turns}))


def _tidy(store: Store) -> None:
    store.database.execute("DELETE FROM members WHERE id NOT IN (SELECT id FROM sides)")
    store.database.execute("DELETE FROM corrections WHERE correction NOT IN (SELECT correction FROM members)")


def _place(recording: Recording) -> str:
    return hashlib.sha256(os.fsencode(f"{recording.size} {recording.modified} {recording.source.path}")).hexdigest()
