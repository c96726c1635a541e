"""The archive's plain files, kept in step with the database."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from earmark.archive import speakers
from earmark.archive.database import open_for_reading
from earmark.archive.outputs.report import render_report
from earmark.archive.outputs.splice import splicing
from earmark.archive.records import Call
from earmark.archive.side_table import SideTable
from earmark.archive.store import CALLS_AT_ONCE, Store
from earmark.archive.voices import all_names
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
SPLICE_BELOW_SHARE = 0.5
PARALLEL_FROM_CALLS = 10_000  # fewer do not repay starting the workers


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


def write_exports(
    store: Store, table: SideTable, jobs: int | None, *, intact: bool
) -> tuple[speakers.Speakers, list[str]]:
    """Returns the speakers, and the names of any files that another program holds, which stay as they were.

    If the files are `intact`, only the changed calls' lines are made again. Those changes must have been committed.
    """
    held, stale = list[str](), store.column("SELECT call FROM stale ORDER BY call")
    afresh = not intact or len(stale) > SPLICE_BELOW_SHARE * len(table.calls)
    files = {
        "calls.csv": (to_lines([call_header(store.log_columns())]), first_cell),
        "sides.csv": (to_lines([SIDE_COLUMNS]), first_cell),
        "turns.rttm": ("", lambda line: line.split(" ", 2)[1]),  # the largest, and the last is finished first
    }

    @contextmanager
    def unless_held(name: str) -> Iterator[Path]:
        try:
            yield store.folder / name
        except FileHeldError:
            held.append(name)

    def write_summaries() -> speakers.Speakers:
        with open_for_reading(store.folder) as own:  # a connection serves one thread
            people = speakers.Speakers(table, all_names(own))
            texts = {"speakers.csv": _speaker_lines(people), "report.html": render_report(own, table, people)}
        for name, text in texts.items():
            with unless_held(name) as path:
                write_text(path, text)
        return people

    # Copying the large files is mostly waiting for the disk, so the other two are made meanwhile.
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        summarised = pool.submit(write_summaries)
        splicers = [
            stack.enter_context(splicing(stack.enter_context(unless_held(name)), *form, afresh=afresh))
            for name, form in files.items()
        ]
        for call, texts in _lines_of(store, table.calls["id"].tolist() if afresh else stale, jobs):
            for splicer, text in zip(splicers, texts, strict=True):
                splicer.put(call, text)
    return summarised.result(), sorted(held)


def _speaker_lines(people: speakers.Speakers) -> str:
    columns = people.columns()
    columns["recording"] = list(map(int, columns["recording"]))
    return columns_to_csv({name: columns[name] for name in speakers.COLUMNS})


def _lines_of(store: Store, ids: list[str], jobs: int | None) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each id with the call's lines in the three files. A call that has gone has none."""
    batches = [ids[start : start + CALLS_AT_ONCE] for start in range(0, len(ids), CALLS_AT_ONCE)]
    if len(ids) < PARALLEL_FROM_CALLS:
        made = (_make_lines(store, batch) for batch in batches)
        return zip(ids, chain.from_iterable(made), strict=True)
    from earmark.core.parallel import in_parallel  # slow to load

    return zip(ids, chain.from_iterable(in_parallel(partial(_in_worker, store.folder), batches, jobs)), strict=True)


def _in_worker(folder: Path, ids: list[str]) -> list[tuple[str, ...]]:
    with open_for_reading(folder) as store:
        return _make_lines(store, ids)


def _make_lines(store: Store, ids: list[str]) -> list[tuple[str, ...]]:
    columns = store.log_columns()
    lines = {
        call.id: (to_lines([call_row(call, columns)]), to_lines(_side_rows(call)), _turn_lines(call))
        for call in store.calls(store.call_numbers(ids))
    }
    return [lines.get(call, ("", "", "")) for call in ids]


def write_text(path: Path, text: str) -> None:
    with replacing(path, private=True) as written:
        written.write_text(text, "utf-8", "replace", newline="")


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
