"""Raw and normalised scores of the two-wire paper's systems, several of them in one pass over the audio."""

from collections.abc import Sequence

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.options import DetectorName, Norm
from earmark.core.parallel import in_threads, on_one_thread
from earmark.detectors.paper.model import TwoWireModel
from earmark.detectors.paper.systems import PAPER_SYSTEMS, Enrolment, ScoredSession, TargetModels


class SystemBank:
    """Some of the paper's systems, with the same voices enrolled in each."""

    def __init__(
        self, model: TwoWireModel, voices: Sequence[Enrolment], detectors: Sequence[DetectorName], jobs: int | None
    ) -> None:
        self.model, self._targets = model, TargetModels(model, voices)
        with on_one_thread():
            self._scorers = [PAPER_SYSTEMS[name](self._targets) for name in detectors]
        self._impostors = np.array(list(in_threads(self.raw_scores, model.impostors.sessions, jobs)))  # for Z-norm

    def raw_scores(self, session: Floats) -> Floats:
        """(detector, target), where the T-norm cohort follows the voices."""
        scored = ScoredSession(self._targets, session)
        return np.array([score(scored) for score in self._scorers], float)

    def normalised(self, scores: Floats, norm: Norm) -> Floats:
        """(..., detector, voice) scores, from `raw_scores` of any number of sessions."""
        voices, impostors = self._targets.voices, self._impostors
        if norm in (Norm.T, Norm.TZ):
            scores, impostors = (_standardised(own, own[..., voices:], axis=-1) for own in (scores, impostors))
        if norm in (Norm.Z, Norm.TZ):
            scores = _standardised(scores, impostors, axis=0)
        return scores[..., :voices]


def _standardised(scores: Floats, cohort: Floats, axis: int) -> Floats:
    standard: Floats = (scores - cohort.mean(axis, keepdims=True)) / (cohort.std(axis, keepdims=True) + 1e-9)
    return standard
