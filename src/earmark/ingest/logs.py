"""Joining the rows of call logs to a run's calls and the archive's."""

from collections.abc import Sequence
from functools import partial

from earmark.archive.log import owners_of_rows
from earmark.archive.store import Store
from earmark.core.errors import InputError
from earmark.core.progress import Notify
from earmark.formats.call_log import CallLog, Joined
from earmark.formats.call_paths import CallFinder
from earmark.ingest.identity import Identities


def check_logs(logs: Sequence[CallLog], found: Identities, store: Store | None) -> None:
    """Refuse logs that cannot be used, before any call is read."""
    paths = store.call_paths() if store else {}
    paths |= {own.call: own.source.path for own in (*found.displaced, *(own.new for own in found.calls))}
    joined = _join(logs, paths, found, store)
    if not any(own.entries or own.forgotten for own in joined):
        example = f"it has '{joined[0].unmatched[0]}'" if joined[0].unmatched else "it names no file"
        call = next((f", and they are like '{path}'" for path in paths.values() if path), "")
        raise InputError(f"{logs[0].path} names none of these calls: {example}{call}")


def join_logs(logs: Sequence[CallLog], found: Identities, store: Store, notify: Notify) -> list[Joined]:
    joined = _join(logs, store.call_paths(), found, store)
    for log, own in zip(logs, joined, strict=True):
        if rows := own.unmatched:
            notify(f"{len(rows):,} of the rows in {log.path} name no call, or several, such as '{rows[0]}'")
        if rows := own.undated:
            notify(f"{rows[0]} is no real date, so 'forget --before' will leave that call ({len(rows):,} such rows)")
    return joined


def _join(logs: Sequence[CallLog], paths: dict[str, str], found: Identities, store: Store | None) -> list[Joined]:
    finder = CallFinder(paths, {own.new.source.path for own in found.calls})
    return [log.join(finder, partial(owners_of_rows, store) if store else lambda _: {}) for log in logs]
