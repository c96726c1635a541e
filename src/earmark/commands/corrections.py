"""`corrections`: list what the user has corrected."""

from pathlib import Path

from earmark.archive.correcting import Correction, describe_correction
from earmark.archive.corrections import load_corrections
from earmark.archive.database import open_for_reading
from earmark.core.files import PathLike


def corrections(archive: PathLike) -> list[Correction]:
    """List the corrections that are in force, oldest first."""
    with open_for_reading(Path(archive)) as store:
        return [describe_correction(store, fact) for fact in load_corrections(store)]
