"""`forget`: remove a speaker, a call, or all calls before a date, bytes included."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from earmark.archive import voices
from earmark.archive.database import open_for_changing
from earmark.archive.erasure import erase_calls, erase_sides
from earmark.archive.publish import publish
from earmark.archive.store import AMONG, Store
from earmark.audio.source import IN_MEMORY
from earmark.call_log import parse_day
from earmark.errors import InputError
from earmark.files import PathLike
from earmark.progress import Notify, warn
from earmark.words import as_list


@dataclass(frozen=True)
class Forgotten:
    calls: int  # removed whole
    sides: int  # removed from calls that stay
    names: list[str]  # removed, with their samples


def forget(
    archive: PathLike,
    *,
    speaker: str | Iterable[str] = (),
    call: str | Iterable[str] = (),
    before: date | str | None = None,
    notify: Notify = warn,
) -> Forgotten:
    """It cannot be undone, and leaves the recordings themselves alone.

    A call's date is the one in the call log, or else the day on which its file was last changed.
    """
    labels, calls, day = (
        as_list(speaker),
        as_list(call),
        before and parse_day(str(before)[:10] if isinstance(before, date) else before),
    )
    if not (labels or calls or day):
        raise InputError("say what to forget, with --speaker, --call or --before")
    with open_for_changing(Path(archive)) as store:
        publish(store)  # a run that was cut short leaves sides that have no speaker yet
        sides = {side for label in labels for side in voices.sides_of(store, label)}
        whole, names = _whole_calls(store, calls, day or None), _names(store, labels, sides, notify)
        numbers = store.column(f"SELECT DISTINCT number FROM sides WHERE id {AMONG}", json.dumps(sorted(sides)))
        with store.changing(voices=True):
            erase_sides(store, store.calls(sorted(set(numbers) - set(whole))), sides)
            erase_calls(store, [own.recording for own in store.each_call(whole)])
            for name in names:
                voices.remove_name(store, name)
        publish(store)
        store.database.execute("PRAGMA temp_store = FILE")  # the copy that it makes may not fit in memory
        store.database.execute("VACUUM")
    return Forgotten(len(whole), len(sides), list(names.values()))


def _whole_calls(store: Store, calls: list[str], day: str | None) -> list[int]:
    """With the exact copies of each."""
    if unknown := [call for call in calls if not store.call_numbers([call])]:
        raise InputError(f"there is no call '{unknown[0]}': the ids are in calls.csv")
    midnight = datetime.fromisoformat(day).timestamp() if day else None
    return store.column(
        f"""WITH chosen AS (
            SELECT number, digest FROM calls LEFT JOIN log USING (call) WHERE call {AMONG}
            OR iif(ifnull(day, '') != '', day < ?,
                modified > 0 AND modified / 1e9 < ? AND CAST(path AS TEXT) NOT GLOB ?))
        SELECT number FROM chosen
        UNION SELECT number FROM calls WHERE digest IN (SELECT digest FROM chosen WHERE digest != '')""",
        *(json.dumps(calls), day, midnight, IN_MEMORY + "*"),
    )


def _names(store: Store, labels: list[str], sides: set[int], notify: Notify) -> dict[int, str]:
    """Those given, and those that nobody would bear any more."""
    known, gone = voices.all_names(store), json.dumps(sorted(sides))
    names = {number: known[number] for label in labels if (number := voices.name_number(store, label))}
    for number in store.column(f"SELECT DISTINCT name FROM sides WHERE name > 0 AND id {AMONG}", gone):
        if store.value(f"SELECT 1 FROM sides WHERE name = ? AND id NOT {AMONG}", number, gone):
            notify(f"'{known[number]}' is also the name of other sides, which stay: forget the name to remove them all")
        else:
            names[number] = known[number]
    return names
