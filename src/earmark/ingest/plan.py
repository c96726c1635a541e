"""Work out which recordings a run has to read, and under which ids."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from earmark.archive.erasure import has_forgotten, is_forgotten
from earmark.archive.records import Recording
from earmark.archive.store import Store
from earmark.audio.decode import stated_length
from earmark.audio.discover import Found, find_recordings, stamp_of
from earmark.audio.headerless import needs_layout
from earmark.audio.source import Samples, Source
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.progress import Notify
from earmark.core.settings import Settings
from earmark.core.words import call_id
from earmark.formats.call_log import CallLog
from earmark.ingest.reading import STALL_SECONDS
from earmark.ingest.workers import in_workers, watched

PAIR_SECONDS, PAIR_SHARE = 2.0, 0.1  # by which the two files of a call may differ in length


@dataclass
class Plan:
    to_read: list[Recording] = field(default_factory=list)
    moved: list[Recording] = field(default_factory=list)  # the same content in a new place, or with a new date
    unchanged: int = 0
    forgotten: int = 0


Wanted = list[tuple[Recording, Recording | None]]
"""Each recording as it is now, and what the archive has under its id."""


def find_calls(
    calls: PathLike | Iterable[PathLike] | Mapping[str, Samples],
    folder: Path,
    raw: str,
    store: Store | None,
    jobs: int,
    notify: Notify,
) -> tuple[list[Recording], int]:
    """The recordings, and how many other files there are."""
    if isinstance(calls, Mapping) and calls:
        return list(from_arrays(calls)), 0
    sources = [calls] if isinstance(calls, str | os.PathLike) else list(calls)
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        raise InputError("arrays need ids and rates, like {'call1': (samples, 8000)}")
    if not (found := find_recordings(sources, leave_out=folder if store else None)).ids:
        nothing = f"no recordings in {', '.join(map(str, sources)) or 'an empty list'}"
        if not (store and store.settings()):
            raise InputError(nothing)
        notify(f"There are {nothing}, so the archive is only brought up to date.")  # an archive outlives its audio
    return list(from_files(found, raw, store, jobs)), found.passed_over


def match_log(log: CallLog, ids: list[str], store: Store | None, notify: Notify) -> dict[str, Any]:
    ids = ids + (store.call_ids() if store else [])
    entries, unmatched = log.entries(dict.fromkeys(ids))
    if not entries:
        example = f"it has '{unmatched[0]}', and " if unmatched else ""
        raise InputError(f"{log.path} names none of these calls: {example}they have ids like '{ids[0]}'")
    if unmatched:
        notify(f"{len(unmatched):,} of the rows in {log.path} name no call, or several, such as '{unmatched[0]}'")
    return entries


def from_files(found: Found, raw: str, store: Store | None, jobs: int) -> Iterator[Recording]:
    sources = {path: Source(path, raw=raw * needs_layout(path)) for path in found.ids}
    for one, other in _pairs(sources, store, jobs):
        sources[one.path] = replace(one, partner=sources.pop(other.path).path)
    for path, source in sources.items():
        sizes, dates = zip(*(found.stamps[own] for own in source.paths), strict=True)
        call = re.sub(r"(?i)(?<=[^/])-in$", "", found.ids[path]) if source.partner else found.ids[path]
        yield Recording(call, source, sum(sizes), max(dates))


def from_arrays(arrays: Mapping[str, Samples]) -> Iterator[Recording]:
    for name, samples in arrays.items():
        source = Source.of(samples, name)
        yield Recording(call_id(f"{name}.wav"), source, len(source.contents[0]), zlib.crc32(source.contents[0]))


def assign_ids(recordings: Sequence[Recording], store: Store | None) -> Wanted:
    """A known file keeps its id, even after a move. Another file that wants that id gets a number after it."""
    known = [store.recordings("path", new.source.path) if store else [] for new in recordings]
    wanted, taken = Wanted(), {old.call for olds in known for old in olds}
    for new, olds in zip(recordings, known, strict=True):
        for call in () if olds else chain([new.call], (f"{new.call}~{n}" for n in count(2))):
            olds = store.recordings("call", call) if store else []
            if call not in taken and (not olds or _is_moved(olds[0], new)):
                new = replace(new, call=call)
                taken.add(call)
                break
        wanted.append((replace(new, call=olds[0].call), olds[0]) if olds else (new, None))
    return wanted


def plan_run(wanted: Wanted, store: Store, settings: Settings, given: Mapping[str, str]) -> Plan:
    """`given` holds, by call, what the user supplied for it in this run."""
    plan, method, named, wary = Plan(), settings.method, {new.call for new, _ in wanted}, has_forgotten(store)
    for new, old in wanted:
        if wary and not old and is_forgotten(store, new):
            plan.forgotten += 1
            continue
        supplied = given.get(new.call, "")
        if old and _has_same_content(old, new):
            supplied = supplied or old.given
            if (old.source.paths, old.modified) != (new.source.paths, new.modified):
                plan.moved.append(new)
            if (old.method, old.given, old.source.raw) == (method, supplied, new.source.raw):
                plan.unchanged += 1
                continue
        plan.to_read.append(replace(new, method=method, given=supplied))
    # After a change of method, the archive's other calls are read again too.
    for earlier in set(store.methods()) - {method, ""}:
        others = (old for old in store.recordings("method", earlier) if old.call not in named)
        plan.to_read += [replace(_as_it_is(old), method=method) for old in others]
    # The longest first, so that no worker is left alone with one at the end.
    plan.to_read.sort(key=lambda recording: (-recording.size, recording.call))
    return plan


def _as_it_is(old: Recording) -> Recording:
    sizes, dates = zip(*map(stamp_of, old.source.paths), strict=True)
    new = replace(old, size=sum(sizes), modified=max(dates))
    return old if not new.size else new if _has_same_content(old, new) else replace(new, given="")


def _pairs(sources: Mapping[str, Source], store: Store | None, jobs: int) -> list[tuple[Source, Source]]:
    """Asterisk's NAME-in and NAME-out are the two channels of one call."""
    known, new = [], []
    for path, source in sources.items():
        other = re.sub(r"-(in|IN)(?=(\.[^./]*)?$)", lambda end: "-out" if end[1] == "in" else "-OUT", path)
        if other != path and other in sources:
            first, second = (store.recordings("path", own) if store else [] for own in (path, other))
            if first and first[0].source.partner == other:
                known.append((source, sources[other]))
            elif not (first and second):
                new.append((source, sources[other]))
    return known + [pair for pair, alike in (in_workers(_are_one_length, new, jobs) if new else ()) if alike]


def _are_one_length(pair: tuple[Source, Source]) -> bool:
    """Whether two files are about as long, as the sides of one call are.

    check-in.wav and check-out.wav would not be.
    """
    first, second = watched(map(stated_length, pair), STALL_SECONDS)
    return first is not None and second is not None and abs(first - second) <= PAIR_SECONDS + PAIR_SHARE * first


def _is_moved(old: Recording, new: Recording) -> bool:
    never_opened = not old.digest and old.source.name == new.source.name and stamp_of(old.source.path) == (0, 0)
    return never_opened or _has_same_content(old, new)


def _has_same_content(old: Recording, new: Recording) -> bool:
    if not old.digest or old.size != new.size:
        return False
    return (old.source.paths, old.modified) == (new.source.paths, new.modified) or new.source.digest() == old.digest
