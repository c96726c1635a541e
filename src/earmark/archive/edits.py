"""Corrections to a call's turns. Each keeps the call as it was before, so that it can be undone without the audio."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from earmark.archive.records import Call, Repair
from earmark.archive.store import Store
from earmark.core.options import MAX_VOICES
from earmark.core.results import Analysis, Layout, Side
from earmark.core.timeline import Seconds

CUT, NEW = 0, -1


@dataclass(frozen=True)
class Move:
    """The speech between two times goes to another side."""

    start: Seconds
    end: Seconds
    source: int | None  # a side's id, or None for whoever speaks then
    target: int  # a side's id, CUT or NEW


@dataclass(frozen=True)
class Edit:
    moves: Sequence[Move]
    voices: int | None  # if the rest is to be split again
    spare: int  # the first of the side ids that are kept for its new voices
    description: str = ""


def reserve_side_ids(store: Store) -> int:
    """Within a transaction. An edit that is applied again gives its new voices the same ids."""
    query = "UPDATE sqlite_sequence SET seq = seq + ?1 WHERE name = 'sides' RETURNING seq - ?1 + 1"
    return int(store.value(query, 2 * MAX_VOICES) or 1)


def save_edit(store: Store, number: int, call: Call, edit: Edit) -> None:
    """Within a transaction, before the call is changed."""
    request = vars(edit) | {"moves": list(map(astuple, edit.moves))}
    analysis, recording = call.analysis, call.recording
    before = {
        "recording": [recording.method, recording.given],
        "analysis": [
            analysis.seconds,
            analysis.layout,
            analysis.confidence,
            analysis.reason,
            analysis.measures,
            analysis.music,
        ],
        "sides": list(map(_to_json, analysis.sides)),
        "segments": list(map(_to_json, analysis.segments)),
        "links": store.database.execute(
            "SELECT cluster, archive_term, id FROM sides WHERE number = ? ORDER BY side", [call.number]
        ).fetchall(),
        "linkings": store.value("SELECT linkings FROM archive"),
    }
    row = number, call.id, json.dumps(request), json.dumps(before)
    store.database.execute("INSERT OR REPLACE INTO edits VALUES (?, ?, ?, ?)", row)


def edits_of(store: Store, call: str) -> dict[int, Edit]:
    """By the number of the correction, oldest first."""
    rows = store.database.execute("SELECT correction, request FROM edits WHERE call = ? ORDER BY 1", [call])
    requests = {number: json.loads(request) for number, request in rows}
    return {n: Edit(**own | {"moves": [Move(*move) for move in own["moves"]]}) for n, own in requests.items()}


def restore_call(store: Store, number: int) -> str:
    """Within a transaction: put the call back as it was before this edit, and return its id."""
    call_id, text = store.database.execute("SELECT call, before FROM edits WHERE correction = ?", [number]).fetchone()
    call, before = store.call(call_id), json.loads(text)
    (method, given), (seconds, layout, confidence, reason, measures, music) = before["recording"], before["analysis"]
    sides, segments = (tuple(map(_from_json, before[key])) for key in ("sides", "segments"))
    analysis = Analysis(seconds, layout and Layout(layout), sides, confidence, reason, measures, segments, music=music)
    with store.changing(voices=True) as database:
        recording = replace(call.recording, method=method, given=given)
        store.replace_call(recording, analysis, Repair.TRIED, [row[-1] for row in before["links"]])
        # A linking since then has seen the corrected voiceprints, and is done again.
        fresh = before["linkings"] != store.value("SELECT linkings FROM archive")
        query = f"UPDATE sides SET fresh = {int(fresh)}, cluster = ?, archive_term = ? WHERE id = ?"
        database.executemany(query, before["links"])
    return str(call_id)


def drop_edits(store: Store, call: str) -> None:
    store.database.execute(
        "DELETE FROM corrections WHERE correction IN (SELECT correction FROM edits WHERE call = ?)", [call]
    )


def _to_json(side: Side) -> list[Any]:
    arrays = (None if own is None else own.tolist() for own in (side.spans, side.voiceprint, side.confidences))
    return [*arrays, side.track, side.fingerprint.hex()]


def _from_json(stored: list[Any]) -> Side:
    spans, *floats, track, fingerprint = stored
    voiceprint, confidences = (None if own is None else np.array(own, np.float32) for own in floats)
    return Side(np.array(spans), voiceprint, track, confidences, bytes.fromhex(fingerprint))
