"""`forget`: remove a speaker, a call, or all calls before a date, bytes included."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from earmark.archive import voices
from earmark.archive.database import open_for_changing
from earmark.archive.erasure import calls_to_erase, compact, erase_calls, erase_sides
from earmark.archive.outputs.error_log import remove_error_log
from earmark.archive.publish import publish
from earmark.archive.store import Store
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.progress import Notify, warn
from earmark.core.words import as_list
from earmark.formats.call_log import parse_day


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
    """Remove speakers or calls from the archive for good. The recordings themselves are left alone.

    A call's date is the one in the call log, or else the day on which its file was last changed.
    """
    labels, calls = as_list(speaker), as_list(call)
    day = before and parse_day(str(before)[:10] if isinstance(before, date) else before)
    if not (labels or calls or day):
        raise InputError("say what to forget, with --speaker, --call or --before")
    with open_for_changing(Path(archive)) as store:
        publish(store)  # a run that was cut short leaves sides that have no speaker yet
        sides = {side for label in labels for side in voices.sides_of(store, label)}
        whole, names = calls_to_erase(store, calls, day or None), _names(store, labels, sides, notify)
        numbers = store.calls_with_sides(sides)
        with store.changing(voices=True):
            erase_sides(store, store.calls(sorted(set(numbers) - set(whole))), sides)
            erase_calls(store, [own.recording for own in store.each_call(whole)])
            for name in names:
                voices.remove_name(store, name)
        publish(store)
        remove_error_log(store)  # it names calls
        compact(store)
    return Forgotten(len(whole), len(sides), list(names.values()))


def _names(store: Store, labels: list[str], sides: set[int], notify: Notify) -> dict[int, str]:
    """The names to remove: those that were given, and those that no side would bear any more."""
    known = voices.all_names(store)
    names = {number: known[number] for label in labels if (number := voices.name_number(store, label))}
    for number, borne_elsewhere in voices.names_on_sides(store, sides).items():
        if borne_elsewhere:
            notify(f"'{known[number]}' is also the name of other sides, which stay: forget the name to remove them all")
        else:
            names[number] = known[number]
    return names
