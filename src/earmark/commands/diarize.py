"""`diarize`: who spoke when in one call."""

from dataclasses import replace

from earmark.audio.source import Audio, Source
from earmark.core.diarization import Diarization
from earmark.core.files import PathLike, optional_path
from earmark.core.options import DOUBTFUL_BELOW, DiarizerName, Status, check_speakers
from earmark.core.progress import Notify, Progress, silent, warn
from earmark.core.words import call_id
from earmark.ingest.given import load_given, parse_given
from earmark.ingest.reading import analyse
from earmark.systems.choice import choose_system, with_speaker_count


def diarize(
    call: Audio,
    *,
    model: PathLike | None = None,
    diarizer: DiarizerName | str | None = None,
    speakers: int | None = None,
    speech: PathLike | None = None,
    raw: str | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> Diarization:
    """Split one recording into turns, exactly as `run` would, without an archive."""
    source = replace(Source.of(call), raw=raw or "").require_file(": use 'earmark run' for a folder")
    check_speakers(speakers)
    name = call_id(source.name)
    given = parse_given(load_given(optional_path(speech), None, [name], notify).get(name, ""))
    system = with_speaker_count(choose_system(model, diarizer, progress=progress, notify=notify)[0], speakers or None)
    analysis = analyse(source, system, given, voiceprints=False)
    status = analysis.status(DOUBTFUL_BELOW)
    reason = "" if status is Status.OK else analysis.reason
    return Diarization(name, analysis.seconds, status, analysis.confidence, reason, analysis.turns())
