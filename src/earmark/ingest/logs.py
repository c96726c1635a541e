"""Joining the rows of call logs to a run's calls and the archive's."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from earmark.archive.log import log_layout, logged_ids, owners_of_rows, save_layout, save_log
from earmark.archive.store import Store
from earmark.core.errors import InputError
from earmark.core.files import PathLike, Stamp, stamp_of
from earmark.core.progress import Notify
from earmark.formats.call_log import ALIASES, CallLog, Joined, load_call_log
from earmark.formats.call_paths import CallFinder
from earmark.formats.tables import MissingColumnError, Row, title_key
from earmark.ingest.identity import Identities

CALL_SID = "callsid"


@runtime_checkable
class Frame(Protocol):
    """A pandas data frame."""

    @property
    def index(self) -> Any: ...

    def to_csv(self, *, index: bool, float_format: str) -> str: ...


class Logs:
    """The logs that a run was given. A run that follows a folder takes them again for each new call."""

    def __init__(
        self,
        given: PathLike | Frame | Iterable[PathLike | Frame] | None,
        day_first: bool | None,
        layout: Mapping[str, str],
    ) -> None:
        every = [] if given is None else [given] if isinstance(given, str | os.PathLike | Frame) else list(given)
        if unknown := layout.keys() - ALIASES.keys():
            raise InputError(f"write --column like file=Sid, with {', '.join(ALIASES)}; not '{min(unknown)}'")
        if layout and not every:
            raise InputError("--column says how to read a log: give that too, with --metadata")
        self.paths, self._day_first, self._layout = (
            [Path(own) for own in every if not isinstance(own, Frame)],
            day_first,
            layout,
        )
        self._frames = [own for own in every if isinstance(own, Frame)]
        self._loaded: dict[Path, tuple[Stamp, CallLog]] = {}
        self._joined = set[Hashable]()  # the rows that need not be joined again

    def check(self, found: Identities, store: Store | None) -> None:
        """Refuse logs that cannot be used, before any call is read."""
        if not (logs := self._load(store)):
            return
        keys = {title_key(title) for log in logs for titles in log.titles.values() for title in titles}
        if missing := [title for title in self._layout.values() if title and title_key(title) not in keys]:
            raise MissingColumnError.of(logs[0].path, missing, list(logs[0].rows[0].by_title))
        paths = store.call_paths() if store else {}
        paths |= {own.call: own.source.path for own in (*found.displaced, *(own.new for own in found.calls))}
        joined = _join(logs, paths, found, store)
        if paths and not any(own.entries or own.forgotten for own in joined):
            example = f"it has '{joined[0].unmatched[0]}'" if joined[0].unmatched else "it names no file"
            call = next((f", and they are like '{path}'" for path in paths.values() if path), "")
            raise InputError(f"{logs[0].path} names none of these calls: {example}{call}")

    def save(self, found: Identities, store: Store, notify: Notify) -> dict[str, dict[str, str]]:
        """Join the rows that this has not joined yet. Returns the titles that were recognised in each log."""
        logs = list(map(self._new_part, self._load(store)))
        if not any(log.rows for log in logs):
            return {}
        save_layout(store, self._layout)
        joined = _join(logs, store.call_paths(), found, store)
        for log, own in zip(logs, joined, strict=True):
            save_log(store, own)
            unmatched = set(own.unmatched)
            self._joined.update(_key(row) for row in log.rows if row.by_title.get(own.titles["file"]) not in unmatched)
            if rows := own.unmatched:
                notify(f"{len(rows):,} of the rows in {log.path} name no call, or several, such as '{rows[0]}'")
            if rows := own.undated:
                notify(
                    f"{rows[0]} is no real date, so 'forget --before' will leave that call ({len(rows):,} such rows)"
                )
        return {str(log.path): own.titles for log, own in zip(logs, joined, strict=True)}

    def _new_part(self, log: CallLog) -> CallLog:
        """The new rows, with any earlier legs of their calls."""
        if not self._joined:
            return log
        title = log.titles["file"][0]
        files = {row.by_title.get(title) for row in log.rows if _key(row) not in self._joined}
        return replace(log, rows=[row for row in log.rows if row.by_title.get(title) in files])

    def _load(self, store: Store | None) -> list[CallLog]:
        layout = {**(log_layout(store) if store else {}), **self._layout}
        for path in self.paths:
            if self._loaded.get(path, (None,))[0] != (stamp := stamp_of(str(path))):
                self._loaded[path] = stamp, load_call_log(path, self._day_first, layout)
        for number, frame in enumerate(self._frames, 1):
            if (title := Path(f"data frame {number}")) not in self._loaded:
                # One empty cell makes a column of account numbers floats.
                text = frame.to_csv(index=any(frame.index.names), float_format="%.15g")
                self._loaded[title] = (0, 0), load_call_log(title, self._day_first, layout, text)
        return [log for _, log in self._loaded.values()]


def _key(row: Row) -> Hashable:
    return tuple(row.by_title.values())


def _join(logs: Sequence[CallLog], paths: dict[str, str], found: Identities, store: Store | None) -> list[Joined]:
    finder, joined = CallFinder(paths, {own.new.source.path for own in found.calls}), dict[int, Joined]()
    finder.add_ids(logged_ids(store, CALL_SID) if store else ())
    # A list of recordings goes first, since it says which recording each call in a list of calls has.
    for number in sorted(range(len(logs)), key=lambda n: CALL_SID not in map(title_key, logs[n].titles["file"])):
        joined[number] = logs[number].join(finder, partial(owners_of_rows, store) if store else lambda _: {})
        for title in (title for title in logs[number].titles["file"] if title_key(title) == CALL_SID):
            entries = joined[number].entries.items()
            finder.add_ids((entry.fields[title], call) for call, entry in entries if entry.fields.get(title))
    return [joined[number] for number in range(len(logs))]
