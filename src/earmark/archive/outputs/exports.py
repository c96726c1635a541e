"""The archive's plain files, kept in step with the database."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from earmark.archive import speakers
from earmark.archive.outputs.report import render_report
from earmark.archive.outputs.splice import splicing
from earmark.archive.records import Call
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.errors import FileHeldError
from earmark.core.files import replacing
from earmark.core.talk import TALK_COLUMNS
from earmark.core.words import one_word
from earmark.formats.rttm import rows_to_rttm
from earmark.formats.tables import columns_to_csv, first_cell, to_lines

CALL_COLUMNS = ("call", "path", "status", "confidence", "speakers", "reason", "seconds", "layout", "duplicate_of")
LAST_CALL_COLUMNS = ("checked", *TALK_COLUMNS)  # after the log's, so that those keep their places
SIDE_COLUMNS = (
    "call",
    "side",
    "speaker",
    "seconds",
    "turns",
    "linked",
    "id",
    "recording",
    "role",
    "link_probability",
    "channel",
    "share",
)
SPLICE_BELOW_SHARE = 0.2


@dataclass(frozen=True)
class _Export:
    header: str
    lines: Callable[[Call], str]
    call_of: Callable[[str], str]  # gives the id of the call that a line is about


def call_header(columns: Sequence[str]) -> list[str]:
    own = {*CALL_COLUMNS, *LAST_CALL_COLUMNS}
    return [*CALL_COLUMNS, *(f"log_{name}" if name.lower() in own else name for name in columns), *LAST_CALL_COLUMNS]


def call_row(call: Call, columns: Sequence[str]) -> tuple[object, ...]:
    analysis = call.analysis
    confidence = "" if analysis.confidence is None else f"{analysis.confidence:.4f}"
    return (
        *(call.id, call.recording.source.path, call.status, confidence, len(set(call.speakers)), call.reason),
        *(f"{analysis.seconds:.2f}", analysis.layout, call.duplicate_of, *(call.log.get(name, "") for name in columns)),
        int(call.recording.is_checked),
        " ".join(map(str, call.talk.get("shares", ()))),
        *(call.talk.get(name) for name in TALK_COLUMNS[1:]),
    )


def write_exports(store: Store, table: SideTable, people: speakers.Speakers, *, intact: bool) -> list[str]:
    """Returns the names of any that another program holds, and that stay as they were."""
    held = list[str]()

    @contextmanager
    def unless_held(name: str) -> Iterator[Path]:
        try:
            yield store.folder / name
        except FileHeldError:
            held.append(name)

    with ExitStack() as files, ThreadPoolExecutor(1) as pool:
        _write_calls(store, table, lambda name: files.enter_context(unless_held(name)), files, intact=intact)
        flushed = pool.submit(files.pop_all().close)  # waiting for the disk takes as long as making the other two
        columns = people.columns()
        columns["recording"] = list(map(int, columns["recording"]))
        with unless_held("speakers.csv") as path:
            write_text(path, columns_to_csv({name: columns[name] for name in speakers.COLUMNS}))
        with unless_held("report.html") as path:
            write_text(path, render_report(store, table, people))
    flushed.result()
    return sorted(held)


def _write_calls(
    store: Store, table: SideTable, path_of: Callable[[str], Path], files: ExitStack, *, intact: bool
) -> None:
    """Write turns.rttm, calls.csv and sides.csv. If they are `intact`, only the changed calls' lines are made again."""
    columns, stale = store.log_columns(), store.column("SELECT call FROM stale ORDER BY call")
    afresh = not intact or len(stale) > SPLICE_BELOW_SHARE * len(table.calls)
    exports = {
        "turns.rttm": _Export("", _turn_lines, lambda line: line.split()[1]),
        "calls.csv": _Export(to_lines([call_header(columns)]), lambda c: to_lines([call_row(c, columns)]), first_cell),
        "sides.csv": _Export(to_lines([SIDE_COLUMNS]), lambda c: to_lines(_side_rows(c)), first_cell),
    }
    calls = store.each_call(table.calls["number"] if afresh else store.call_numbers(stale))
    writers = [
        (files.enter_context(splicing(path_of(name), own.header, own.call_of, afresh=afresh)), own.lines)
        for name, own in exports.items()
    ]
    call = next(calls, None)
    for name in table.calls["id"] if afresh else stale:
        for splicer, lines in writers:
            splicer.put(name, lines(call) if call and call.id == name else "")
        call = next(calls, None) if call and call.id == name else call
    for splicer, _ in writers:
        splicer.finish()


def write_text(path: Path, text: str) -> None:
    with replacing(path, private=True) as partial:
        partial.write_text(text, "utf-8", "replace", newline="")


def _turn_lines(call: Call) -> str:
    sides = zip(call.analysis.sides, map(one_word, call.speakers), strict=True)
    return rows_to_rttm(call.id, sorted(chain.from_iterable(side.rows(speaker) for side, speaker in sides)))


def _side_rows(call: Call) -> Iterator[tuple[object, ...]]:
    for place, (side, member) in enumerate(zip(call.analysis.sides, call.members, strict=True)):
        yield (
            *(call.id, place + 1, member.label, f"{side.seconds:.2f}", len(side.spans), int(call.is_linked(place))),
            *(member.speaker_id, int(member.recorded), member.role.word),
            "" if member.link_probability is None else f"{member.link_probability:.2f}",
            *(call.channel(place), call.talk["shares"][place]),
        )
