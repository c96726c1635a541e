"""`forget`: remove a speaker, a call, or all calls before a date, bytes included."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from earmark.archive import erasure, voices
from earmark.archive.database import open_for_changing, open_for_reading
from earmark.archive.outputs.error_log import remove_error_log
from earmark.archive.publish import held_exports, publish
from earmark.archive.scrub import is_unscrubbed
from earmark.archive.store import Store
from earmark.core.errors import FileHeldError, InputError
from earmark.core.files import PathLike
from earmark.core.progress import Notify, unheard, warn
from earmark.core.scratch import remove_noted_scratch
from earmark.core.words import as_list
from earmark.formats.dates import parse_day


@dataclass(frozen=True)
class Forgotten:
    calls: int  # removed whole
    sides: int  # of the speakers who were named
    names: list[str]  # removed, with their samples
    call_ids: list[str] = field(default_factory=list)  # of the calls that were removed whole
    sides_in: list[str] = field(default_factory=list)  # the calls that stay, without some of their sides


def forget(
    archive: PathLike,
    *,
    speaker: str | Iterable[str] = (),
    call: str | Iterable[str] = (),
    before: date | str | None = None,
    dry_run: bool = False,
    confirm: Callable[[Forgotten], bool] = lambda _: True,
    notify: Notify = warn,
) -> Forgotten:
    """Remove speakers or calls from the archive for good. The recordings themselves are left alone.

    A call's date is the one in the call log, or else its file's. `dry_run` only returns what would go. `confirm` is
    shown that too, and nothing goes unless it returns True.
    """
    labels, calls, folder = as_list(speaker), as_list(call), Path(archive)
    day = before and parse_day(str(before)[:10] if isinstance(before, date) else before)
    if not (labels or calls or day):
        raise InputError("say what to forget, with --speaker, --call or --before")
    with open_for_changing(folder) as store:
        publish(store, unheard)  # a run that was cut short leaves sides that have no speaker yet
        sides = erasure.with_duplicate_sides(store, {own for label in labels for own in voices.sides_of(store, label)})
        numbers = {*erasure.named_calls(store, calls), *(erasure.calls_before(store, day) if day else ())}
        if day and (undated := erasure.undated_calls(store)):
            notify(f"The log has no real date for {len(undated):,} of the calls, such as {undated[0]}: they stay.")
        whole = [own.recording for own in store.each_call(sorted(numbers))]
        partly, going = store.calls(sorted(set(store.calls_with_sides(sides)) - numbers)), store.sides_of_calls(numbers)
        names = _names(store, labels, sides, sides | going, notify)
        ids = sorted(own.call for own in whole), [own.id for own in partly]
        gone = Forgotten(len(whole), len(sides), list(names.values()), *ids)
        if dry_run or not (whole or sides or names):
            return gone
        if not confirm(gone):
            raise InputError("nothing was forgotten")
        with store.changing(voices=True):
            erasure.hand_on_names(store, going)
            erasure.erase_sides(store, partly, sides)
            erasure.erase_calls(store, whole)
            for name in names:
                voices.remove_name(store, name)
        publish(store, unheard)
        remove_error_log(store)  # it names calls
        remove_noted_scratch(folder)
        held = held_exports(store)
    if held:
        raise FileHeldError(
            f"{held[0]} is open in another program, so it still lists what was forgotten",
            hint="close it, and then use 'earmark run' to write it again",
        )
    with open_for_reading(folder) as store:
        if is_unscrubbed(store):
            notify("Another command is still reading the old data. Its bytes leave the file with the next run.")
    return gone


def _names(store: Store, labels: list[str], people: set[int], going: set[int], notify: Notify) -> dict[int, str]:
    """The names to remove. `people` are the sides of the speakers to forget, and `going` all the sides that go."""
    known, theirs = voices.all_names(store), voices.names_on_sides(store, people)
    names = {number: known[number] for label in labels if (number := voices.name_number(store, label))}
    for number, stays in voices.names_on_sides(store, going).items():
        if stays and number in theirs:
            notify(f"'{known[number]}' is also the name of other sides, which stay: forget the name to remove them all")
        elif not stays and (number in theirs or not voices.has_samples(store, number)):
            names[number] = known[number]
    return names
