"""Every detector, by name. `search`, `verify` and `experiment` all take theirs from here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from earmark.core.detector import Detector, Target
from earmark.core.errors import InputError
from earmark.core.options import PAPER_DETECTORS, DetectorName, Norm, parse_choice
from earmark.core.progress import Progress
from earmark.detectors.voiceprints import VoiceprintDetector
from earmark.voice.scorer import Scorer

if TYPE_CHECKING:
    from earmark.detectors.paper.detector import PaperBackEnd
    from earmark.detectors.paper.model import TwoWireModel


@dataclass(frozen=True)
class DetectorSetup:
    """Targets, and the models to enrol them with. Detectors that are made from one setup share their work."""

    targets: Sequence[Target]
    scorer: Scorer
    load_two_wire: Callable[[], TwoWireModel]
    jobs: int | None
    progress: Progress

    @cached_property
    def voiceprints(self) -> VoiceprintDetector:
        return VoiceprintDetector(self.targets, self.scorer)

    @cached_property
    def paper(self) -> PaperBackEnd:
        from earmark.detectors.paper.detector import PaperBackEnd  # slow to import, and the default does not use it

        return PaperBackEnd(self.load_two_wire(), self.targets, self.voiceprints, self.jobs, self.progress)


def _voiceprint_detector(setup: DetectorSetup, norm: Norm) -> Detector:
    """Its scores are normalised by the scorer's own cohort, whatever `norm` is."""
    return setup.voiceprints


def _paper_detector(name: DetectorName, setup: DetectorSetup, norm: Norm) -> Detector:
    return setup.paper.detector(name, norm)


DETECTORS: dict[DetectorName, Callable[[DetectorSetup, Norm], Detector]] = {
    DetectorName.VOICEPRINT: _voiceprint_detector,
    **{name: partial(_paper_detector, name) for name in PAPER_DETECTORS},
}


def choose_detector(detector: DetectorName | str, norm: Norm | str | None, by_side: bool) -> tuple[DetectorName, Norm]:
    name = parse_choice(DetectorName, detector) or DetectorName.VOICEPRINT
    if name is DetectorName.VOICEPRINT and (norm or by_side):
        raise InputError("--norm and --by-side are for the two-wire paper's detectors: choose one with --detector")
    return name, parse_choice(Norm, norm) or Norm.TZ
