"""`diarize`: who spoke when in one call."""

from dataclasses import dataclass, replace
from pathlib import Path

from earmark.audio.decode import load_audio
from earmark.audio.discover import call_id
from earmark.errors import InputError
from earmark.files import PathLike, optional_path
from earmark.jobs.given import load_given, parse_given
from earmark.options import DOUBTFUL_BELOW, DiarizerName, check_speakers
from earmark.parallel import on_one_thread
from earmark.progress import Notify, Progress, silent, warn
from earmark.results import Status
from earmark.systems import choose_system, forcing
from earmark.timeline import Seconds, Turn


@dataclass(frozen=True)
class Diarization:
    call: str
    seconds: Seconds
    status: Status
    confidence: float | None  # the probability that under 1% of the speech has the wrong speaker
    reason: str  # empty when the status is ok
    turns: list[Turn]  # the voice heard first is "A"


def diarize(
    call: PathLike,
    *,
    model: PathLike | None = None,
    diarizer: DiarizerName | str | None = None,
    speakers: int | None = None,
    speech: PathLike | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> Diarization:
    """Split one recording into turns, exactly as `run` would, without an archive."""
    path = Path(call)
    check_speakers(speakers)
    if not path.is_file():
        raise InputError(f"{path} is not a file" + (": use 'earmark run' for a folder" if path.is_dir() else ""))
    name = call_id(Path(path.name))
    given = parse_given(load_given(optional_path(speech), None, [name], notify).get(name, ""))
    channels = load_audio(path)
    system, _ = choose_system(model, diarizer, progress=progress, notify=notify)
    with on_one_thread():
        analysis = replace(forcing(system, speakers or None).pipeline(), voice=None).analyse(channels, given)
    status = analysis.status(DOUBTFUL_BELOW)
    reason = "" if status is Status.OK else analysis.reason
    return Diarization(name, analysis.seconds, status, analysis.confidence, reason, analysis.turns())
