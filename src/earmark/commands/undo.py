"""`undo`: take a correction back."""

from pathlib import Path

from earmark.archive import voices
from earmark.archive.correcting import Correction, describe_correction
from earmark.archive.corrections import load_corrections, remove_correction
from earmark.archive.database import open_for_changing
from earmark.archive.publish import publish
from earmark.core.errors import InputError
from earmark.core.files import PathLike


def undo(archive: PathLike, number: int | None = None) -> Correction:
    """Take back the correction with this number, or else the last."""
    with open_for_changing(Path(archive)) as store:
        facts = [fact for fact in load_corrections(store) if number in (None, fact.number)]
        if not facts:
            raise InputError(f"there is no correction {number or 'to undo'}: see 'earmark corrections ARCHIVE'")
        undone = describe_correction(store, fact := facts[-1])
        with store.changing(voices=fact.joins):
            remove_correction(store, fact)
            if fact.name:
                voices.remove_name_if_undefined(store, fact.name)
        publish(store)
    return undone
