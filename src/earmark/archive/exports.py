"""The archive's plain files, written afresh from the database after each run."""

from collections.abc import Sequence
from pathlib import Path

from earmark.archive.index import write_index
from earmark.archive.records import Call, Settings
from earmark.archive.repeats import mark_repeats
from earmark.archive.report import render_report
from earmark.archive.speakers import Speaker, list_speakers
from earmark.archive.store import Store
from earmark.archive.voices import name_speakers
from earmark.files import replacing
from earmark.rttm import to_rttm
from earmark.tables import to_csv


def publish(folder: Path, store: Store) -> tuple[list[Call], list[Speaker]]:
    """Put the names on the speakers, and write the search index and every export."""
    calls = store.calls()
    if store.names() or any(call.ids != call.speakers for call in calls):
        name_speakers(store, calls)
        calls = store.calls()
    calls = mark_repeats(calls)
    speakers = list_speakers(calls)
    write_index(folder, store, calls)
    _write_exports(folder, store.made_with(), calls, speakers)
    return calls, speakers


def _write_exports(folder: Path, settings: Settings, calls: Sequence[Call], speakers: Sequence[Speaker]) -> None:
    call_columns = "call", "path", "status", "confidence", "speakers", "reason", "seconds", "layout", "duplicate_of"
    texts = {
        "turns.rttm": "".join(to_rttm(call.id, call.turns()) for call in calls),
        "calls.csv": to_csv(call_columns, map(_call_row, calls)),
        "sides.csv": to_csv(
            ("call", "side", "speaker", "seconds", "turns", "linked", "id", "recording"),
            (_side_row(call, side) for call in calls for side in range(len(call.ids))),
        ),
        "speakers.csv": to_csv(
            ("speaker", "calls", "seconds", "partners", "first_call", "recording"),
            (
                (s.label, len(s.calls), f"{s.seconds:.2f}", len(s.talked_to), s.calls[0], int(s.recorded))
                for s in speakers
            ),
        ),
        "report.html": render_report(folder.resolve().name, settings, calls, speakers),
    }
    for name, text in texts.items():
        with replacing(folder / name, private=True) as partial:
            partial.write_text(text, "utf-8", "replace", newline="")


def _call_row(call: Call) -> tuple[object, ...]:
    analysis = call.analysis
    confidence = "" if analysis.confidence is None else f"{analysis.confidence:.4f}"
    voices, seconds = len(set(call.speakers)), f"{analysis.seconds:.2f}"
    path = str(call.recording.path)
    return call.id, path, call.status, confidence, voices, call.reason, seconds, analysis.layout, call.duplicate_of


def _side_row(call: Call, number: int) -> tuple[object, ...]:
    side, linked, recorded = call.analysis.sides[number], int(call.is_linked(number)), int(number in call.recorded)
    return (
        call.id,
        number + 1,
        call.speakers[number],
        f"{side.seconds:.2f}",
        len(side.spans),
        linked,
        call.ids[number],
        recorded,
    )
