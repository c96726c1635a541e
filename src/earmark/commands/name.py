"""`name`: name a speaker of the archive."""

from earmark.commands.enroll import Enrolled, enroll
from earmark.core.files import PathLike
from earmark.core.progress import Notify, warn


def name(archive: PathLike, speaker: str, name: str, *, notify: Notify = warn) -> Enrolled:
    """Name a speaker of the archive. It is a correction, which `undo` takes back."""
    return enroll(archive, name, speaker=speaker, notify=notify)
