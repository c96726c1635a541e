"""`split`: say that in some calls a speaker is another person."""

from collections.abc import Iterable
from pathlib import Path

from earmark.archive import voices
from earmark.archive.correcting import Correction, apply_correction
from earmark.archive.corrections import Kind, StoredCorrection
from earmark.archive.database import open_for_changing
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.words import as_list


def split(archive: PathLike, speaker: str, calls: str | Iterable[str]) -> Correction:
    """Say that the speaker's sides in these calls are someone else: one other person."""
    with open_for_changing(Path(archive)) as store:
        own, leaving = voices.sides_of(store, speaker), set[int]()
        for call in as_list(calls):
            if not (found := set(voices.sides_in_call(store, call)).intersection(own)):
                raise InputError(
                    f"{speaker} is not heard in a call '{call}'", hint="see 'earmark calls ARCHIVE --speaker'"
                )
            leaving |= found
        # Given by its id, a speaker may share its name with others, who are that person too.
        name = next(iter(voices.names_on_sides(store, leaving)), None)
        staying = sorted({*own, *(voices.sides_named(store, name) if name else ())} - leaving)
        if not leaving or not (staying or name):
            raise InputError(f"give some of the calls of {speaker}, but not all")
        kind = Kind.SPLIT if staying else Kind.NOT
        return apply_correction(store, StoredCorrection(kind, sorted(leaving), staying, denied=name))
