"""`run --watch`: following folders, and reading each recording once it is whole."""

import os
import re
import struct
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import watchfiles

from earmark.audio.source import Audio
from earmark.core.errors import ArchiveBusyError, InputError
from earmark.core.files import PathLike, Stamp, as_paths, stamp_of
from earmark.core.progress import Notify
from earmark.ingest.finding import partner_of

TICK = 100  # milliseconds
# The seconds for which a file must have stayed the same: if its header says that it is whole, if it cannot say, and if
# it says that it is not or its partner is missing. A recorder writes in blocks of several seconds.
QUIET_IF_WHOLE, QUIET, QUIET_IF_UNFINISHED = 0.3, 2.0, 30.0


def follow[Summary](
    calls: PathLike | Iterable[PathLike] | Mapping[str, Audio],
    archive: Path,
    logs: Sequence[Path],
    once: Callable[[Collection[str] | None], Summary],
    report: Callable[[Summary], object],
    notify: Notify,
) -> Summary:
    """Run on everything, and then on whatever changes, until `report` returns False."""
    folders = [] if isinstance(calls, Mapping) else [path.resolve() for path in as_paths(calls)]
    if not folders or not all(folder.is_dir() for folder in folders):
        raise InputError("--watch follows folders on this machine: give one or more")
    log_paths, own = {str(path.resolve()) for path in logs}, f"{archive.resolve()}{os.sep}"
    within = tuple(f"{folder}{os.sep}" for folder in folders)

    def matters(_: object, path: str) -> bool:
        return path.startswith(within) and not path.startswith(own)

    waiting, log_stamps = dict[str, tuple[Stamp, float]](), list(map(stamp_of, log_paths))
    ticks = watchfiles.watch(*folders, watch_filter=matters, debounce=TICK, rust_timeout=TICK, yield_on_timeout=True)
    with closing(ticks):
        next(ticks)  # so that nothing that lands during the first run is missed
        going_on = report(summary := once(None)) is not False
        while going_on:
            for path in {file for _, changed in next(ticks) for file in _files(changed)} | waiting.keys():
                if waiting.get(path, (None,))[0] != (stamp := stamp_of(path)):
                    waiting[path] = stamp, time.monotonic()
            ready = {path for path, (_, since) in waiting.items() if time.monotonic() - since >= _patience(path)}
            ready = {path for path in ready if ready.issuperset(waiting.keys() & _with_partner(path))}
            if ready or log_stamps != list(map(stamp_of, log_paths)):
                stamps = list(map(stamp_of, log_paths))
                try:
                    summary = once({own for path in ready for own in _with_partner(path)})
                except ArchiveBusyError:  # a correction is being saved
                    continue
                except InputError as error:  # such as a log that is half written. The calls are tried again with it
                    notify(str(error))
                    waiting = {
                        path: (stamp, time.monotonic() + QUIET_IF_UNFINISHED) for path, (stamp, _) in waiting.items()
                    }
                else:
                    going_on, waiting = (
                        report(summary) is not False,
                        {p: own for p, own in waiting.items() if p not in ready},
                    )
                log_stamps = stamps
    return summary


def _files(path: str) -> list[str]:
    """A folder that is moved in is one change, whatever it holds."""
    return [str(own) for own in Path(path).rglob("*") if own.is_file()] if Path(path).is_dir() else [path]


def _with_partner(path: str) -> set[str]:
    first = re.sub(r"-(out|OUT)(?=(\.[^./]*)?$)", lambda end: "-in" if end[1] == "out" else "-IN", path)
    return {first, partner_of(first)}


def _patience(path: str) -> float:
    try:
        with Path(path).open("rb") as file:
            kind, stated = struct.unpack("<4sI", file.read(8).ljust(8))
    except OSError:  # it has gone
        return QUIET
    if not all(Path(own).exists() for own in _with_partner(path)):
        return QUIET_IF_UNFINISHED
    if kind != b"RIFF":
        return QUIET
    return QUIET_IF_WHOLE if 0 <= stamp_of(path)[0] - stated - 8 <= 1 and stated > 64 else QUIET_IF_UNFINISHED
