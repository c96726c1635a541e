"""What `search` and `verify` share: the choice of detector, and the description of a call that was scored."""

from dataclasses import dataclass

import numpy as np

from earmark.core.errors import InputError
from earmark.core.options import DetectorName, Norm, Status, parse_choice
from earmark.core.results import Analysis, Side
from earmark.core.timeline import Seconds
from earmark.detectors.voiceprints import CallScores

PLACES_TO_LISTEN = 3
NO_SPEECH_SCORE = -20.0


@dataclass(frozen=True)
class Hit:
    """One voice against one call."""

    voice: str
    call: str
    path: str  # or a URL
    score: float  # the natural logarithm of the likelihood ratio that the voice is in the call
    match: bool
    side: int | None = None  # the likeliest; 1 spoke first. None if the call could not be searched
    speaker: str = ""  # that side's name or id
    listen: tuple[tuple[Seconds, Seconds], ...] = ()  # where that voice is heard best


def choose_detector(detector: DetectorName | str, norm: Norm | str | None, by_side: bool) -> tuple[DetectorName, Norm]:
    name = parse_choice(DetectorName, detector) or DetectorName.VOICEPRINT
    if name is DetectorName.VOICEPRINT and (norm or by_side):
        raise InputError("--norm and --by-side are for the two-wire paper's detectors: choose one with --detector")
    return name, parse_choice(Norm, norm) or Norm.TZ


def unsearched_score(status: Status) -> float:
    """A call without speech holds nobody. One that could not be searched is no evidence either way."""
    return NO_SPEECH_SCORE if status is Status.NO_SPEECH else 0.0


def locate(analysis: Analysis, scores: CallScores, row: int) -> tuple[int, tuple[tuple[Seconds, Seconds], ...]]:
    """The side that holds the voice, counted from 0, and the times at which to listen."""
    if not (best := [analysis.stretches[n] for n in scores.best_stretches(row)[:PLACES_TO_LISTEN]]):
        side = int(scores.sides[row].argmax())
        return side, analysis.sides[side].longest_turns(PLACES_TO_LISTEN)
    joined = Side(np.concatenate([stretch.spans for stretch in best]), None)
    return int(np.argmax([joined.shared_frames(side) for side in analysis.sides])), joined.longest_turns(
        PLACES_TO_LISTEN
    )
