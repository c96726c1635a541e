"""`edit`: correct a call's turns."""

from collections.abc import Iterable
from pathlib import Path

from earmark.archive import voices as archive_voices
from earmark.archive.correcting import Correction
from earmark.archive.database import open_for_changing
from earmark.archive.edits import CUT, NEW, Move
from earmark.archive.records import Call
from earmark.archive.store import Store
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.timeline import Seconds
from earmark.ingest.editing import edit_call


def edit(
    archive: PathLike,
    call: str,
    *,
    give: Iterable[tuple[Seconds, Seconds, str | int]] = (),
    cut: Iterable[tuple[Seconds, Seconds]] = (),
    of: str | int | None = None,
    voices: int | None = None,
) -> Correction:
    """Correct who spoke when in a call, which is then marked as checked.

    Each of `give` is a start, an end and a voice: a side's number, a speaker's name or id, or "new". `of` limits the
    changes to one voice's speech. `voices` splits the rest again among that many, from all the turns given so far.
    """
    with open_for_changing(Path(archive)) as store:
        own = store.call(call)
        source = None if of is None else _side(store, own, of)
        moves = [Move(start, end, source, NEW if to == "new" else _side(store, own, to)) for start, end, to in give]
        return edit_call(store, own, moves + [Move(start, end, source, CUT) for start, end in cut], voices)


def _side(store: Store, call: Call, voice: str | int) -> int:
    by_number = dict(enumerate(call.side_ids, 1)).get(int(voice)) if str(voice).isdecimal() else None
    sides = [by_number] if by_number else [] if str(voice).isdecimal() else archive_voices.sides_of(store, str(voice))
    if found := set(sides).intersection(call.side_ids):
        return min(found)
    has = ", ".join(f"{number} ({label})" for number, label in enumerate(call.speakers, 1)) or "none"
    raise InputError(f"{call.id} has no voice '{voice}'. Its voices are {has}, and 'new' makes another")
