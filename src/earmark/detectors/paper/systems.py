"""The two-wire paper's systems: how each enrols its targets, and how it then scores a test session."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.options import DetectorName
from earmark.detectors.paper.frames import FrameScores
from earmark.detectors.paper.front_end import features, taking_turns
from earmark.detectors.paper.model import TwoWireModel, adapt, session_statistics
from earmark.detectors.paper.supervectors import Distances, Weighting, by_difference, by_ratio, unweighted
from earmark.detectors.paper.svm import LinearSvms
from earmark.numerics.adaptation import AdaptedGmms, Alignment
from earmark.numerics.baum_welch import BaumWelchStatistics

FRAME_RELEVANCE = 8.0
VIRTUAL_SESSIONS = 16  # for each real one
DOMINANCE = 0.4, 0.9  # the least and most that the target speaks in them
PARTNERS = 8


@dataclass(frozen=True)
class Enrolment:
    """One voice's clean sessions and, if they are known, the summed calls that they are sides of."""

    sessions: Sequence[Floats]
    summed: Sequence[Floats] = ()


class TargetModels:
    """The targets' statistics, each computed when a system first needs it. The T-norm cohort follows the voices."""

    def __init__(self, model: TwoWireModel, voices: Sequence[Enrolment]) -> None:
        self.model, self.voices = model, len(voices)
        self.enrolments = [*voices, *(Enrolment([session]) for session in model.models.sessions)]

    @cached_property
    def statistics(self) -> BaumWelchStatistics:
        """Of each target's sessions together."""
        ubm = self.model.ubm
        return BaumWelchStatistics.joined([session_statistics(ubm, own.sessions).pooled() for own in self.enrolments])

    @cached_property
    def svm_statistics(self) -> list[BaumWelchStatistics]:
        """For each target, of each of its sessions."""
        return [session_statistics(self.model.svm_ubm, own.sessions) for own in self.enrolments]

    @cached_property
    def frame_models(self) -> AdaptedGmms:
        return adapt(self.model.ubm, self.statistics, FRAME_RELEVANCE)


class ScoredSession:
    """One test session against the targets. What several systems need is computed once."""

    def __init__(self, targets: TargetModels, session: Floats) -> None:
        self._targets, self._model, self._features = targets, targets.model, features(session)

    @cached_property
    def frames(self) -> FrameScores:
        return FrameScores(self._targets.frame_models, self._alignment)

    @cached_property
    def mixture(self) -> AdaptedGmms:
        return adapt(self._model.ubm, self._alignment.statistics)

    @cached_property
    def top_mixtures(self) -> AdaptedGmms:
        return adapt(self._model.ubm, self._alignment.statistics_of_each(self.frames.best_frames))

    @cached_property
    def svm_vector(self) -> Floats:
        ubm = self._model.svm_ubm
        # Training fits one UBM of each size, so two of the same size are the same.
        shared = len(ubm.weights) == len(self._model.ubm.weights)
        mixture = self.mixture if shared else adapt(ubm, Alignment.of(ubm, self._features).statistics)
        vector: Floats = self._model.nap(mixture)[0]
        return vector

    @cached_property
    def _alignment(self) -> Alignment:
        return Alignment.of(self._model.ubm, self._features)


type SessionScorer = Callable[[ScoredSession], Floats]
"""Gives a raw score for each target."""

type SvmTraining = Callable[[TargetModels], tuple[list[BaumWelchStatistics], list[AdaptedGmms]]]
"""Gives each target's statistics, and the mixtures that are its positive examples."""


def _gmm_system(targets: TargetModels, *, average: Callable[[FrameScores], Floats]) -> SessionScorer:
    """Section 4: an average of the frames' log-likelihood ratios."""
    return lambda session: average(session.frames)


def _supervector_system(
    targets: TargetModels, *, inter_session: bool, weighting: Weighting = unweighted, top_frames: bool = False
) -> SessionScorer:
    """Sections 2.2 and 5.1. With `top_frames`, the session's supervector is made from top-F frames, as in 4.3."""
    covariances = [own if inter_session else own.even() for own in targets.model.covariances]
    distances = Distances(adapt(targets.model.ubm, targets.statistics), covariances, weighting)
    return lambda session: distances.scores(session.top_mixtures if top_frames else session.mixture)


def _on_clean_sessions(targets: TargetModels) -> tuple[list[BaumWelchStatistics], list[AdaptedGmms]]:
    return targets.svm_statistics, [adapt(targets.model.svm_ubm, own) for own in targets.svm_statistics]


def _on_summed_calls(targets: TargetModels) -> tuple[list[BaumWelchStatistics], list[AdaptedGmms]]:
    ubm, cohort = targets.model.svm_ubm, targets.model.models.sessions
    statistics = [session_statistics(ubm, own.summed or _simulated_calls(own, cohort)) for own in targets.enrolments]
    return statistics, [adapt(ubm, own) for own in statistics]


def _on_virtual_sessions(targets: TargetModels) -> tuple[list[BaumWelchStatistics], list[AdaptedGmms]]:
    statistics, mixtures = _on_clean_sessions(targets)
    partners = adapt(targets.model.svm_ubm, BaumWelchStatistics.joined(statistics[targets.voices :]))
    return statistics, [_virtual_sessions(partners, own) for own in mixtures]


def _svm_system(
    targets: TargetModels, *, weighting: Weighting = unweighted, training: SvmTraining = _on_clean_sessions
) -> SessionScorer:
    """Sections 2.3 and 5.2: an SVM for each target, against the cohort's sessions of other speakers."""
    model, speakers, (statistics, mixtures) = targets.model, targets.model.models.speakers, training(targets)
    positives = [model.nap(own) for own in mixtures]
    background = np.array([own[number % len(own)] for number, own in enumerate(positives[targets.voices :])])
    usable = np.vstack([np.ones((targets.voices, len(speakers)), bool), speakers[:, None] != speakers])
    weights = weighting(adapt(model.svm_ubm, BaumWelchStatistics.joined([own.pooled() for own in statistics])))
    svms = LinearSvms.fitted(positives, background, usable, weights)
    return lambda session: svms.margins(session.svm_vector)


PAPER_SYSTEMS: dict[DetectorName, Callable[[TargetModels], SessionScorer]] = {
    DetectorName.GMM: partial(_gmm_system, average=FrameScores.plain),
    DetectorName.GMM_TOP: partial(_gmm_system, average=FrameScores.top),
    DetectorName.GMM_EXPECTED: partial(_gmm_system, average=FrameScores.expected),
    DetectorName.GMM_DISCRIMINATIVE: partial(_gmm_system, average=FrameScores.discriminative),
    DetectorName.SUPERVECTOR: partial(_supervector_system, inter_session=False),
    DetectorName.SUPERVECTOR_RATIO: partial(_supervector_system, inter_session=False, weighting=by_ratio),
    DetectorName.SUPERVECTOR_DIFFERENCE: partial(_supervector_system, inter_session=False, weighting=by_difference),
    DetectorName.SUPERVECTOR_TOP: partial(_supervector_system, inter_session=False, top_frames=True),
    DetectorName.ISIS: partial(_supervector_system, inter_session=True),
    DetectorName.ISIS_RATIO: partial(_supervector_system, inter_session=True, weighting=by_ratio),
    DetectorName.ISIS_DIFFERENCE: partial(_supervector_system, inter_session=True, weighting=by_difference),
    DetectorName.ISIS_TOP: partial(_supervector_system, inter_session=True, top_frames=True),
    DetectorName.SVM: _svm_system,
    DetectorName.SVM_RATIO: partial(_svm_system, weighting=by_ratio),
    DetectorName.SVM_DIFFERENCE: partial(_svm_system, weighting=by_difference),
    DetectorName.SVM_SUMMED: partial(_svm_system, training=_on_summed_calls),
    DetectorName.SVM_VIRTUAL: partial(_svm_system, training=_on_virtual_sessions),
}


def _simulated_calls(target: Enrolment, cohort: Sequence[Floats]) -> list[Floats]:
    return [taking_turns(own, [cohort[n] for n in _draw(len(own), len(cohort), PARTNERS)]) for own in target.sessions]


def _virtual_sessions(partners: AdaptedGmms, sessions: AdaptedGmms) -> AdaptedGmms:
    own = np.arange(len(sessions.weights)).repeat(VIRTUAL_SESSIONS)
    chosen = _draw(int(sessions.weights[0].argmax()), len(partners.weights), VIRTUAL_SESSIONS)
    dominance = np.linspace(*DOMINANCE, VIRTUAL_SESSIONS, dtype=np.float32)
    return sessions[own].mixed(partners[np.resize(chosen, len(own))], np.resize(dominance, len(own)))


def _draw(seed: int, choices: int, count: int) -> Ints:
    """Random indices. The seed comes from the target, so that its model does not depend on the other targets."""
    return np.random.default_rng(seed).integers(choices, size=count)
