"""The archive's plain files, written afresh from the database after each run."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from earmark.archive.records import Call, Settings
from earmark.archive.report import render_report
from earmark.archive.speakers import Speaker
from earmark.files import replacing
from earmark.rttm import to_rttm

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_exports(folder: Path, settings: Settings, calls: Sequence[Call], speakers: Sequence[Speaker]) -> None:
    texts = {
        "turns.rttm": "".join(to_rttm(call.id, call.turns()) for call in calls),
        "calls.csv": _to_csv(
            ("call", "path", "status", "confidence", "speakers", "reason", "seconds", "layout"), map(_call_row, calls)
        ),
        "sides.csv": _to_csv(
            ("call", "side", "speaker", "seconds", "turns", "linked"),
            (
                (call.id, n + 1, call.speakers[n], f"{side.seconds:.2f}", len(side.spans), int(call.is_linked(n)))
                for call in calls
                for n, side in enumerate(call.analysis.sides)
            ),
        ),
        "speakers.csv": _to_csv(
            ("speaker", "calls", "seconds", "partners", "first_call"),
            ((s.label, len(s.calls), f"{s.seconds:.2f}", len(s.talked_to), s.calls[0]) for s in speakers),
        ),
        "report.html": render_report(folder.resolve().name, settings, calls, speakers),
    }
    for name, text in texts.items():
        with replacing(folder / name) as partial:
            partial.touch(0o600)
            partial.write_text(text, "utf-8", "replace", newline="")


def _call_row(call: Call) -> tuple[object, ...]:
    analysis = call.analysis
    confidence = "" if analysis.confidence is None else f"{analysis.confidence:.4f}"
    voices, seconds = len(set(call.speakers)), f"{analysis.seconds:.2f}"
    return call.id, call.recording.path, call.status, confidence, voices, call.reason, seconds, analysis.layout


def _to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    # A spreadsheet would run a cell that starts like a formula.
    writer.writerows([f"'{cell}" if str(cell).startswith(FORMULA_STARTS) else cell for cell in row] for row in rows)
    return text.getvalue()
