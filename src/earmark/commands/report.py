"""`report`: a copy of the archive's report to send, with voice samples if they are asked for."""

from pathlib import Path

from earmark.archive.database import open_for_reading
from earmark.archive.outputs.case_file import render_case_file
from earmark.archive.outputs.report import render_report, voice_samples
from earmark.archive.side_table import SideTable
from earmark.archive.speakers import Speakers
from earmark.archive.voices import all_names
from earmark.core.errors import InputError
from earmark.core.files import PathLike, replacing
from earmark.core.progress import Notify, warn
from earmark.core.words import count


def report(
    archive: PathLike, output: PathLike, *, audio: bool = False, speaker: str | None = None, notify: Notify = warn
) -> Path:
    """Write the report to a new HTML file. `audio` adds a few seconds of each of the main speakers.

    With `speaker`, it is that person's case file, which always has their samples.
    """
    if (target := Path(output)).exists():
        raise InputError(f"{target} exists: choose another name")
    with open_for_reading(Path(archive)) as store:
        table = SideTable.load(store)
        if speaker:
            page, missing = render_case_file(store, table, speaker)
        else:
            people = Speakers(table, all_names(store))
            samples, missing = voice_samples(store, table, people) if audio else ([], [])
            page = render_report(store, table, people, samples, missing)
    if missing:
        calls = ", ".join(dict.fromkeys(missing))
        notify(f"{count(len(missing), 'sample')} could not be made, since these recordings were not found: {calls}")
    with replacing(target, private=True) as partial:
        partial.write_text(page, "utf-8", "replace")
    return target
