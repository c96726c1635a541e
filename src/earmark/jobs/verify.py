"""`verify`: whether the voice in one recording is heard in another."""

from pathlib import Path

from earmark.archive.voices import Voice
from earmark.audio.decode import load_audio
from earmark.audio.discover import call_id
from earmark.detectors.voiceprints import Vectors, matches, to_rows
from earmark.errors import InputError
from earmark.files import PathLike, sha256
from earmark.jobs.frame_detectors import FrameDetector, Recorded, enrolment_of
from earmark.jobs.hits import Hit, choose_detector, locate
from earmark.jobs.samples import read_samples
from earmark.options import DetectorName, Norm
from earmark.parallel import on_one_thread
from earmark.progress import Notify, Progress, silent, warn
from earmark.systems import choose_system


def verify(
    voice: PathLike,
    call: PathLike,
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
    sample, path = Path(voice), Path(call)
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    system, _ = choose_system(model, None, progress=progress, notify=notify)
    sought = Voice(sample.stem, read_samples([sample], system, side, 1, progress))
    with on_one_thread():
        analysis = system.pipeline().analyse(load_audio(path))
    scorer = system.scorer()
    vectors, point = Vectors(to_rows([(0, analysis, range(len(analysis.sides)))], scorer), scorer), sought.point(scorer)
    if not (len(vectors.calls) and point):
        raise InputError(f"{path} has under a second of speech from any one voice, and a second is needed")
    located = vectors.score(point)
    scores = located.scores
    if name is not DetectorName.VOICEPRINT:
        frames = FrameDetector(system.trained().two_wire, name, norm, by_side)
        (scores,) = frames.score([enrolment_of(sought)], [Recorded(path, sha256(path), analysis)], None, silent)
    found, listen = locate(analysis, located, 0)
    label = list(analysis.sides_by_label())[found]
    return Hit(
        sought.name,
        call_id(Path(path.name)),
        path,
        float(scores[0]),
        bool(matches(scores)[0]),
        found + 1,
        label,
        listen,
    )
