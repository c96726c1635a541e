"""The seam for detectors, which score known voices against calls.

It stands apart from the other seams because they load SciPy, which a search by name has no need of.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.timeline import Seconds


@dataclass(frozen=True)
class EnrolmentSession:
    """A known person's speech on one occasion: a sample, or a side of a call."""

    voiceprint: Floats | None  # None if it has none of the present model
    seconds: Seconds
    load_cepstra: Callable[[], Floats | None]  # for detectors that score frames. None if the audio has gone
    call: int = 0  # the number of the call that it is a side of


@dataclass(frozen=True)
class Target:
    """Someone to look for."""

    name: str
    sessions: Sequence[EnrolmentSession]  # the samples, and then the sides, longest first
    fallback: Sequence[EnrolmentSession] = ()  # voiceprints for a call that holds all of `sessions`
    summed: Sequence[Floats] = ()  # the cepstra of the summed calls that `sessions` are sides of, if they are known


@dataclass(frozen=True)
class CallCepstra:
    sessions: Sequence[Floats]  # each is (frame, cepstrum)
    by_side: bool  # there is a session for each side, and not one of the summed call


type CepstraLoader = Callable[[], CallCepstra | None]
"""Reads one call's audio, and gives None if it has gone. Any thread may call it."""


@dataclass(frozen=True, eq=False)
class SearchedCalls:
    """The calls to score, in both the forms that detectors read. Each has a number."""

    rows: np.ndarray  # their voiceprints, as `detectors.voiceprints.to_rows` gives them
    cepstra_loaders: Callable[[Ints], Sequence[CepstraLoader]]  # for the calls with these numbers
    among: Ints | None = None  # the numbers of the only calls that are wanted


@dataclass(frozen=True)
class CallScores:
    """One target against the calls. The scores of sides and segments say where in a call the voice is."""

    calls: Ints  # (call,): their numbers
    scores: Floats  # (call,): log-likelihood ratios. NaN for a call that is not wanted or cannot be scored
    penalty: float  # how much higher a match must score, since many of these calls' speakers resemble the target
    sides: Floats  # (call, side): minus infinity where a call has no such side
    segment_rows: Ints  # (call,): its row in `segments`, if they count for more than its sides; else -1
    segments: Floats  # (doubtful call, segment)


class Detector(Protocol):
    def score(self, calls: SearchedCalls) -> Iterator[CallScores]:
        """The scores of each target that the detector was made for, in order.

        A call is scored without any enrolment session that came from it, which would only find itself. If no session
        is left, it scores 0.
        """
