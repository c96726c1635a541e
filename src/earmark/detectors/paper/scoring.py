"""Scoring sessions against enrolled voices with the two-wire paper's detectors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.options import DetectorName, Norm
from earmark.core.parallel import in_threads, on_one_thread
from earmark.core.progress import Progress, counted
from earmark.detectors.paper.frames import FrameScores
from earmark.detectors.paper.front_end import features, taking_turns
from earmark.detectors.paper.model import TwoWireModel, adapt, tally
from earmark.detectors.paper.supervectors import Distances, Weighting, by_difference, by_ratio, unweighted
from earmark.detectors.paper.svm import Machines
from earmark.numerics.adaptation import Adapted, Alignment, Tallies

FRAME_RELEVANCE = 8.0
VIRTUAL_SESSIONS = 16  # for each real one
DOMINANCE = 0.4, 0.9  # the least and most that the target speaks in them
PARTNERS = 8

Call = TypeVar("Call")


@dataclass(frozen=True)
class Enrolment:
    """One voice's clean sessions and, if they are known, the summed calls that they are sides of."""

    sessions: Sequence[Floats]
    summed: Sequence[Floats] = ()


class Trial:
    """One session against a panel's targets. What several detectors need is worked out once."""

    def __init__(self, panel: "Panel", session: Floats) -> None:
        self._panel, self._model, self._features = panel, panel.model, features(session)

    @cached_property
    def frames(self) -> FrameScores:
        return FrameScores(self._panel.frame_models, self._alignment)

    @cached_property
    def mixture(self) -> Adapted:
        return adapt(self._model.ubm, self._alignment.tallies)

    @cached_property
    def top_mixtures(self) -> Adapted:
        return adapt(self._model.ubm, self._alignment.tallies_of(self.frames.best_frames))

    @cached_property
    def svm_vector(self) -> Floats:
        ubm = self._model.svm_ubm
        # A UBM's size tells it apart, since training fits one of each size.
        shared = len(ubm.weights) == len(self._model.ubm.weights)
        mixture = self.mixture if shared else adapt(ubm, Alignment.of(ubm, self._features).tallies)
        vector: Floats = self._model.nap(mixture)[0]
        return vector

    @cached_property
    def _alignment(self) -> Alignment:
        return Alignment.of(self._model.ubm, self._features)


class Panel:
    """Detectors made ready for some voices. The T-norm cohort is scored with them, as further targets."""

    def __init__(self, model: TwoWireModel, voices: Sequence[Enrolment], detectors: Sequence[DetectorName]) -> None:
        self.model, self._voices = model, voices
        self._targets = [*voices, *(Enrolment([session]) for session in model.models.sessions)]
        with on_one_thread():
            self._scorers = [self._scorer(name) for name in detectors]
        self._impostors: Floats = np.empty(0)

    def score_calls(
        self,
        calls: Sequence[Call],
        sessions_of: Callable[[Call], Sequence[Floats]],
        jobs: int | None,
        progress: Progress,
    ) -> Iterator[Floats]:
        """For each call, raw scores by (session, detector, target)."""
        self._impostors = np.array(list(in_threads(self.raw_scores, self.model.impostors.sessions, jobs)))
        scores = in_threads(lambda call: np.array(list(map(self.raw_scores, sessions_of(call)))), calls, jobs)
        return counted(scores, "Scoring calls", len(calls), progress)

    def raw_scores(self, session: Floats) -> Floats:
        """(detector, target)."""
        trial = Trial(self, session)
        return np.array([score(trial) for score in self._scorers], float)

    def normalised(self, scores: Floats, norm: Norm) -> Floats:
        """(session, detector, voice), from what `score_calls` gave."""
        voices, impostors = len(self._voices), self._impostors
        if norm in (Norm.T, Norm.TZ):
            scores, impostors = (_standardised(own, own[..., voices:], axis=-1) for own in (scores, impostors))
        if norm in (Norm.Z, Norm.TZ):
            scores = _standardised(scores, impostors, axis=0)
        return scores[..., :voices]

    @cached_property
    def frame_models(self) -> Adapted:
        return adapt(self.model.ubm, self._tallies, FRAME_RELEVANCE)

    def _scorer(self, name: DetectorName) -> Callable[[Trial], Floats]:
        system, _, variant = name.partition("-")
        if system == "gmm":
            return lambda trial: getattr(trial.frames, variant or "plain")()
        weighting = {"ratio": by_ratio, "difference": by_difference}.get(variant, unweighted)
        if system == "svm":
            machines = self._machines(variant, weighting)
            return lambda trial: machines.margins(trial.svm_vector)
        covariances = self.model.covariances
        if system == "supervector":
            covariances = tuple(covariance.even() for covariance in covariances)
        distances = Distances(adapt(self.model.ubm, self._tallies), covariances, weighting)
        return lambda trial: distances.scores(trial.top_mixtures if variant == "top" else trial.mixture)

    @cached_property
    def _tallies(self) -> Tallies:
        return Tallies.joined([tally(self.model.ubm, target.sessions).pooled() for target in self._targets])

    @cached_property
    def _svm_tallies(self) -> list[Tallies]:
        return [tally(self.model.svm_ubm, target.sessions) for target in self._targets]

    def _machines(self, variant: str, weighting: Weighting) -> Machines:
        ubm, speakers, voices = self.model.svm_ubm, self.model.models.speakers, len(self._voices)
        tallies = self._svm_tallies
        if variant == "summed":
            tallies = [tally(ubm, t.summed or self._made_up_calls(t)) for t in self._targets]
        mixtures = [adapt(ubm, own) for own in tallies]
        if variant == "virtual":
            partners = adapt(ubm, Tallies.joined(tallies[voices:]))
            mixtures = list(map(partial(_virtual_sessions, partners), mixtures))
        positives = [self.model.nap(own) for own in mixtures]
        background = np.array([own[number % len(own)] for number, own in enumerate(positives[voices:])])
        usable = np.vstack([np.ones((voices, len(speakers)), bool), speakers[:, None] != speakers])
        weights = weighting(adapt(ubm, Tallies.joined([own.pooled() for own in tallies])))
        return Machines.fitted(positives, background, usable, weights)

    def _made_up_calls(self, target: Enrolment) -> list[Floats]:
        cohort = self.model.models.sessions
        return [taking_turns(s, [cohort[n] for n in _draw(len(s), len(cohort), PARTNERS)]) for s in target.sessions]


def _standardised(scores: Floats, cohort: Floats, axis: int) -> Floats:
    standard: Floats = (scores - cohort.mean(axis, keepdims=True)) / (cohort.std(axis, keepdims=True) + 1e-9)
    return standard


def _virtual_sessions(partners: Adapted, sessions: Adapted) -> Adapted:
    own = np.arange(len(sessions.weights)).repeat(VIRTUAL_SESSIONS)
    chosen = _draw(int(sessions.weights[0].argmax()), len(partners.weights), VIRTUAL_SESSIONS)
    dominance = np.linspace(*DOMINANCE, VIRTUAL_SESSIONS, dtype=np.float32)
    return sessions[own].mixed(partners[np.resize(chosen, len(own))], np.resize(dominance, len(own)))


def _draw(seed: int, choices: int, count: int) -> Ints:
    """Seeded by the target itself, so that its model does not depend on what else is searched for."""
    return np.random.default_rng(seed).integers(choices, size=count)
