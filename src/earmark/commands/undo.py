"""`undo`: take a correction back."""

from dataclasses import replace
from pathlib import Path

from earmark.archive import voices
from earmark.archive.correcting import Correction, describe_correction, noting_moves
from earmark.archive.corrections import Kind, StoredCorrection, last_correction, load_corrections, remove_correction
from earmark.archive.database import open_for_changing
from earmark.archive.publish import publish_correction
from earmark.archive.store import Store
from earmark.core.errors import InputError
from earmark.core.files import PathLike


def undo(archive: PathLike, number: int | None = None) -> Correction:
    """Take back the correction with this number, or else the last."""
    with open_for_changing(Path(archive)) as store:
        if not (chosen := load_corrections(store, [last_correction(store) if number is None else number])):
            raise InputError(f"there is no correction {number or 'to undo'}", hint="see 'earmark corrections ARCHIVE'")
        undone = describe_correction(store, fact := chosen[-1])
        with noting_moves(store) as moved:
            with store.changing():
                if fact.kind is Kind.TURNS:
                    from earmark.ingest.editing import undo_edit  # slow to load

                    undo_edit(store, fact.number)
                elif fact.kind is Kind.RENAME:
                    _restore_name(store, fact, load_corrections(store))
                remove_correction(store, fact)
                if fact.name:
                    voices.release_name(store, fact.name)
            publish_correction(store, fact)
    return replace(undone, moved=moved)


def _restore_name(store: Store, fact: StoredCorrection, facts: list[StoredCorrection]) -> None:
    later = [own for own in facts if own.kind is Kind.RENAME and own.name == fact.name and own.number > fact.number]
    if later:
        voices.set_former_name(store, later[0].number, fact.former_name)
    elif voices.name_number(store, fact.former_name) not in (None, fact.name):
        raise InputError(f"'{fact.former_name}' is someone else's name now: change that first")
    elif fact.name:
        voices.set_name_text(store, fact.name, fact.former_name)
