"""The two-wire paper's systems as detectors: enrolment from audio, calibration, and one score for each call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.detector import CallScores, CepstraLoader, Detector, SearchedCalls, Target
from earmark.core.errors import InputError
from earmark.core.options import DetectorName, Norm
from earmark.core.parallel import in_threads
from earmark.core.progress import Progress, counted
from earmark.detectors.paper.model import TwoWireModel
from earmark.detectors.paper.scoring import SystemBank
from earmark.detectors.paper.systems import Enrolment
from earmark.detectors.voiceprints import combine_sides

MAX_ENROLMENT_SESSIONS = 8  # more sides than this are not read


class PaperBackEnd:
    """What the paper's detectors share for one set of targets. All that were asked for score the calls in one pass."""

    def __init__(
        self, model: TwoWireModel, targets: Sequence[Target], locator: Detector, jobs: int | None, progress: Progress
    ) -> None:
        """`locator` says where in a call the voice is, which a score of summed audio cannot."""
        self.locator, self._model, self._jobs, self._progress = locator, model, jobs, progress
        loaded = [_load_sessions(target) for target in targets]
        self._enrolments = [
            Enrolment([cepstra for _, cepstra in own], target.summed)
            for target, own in zip(targets, loaded, strict=True)
        ]
        # A target is enrolled again without each call that it has a session in. -1 marks that nothing is left.
        self._without: list[dict[int, int]] = [{} for _ in targets]
        for own, without in zip(loaded, self._without, strict=True):
            for call in sorted({call for call, _ in own} - {0}):
                rest = [cepstra for other, cepstra in own if other != call]
                without[call] = len(self._enrolments) if rest else -1
                self._enrolments += [Enrolment(rest)] if rest else []
        self._wanted: list[tuple[DetectorName, Norm]] = []
        self._scores: dict[tuple[SearchedCalls, DetectorName, Norm], Floats] = {}

    def detector(self, name: DetectorName, norm: Norm) -> Detector:
        self._wanted.append((name, norm))
        return PaperDetector(self, name, norm)

    def scores(self, calls: SearchedCalls, numbers: Ints, name: DetectorName, norm: Norm) -> Floats:
        """(target, call) log-likelihood ratios, for the calls with these `numbers`."""
        if (calls, name, norm) not in self._scores:
            self._scores = self._score_all(calls, numbers)
        every = self._scores[calls, name, norm]
        scores = every[: len(self._without)].copy()
        for target, without in enumerate(self._without):
            for call, enrolment in without.items():
                scores[target, numbers == call] = every[enrolment, numbers == call] if enrolment >= 0 else 0
        return scores

    def _score_all(self, calls: SearchedCalls, numbers: Ints) -> dict[tuple[SearchedCalls, DetectorName, Norm], Floats]:
        names = list(dict.fromkeys(name for name, _ in self._wanted))
        bank = SystemBank(self._model, self._enrolments, names, self._jobs)

        def score_call(load: CepstraLoader) -> Floats:
            if not ((call := load()) and call.sessions):
                return np.full((len(self._wanted), len(self._enrolments)), np.nan)
            raw = np.array([bank.raw_scores(session) for session in call.sessions])
            normalised = {norm: bank.normalised(raw, norm) for norm in {norm for _, norm in self._wanted}}
            ratios = [
                self._model.calibrated(normalised[norm][:, names.index(name)], name, norm, one_side=call.by_side).T
                for name, norm in self._wanted
            ]
            return combine_sides(np.array(ratios))

        scored = in_threads(score_call, calls.cepstra_loaders(numbers), self._jobs)
        scores = np.array(list(counted(scored, "Scoring calls", len(numbers), self._progress)))
        scores = scores.reshape(len(numbers), len(self._wanted), len(self._enrolments))
        return {(calls, name, norm): scores[:, n].T for n, (name, norm) in enumerate(self._wanted)}


@dataclass(frozen=True)
class PaperDetector:
    back_end: PaperBackEnd
    name: DetectorName
    norm: Norm

    def score(self, calls: SearchedCalls) -> Iterator[CallScores]:
        by_target = None
        for target, located in enumerate(self.back_end.locator.score(calls)):
            wanted, scores = ~np.isnan(located.scores), np.full(len(located.calls), np.nan)
            if by_target is None:
                by_target = self.back_end.scores(calls, located.calls[wanted], self.name, self.norm)
            scores[wanted] = by_target[target]
            yield replace(located, scores=scores, penalty=0)


def _load_sessions(target: Target) -> list[tuple[int, Floats]]:
    """The cepstra of all its samples and of its first few sides, each with the number of its call."""
    loaded = ((own.call, cepstra) for own in target.sessions if (cepstra := own.load_cepstra()) is not None)
    samples = sum(not session.call for session in target.sessions)
    if not (sessions := list(islice(loaded, max(samples, MAX_ENROLMENT_SESSIONS)))):
        raise InputError(f"this detector needs audio, and no call of '{target.name}' can be read: enrol a sample")
    return sessions
