"""`export`: a speaker-labelled corpus, in the formats that other tools read."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earmark.archive.database import open_for_reading
from earmark.archive.outputs.corpus import WITH_AUDIO, write_corpus
from earmark.archive.outputs.corpus_filters import Filters
from earmark.core.errors import InputError
from earmark.core.files import PathLike, refuse_used_folder
from earmark.core.options import ExportFormat, parse_choice
from earmark.core.progress import Notify, Progress, silent, warn
from earmark.core.timeline import Seconds
from earmark.core.words import as_list


@dataclass(frozen=True)
class Exported:
    folder: Path
    calls: int
    speakers: int
    seconds: Seconds  # of speech
    lost: dict[str, int]  # the speakers that each filter removed entirely
    missing: list[str]  # calls whose recordings have gone or changed, and which the formats with audio lack


def export(
    archive: PathLike,
    output: PathLike,
    *,
    formats: str | Iterable[str] = (),
    speaker: str | Iterable[str] = (),
    where: str | Iterable[str] = (),
    min_confidence: float = 0,
    min_seconds: Seconds = 0,
    max_seconds: Seconds | None = None,
    skip_repeats: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> Exported:
    """Write a folder for each of `formats`, by default all but the voiceprints, into the new folder `output`."""
    folder, longest = Path(output), math.inf if max_seconds is None else max_seconds
    chosen = {own for text in as_list(formats) for word in text.split(",") if (own := parse_choice(ExportFormat, word))}
    chosen = chosen or set(ExportFormat) - {ExportFormat.VOICEPRINTS}
    if not (0 <= min_confidence <= 1 and 0 <= min_seconds <= longest):
        raise InputError("the confidence must lie between 0 and 1, and the lengths be seconds, the least first")
    refuse_used_folder(folder)
    with open_for_reading(Path(archive)) as store:
        filters = Filters(min_confidence, min_seconds, longest, skip_repeats)
        kept = filters.apply(store, as_list(where), as_list(speaker), notify)
    if not kept:
        raise InputError("no speech passes these filters")
    missing = write_corpus(Path(archive), folder, chosen, kept, jobs, progress)
    if missing:
        notify(
            str(missing[0].call.recording.source.gone_error())
            + f" ({len(missing):,} calls lack audio)" * (len(missing) > 1)
        )
    speakers, lost = filters.losses(overlap=chosen <= WITH_AUDIO)
    seconds = sum(t.end - t.start for own in kept for _, t in (own.utterances if chosen <= WITH_AUDIO else own.turns))
    return Exported(folder, len(kept), speakers, seconds, lost, [own.call.id for own in missing])
