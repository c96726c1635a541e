"""`verify`: whether the voice in one recording is heard in another."""

from earmark.archive.detection import single_call, to_target
from earmark.archive.voices import Voice
from earmark.audio.source import Audio, Source
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.options import DetectorName, Norm
from earmark.core.progress import Notify, Progress, silent, warn
from earmark.core.words import call_id
from earmark.detectors.hits import Hit, locate
from earmark.detectors.table import DETECTORS, DetectorSetup, choose_detector
from earmark.detectors.voiceprints import matches
from earmark.ingest.reading import analyse
from earmark.ingest.samples import read_samples
from earmark.systems.choice import choose_system


def verify(
    voice: Audio,
    call: Audio,
    *,
    side: str | None = None,
    detector: DetectorName | str = DetectorName.VOICEPRINT,
    norm: Norm | str | None = None,
    by_side: bool = False,
    model: PathLike | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> Hit:
    """Score one voice against one call, as `search` would. `voice` holds one person, and `call` may hold two."""
    name, norm = choose_detector(detector, norm, by_side)
    sample, source = Source.of(voice, "voice"), Source.of(call, "call").require_file()
    system, _ = choose_system(model, None, progress=progress, notify=notify)
    target = to_target(Voice(sample.name.stem, read_samples([sample], system, side, 1, progress)))
    analysis = analyse(source, system)
    searched = single_call(source, analysis, system.scorer(), by_side=by_side)
    if not len(searched.rows):
        raise InputError(f"{source.path} has under a second of speech from any one voice, and a second is needed")
    setup = DetectorSetup([target], system.scorer(), lambda: system.trained().two_wire, None, silent)
    (scored,) = DETECTORS[name](setup, norm).score(searched)
    found, listen = locate(analysis, scored, 0)
    score, match, label = (
        float(scored.scores[0]),
        bool(matches(scored.scores)[0]),
        list(analysis.sides_by_label())[found],
    )
    return Hit(target.name, call_id(source.name), source.path, score, match, found + 1, label, listen)
