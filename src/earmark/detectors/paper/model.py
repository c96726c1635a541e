"""What training makes for the two-wire paper's detectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.options import DetectorName, Norm
from earmark.detectors.paper.front_end import features
from earmark.detectors.paper.supervectors import SessionCovariance
from earmark.numerics.adaptation import AdaptedGmms, Alignment
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.gmm import Gmm

RELEVANCE, WEIGHT_RELEVANCE = 4.0, 4.0


@dataclass(frozen=True)
class Cohort:
    """Sessions of training speakers. They are stored as MFCCs, which are small and serve every system."""

    cepstra: Floats  # (cepstrum, frame), the sessions end to end
    ends: Ints
    speakers: Ints

    @classmethod
    def from_sessions(cls, spoken: Sequence[tuple[int, Floats]]) -> Cohort:
        speakers, sessions = zip(*spoken, strict=True)
        return cls(np.concatenate(sessions).T, np.cumsum(list(map(len, sessions))), np.array(speakers))

    @cached_property
    def sessions(self) -> list[Floats]:
        return np.split(self.cepstra.T.copy(), self.ends[:-1])


@dataclass(frozen=True)
class TwoWireModel:
    ubm: Gmm
    covariances: tuple[SessionCovariance, ...]  # one for each gender, or one for all
    svm_ubm: Gmm
    nuisance: SessionCovariance | None  # for NAP. None means that the single entry of `covariances` serves
    models: Cohort  # for T-norm, and the SVMs' background
    impostors: Cohort  # for Z-norm
    calibrations: dict[str, tuple[float, ...]] = field(default_factory=dict)  # scale and offset

    def nap(self, mixtures: AdaptedGmms) -> Floats:
        return (self.nuisance or self.covariances[0]).projected(mixtures.supervectors)

    def calibrated(self, scores: Floats, detector: DetectorName, norm: Norm, *, one_side: bool) -> Floats:
        scale, offset = self.calibrations[calibration_key(detector, norm, one_side=one_side)]
        return scale * scores + offset


def calibration_key(detector: DetectorName, norm: Norm, *, one_side: bool) -> str:
    return f"{detector} {norm} {'side' if one_side else 'summed'}"


def adapt(ubm: Gmm, statistics: BaumWelchStatistics, relevance: float = RELEVANCE) -> AdaptedGmms:
    return AdaptedGmms.from_statistics(ubm, statistics, relevance, WEIGHT_RELEVANCE)


def session_statistics(ubm: Gmm, sessions: Sequence[Floats]) -> BaumWelchStatistics:
    return BaumWelchStatistics.joined([Alignment.of(ubm, features(session)).statistics for session in sessions])
