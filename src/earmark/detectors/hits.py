"""One call in the results of a search: its score, and where to listen for the voice."""

from dataclasses import dataclass

import numpy as np

from earmark.core.detector import CallScores
from earmark.core.options import Status
from earmark.core.results import Analysis, Side
from earmark.core.timeline import Seconds
from earmark.detectors.voiceprints import best_segments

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


def unsearched_score(status: Status) -> float:
    """The score of a call with no voiceprint. No speech is strong evidence against; an unread call is no evidence."""
    return NO_SPEECH_SCORE if status is Status.NO_SPEECH else 0.0


def locate(analysis: Analysis, scores: CallScores, row: int) -> tuple[int, tuple[tuple[Seconds, Seconds], ...]]:
    """The side that holds the voice, counted from 0, and the times at which to listen."""
    if not (best := [analysis.segments[n] for n in best_segments(scores, row)[:PLACES_TO_LISTEN]]):
        side = int(scores.sides[row].argmax())
        return side, analysis.sides[side].longest_turns(PLACES_TO_LISTEN)
    joined = Side(np.concatenate([segment.spans for segment in best]), None)
    return int(np.argmax([joined.shared_frames(side) for side in analysis.sides])), joined.longest_turns(
        PLACES_TO_LISTEN
    )
