"""`name`: name a speaker of the archive, or change a name."""

from pathlib import Path

from earmark.archive import voices
from earmark.archive.correcting import taking_effect
from earmark.archive.corrections import Kind, StoredCorrection, add_correction
from earmark.archive.database import open_for_changing
from earmark.archive.store import Store
from earmark.commands.enroll import Enrolled, add_to_name, describe_name
from earmark.core.errors import NameInUseError
from earmark.core.files import PathLike
from earmark.core.progress import Notify, warn
from earmark.core.words import count


def name(archive: PathLike, speaker: str, name: str, *, same: bool = False, notify: Notify = warn) -> Enrolled:
    """Name a speaker who is given by id, or rename one who is given by name. `undo` takes either back.

    A name that another speaker bears is refused, unless `same` says that the two are one person.
    """
    name = voices.checked_name(name)
    with open_for_changing(Path(archive)) as store:
        sides, wanted = set(voices.sides_of(store, speaker)), voices.name_number(store, name)
        bearers = set(voices.sides_named(store, wanted)) if wanted else set()
        renamed = wanted if wanted and sides and sides <= bearers else voices.name_number(store, speaker)
        if renamed and wanted in (None, renamed) and voices.all_names(store)[renamed] != name:
            taking_effect(store, lambda: _rename(store, renamed, name))
            return describe_name(store, renamed, name)
        if not (same or sides <= bearers) and bearers - sides:
            raise NameInUseError(
                f"'{name}' is already the name of a speaker in {count(len(bearers - sides), 'call')}",
                hint=f"if {speaker} is the same person, pass --same",
            )
        return add_to_name(store, name, speaker, [], [], notify)


def _rename(store: Store, number: int, text: str) -> int:
    former, sides = voices.all_names(store)[number], voices.sides_named(store, number)
    voices.set_name_text(store, number, text)
    voices.add_name(store, text)  # it is the user's now, whatever the log comes to say
    return add_correction(store, StoredCorrection(Kind.RENAME, sides[:1], name=number, former_name=former))
