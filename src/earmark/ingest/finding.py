"""The recordings that a run was given, each with the id that its name suggests."""

import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from earmark.archive.records import Recording
from earmark.archive.store import Store
from earmark.audio.decode import stated_length
from earmark.audio.discover import Found, find_recordings
from earmark.audio.headerless import needs_layout
from earmark.audio.source import Audio, Source
from earmark.core.errors import InputError
from earmark.core.files import PathLike, stamp_of
from earmark.core.progress import Notify
from earmark.core.timeline import Seconds
from earmark.core.words import call_id
from earmark.ingest.reading import STALL_SECONDS
from earmark.ingest.workers import in_workers, watched

PAIR_SECONDS, PAIR_SHARE = 2.0, 0.1  # by which the two files of a call may differ in length


def find_calls(
    calls: PathLike | Iterable[PathLike] | Mapping[str, Audio],
    folder: Path,
    raw: str,
    store: Store | None,
    jobs: int,
    notify: Notify | None,
    only: Collection[str] | None = None,
) -> tuple[list[Recording], list[str]]:
    """The recordings, and the other files. Without `notify`, finding none is no matter."""
    if isinstance(calls, Mapping) and calls:
        return list(_from_arrays(calls)), []
    sources = [calls] if isinstance(calls, str | os.PathLike) else list(calls)
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        raise InputError("arrays need ids and rates, like {'call1': (samples, 8000)}")
    if not (found := find_recordings(sources, folder if store else None, only)).ids and notify:
        nothing = f"no recordings in {', '.join(map(str, sources)) or 'an empty list'}"
        nothing += f" ({found.passed_over[0]} is passed over)" if found.passed_over else ""
        if not (store and store.settings()):
            raise InputError(nothing)
        notify(f"There are {nothing}, so the archive is only brought up to date.")  # an archive outlives its audio
    return list(_from_files(found, raw, store, jobs)), found.passed_over


def _from_files(found: Found, raw: str, store: Store | None, jobs: int) -> Iterator[Recording]:
    sources = {path: Source(path, raw=raw * needs_layout(path)) for path in found.ids}
    for one, other in _pairs(sources, found, store, jobs):
        sources[one.path] = replace(one, partner=sources.pop(other.path).path)
    for path, source in sources.items():
        sizes, dates = zip(*(found.stamps[own] for own in source.paths), strict=True)
        call = re.sub(r"(?i)(?<=[^/])-in$", "", found.ids[path]) if source.partner else found.ids[path]
        yield Recording(call, source, sum(sizes), max(dates))


def _from_arrays(arrays: Mapping[str, Audio]) -> Iterator[Recording]:
    for name, samples in arrays.items():
        source = Source.of(samples, name)
        stamp = (len(source.contents[0]), zlib.crc32(source.contents[0])) if source.contents else stamp_of(source.path)
        yield Recording(
            call_id(f"{name}.wav"), source if source.contents else Source(str(Path(source.path).absolute())), *stamp
        )


def _pairs(sources: Mapping[str, Source], found: Found, store: Store | None, jobs: int) -> list[tuple[Source, Source]]:
    """Asterisk's NAME-in and NAME-out are the two channels of one call."""
    named = [(path, other) for path in sources if (other := partner_of(path)) != path and other in sources]
    stored = store.recordings_at(path for pair in named for path in pair) if store else {}
    known, new = [], []
    for path, other in named:
        olds = [old for own in (path, other) if (old := stored.get(own))]
        if olds and olds[0].source.paths == (path, other):
            known.append((sources[path], sources[other]))
            continue
        unchanged = [old.call for old in olds if (old.size, old.modified) == found.stamps.get(old.source.path)]
        lengths = store.lengths(unchanged) if store else []
        if len(lengths) < 2 or _are_alike(*lengths):
            new.append((sources[path], sources[other]))
    return known + [pair for pair, alike in (in_workers(_are_one_length, new, jobs) if new else ()) if alike]


def partner_of(path: str) -> str:
    return re.sub(r"-(in|IN)(?=(\.[^./]*)?$)", lambda end: "-out" if end[1] == "in" else "-OUT", path)


def _are_one_length(pair: tuple[Source, Source]) -> bool:
    first, second = watched(map(stated_length, pair), STALL_SECONDS)
    return first is not None and second is not None and _are_alike(first, second)


def _are_alike(first: Seconds, second: Seconds) -> bool:
    """The sides of one call are about as long as each other, and check-in.wav and check-out.wav are not."""
    return abs(first - second) <= PAIR_SECONDS + PAIR_SHARE * first
