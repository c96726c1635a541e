"""`verify`: whether the voice in one recording is heard in another."""

from earmark.archive.detection import FrameDetector, Recorded, enrolled_sessions
from earmark.archive.voices import Voice
from earmark.audio.source import Audio, Source
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.options import DetectorName, Norm
from earmark.core.progress import Notify, Progress, silent, warn
from earmark.core.words import call_id
from earmark.detectors.hits import Hit, choose_detector, locate
from earmark.detectors.paper.scoring import Enrolment
from earmark.detectors.voiceprints import Vectors, matches, to_rows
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
    """The score that `search` would give. `voice` holds one person, and `call` may hold two."""
    name, norm = choose_detector(detector, norm, by_side)
    sample, source = Source.of(voice, "voice"), Source.of(call, "call").require_file()
    system, _ = choose_system(model, None, progress=progress, notify=notify)
    sought = Voice(sample.name.stem, read_samples([sample], system, side, 1, progress))
    analysis, path = analyse(source, system), source.path
    scorer = system.scorer()
    vectors, point = Vectors(to_rows([(0, analysis, range(len(analysis.sides)))], scorer), scorer), sought.point(scorer)
    if not (len(vectors.calls) and point):
        raise InputError(f"{path} has under a second of speech from any one voice, and a second is needed")
    located = vectors.score(point)
    scores = located.scores
    if name is not DetectorName.VOICEPRINT:
        frames = FrameDetector(system.trained().two_wire, name, norm, by_side)
        enrolment = Enrolment([session for _, session in enrolled_sessions(sought)])
        (scores,) = frames.score([enrolment], [Recorded(source, source.digest(), analysis)], None, silent)
    found, listen = locate(analysis, located, 0)
    label = list(analysis.sides_by_label())[found]
    return Hit(
        sought.name,
        call_id(source.name),
        path,
        float(scores[0]),
        bool(matches(scores)[0]),
        found + 1,
        label,
        listen,
    )
