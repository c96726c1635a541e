"""`merge`: say that several speakers are one person."""

from collections.abc import Iterable
from pathlib import Path

from earmark.archive import voices
from earmark.archive.correcting import Correction, apply_correction
from earmark.archive.corrections import Kind, StoredCorrection
from earmark.archive.database import open_for_changing
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.words import as_list


def merge(archive: PathLike, speakers: Iterable[str]) -> Correction:
    """Say that these speakers, by id or name, are one person."""
    with open_for_changing(Path(archive)) as store:
        sides = sorted({side for label in as_list(speakers) for side in voices.sides_of(store, label)})
        if voices.count_speakers(store, sides) < 2:
            raise InputError("give two or more speakers that are not one already")
        return apply_correction(store, StoredCorrection(Kind.MERGE, sides))
