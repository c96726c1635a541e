"""Seeking the voices of a watch list in new calls."""

from collections.abc import Iterator

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.voice.normalisation import normalisation_penalties
from earmark.voice.scorer import MIN_MATCH, ProjectedEmbeddings

USUAL_NAMES, USUAL_CALLS = 10, 1000
THRESHOLD = MIN_MATCH
BLOCK = 4096


def alert_threshold(names: int, calls: int) -> float:
    """The score that a side needs, when so many calls are searched at once for so many voices.

    Strangers pass a score t at a rate of about exp(-t). So the false alerts for each call stay level as the list grows,
    and their number grows only with the square root of a large backlog.
    """
    return float(THRESHOLD + np.log(max(names / USUAL_NAMES, 1)) + np.log(max(calls / USUAL_CALLS, 1)) / 2)


def watched_scores(
    voices: ProjectedEmbeddings, sides: ProjectedEmbeddings, cohort: ProjectedEmbeddings
) -> Iterator[tuple[Ints, Floats]]:
    """Blocks of the places of `sides`, with their (voice, side) scores. `cohort` holds speakers of the archive."""
    penalties = normalisation_penalties(voices.scores(cohort), voices.calibration)
    for start in range(0, len(sides), BLOCK):
        places = np.arange(start, min(start + BLOCK, len(sides)))
        yield places, voices.scores(sides[places]) - penalties[:, None]
