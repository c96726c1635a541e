"""Seeking the voices of a watch list in new calls."""

from collections.abc import Iterator

import numpy as np

from earmark.core.arrays import Floats
from earmark.voice.scorer import MIN_MATCH, ProjectedEmbeddings

USUAL_NAMES, USUAL_CALLS = 10, 1000
THRESHOLD = MIN_MATCH
NEAREST_SHARE, USUAL_NEAREST = 0.04, -1.3  # of the archive's speakers, and the score expected of those
HALF_TRUSTED = 20  # speakers
MAX_BONUS = 1.0
BLOCK = 4096


def alert_threshold(names: int, calls: int) -> float:
    """The score that a side needs, when so many calls are searched at once for so many voices.

    Strangers pass a score t at a rate of about exp(-t). So the false alerts for each call stay level as the list grows,
    and their number grows only with the square root of a large backlog.
    """
    return float(THRESHOLD + np.log(max(names / USUAL_NAMES, 1)) + np.log(max(calls / USUAL_CALLS, 1)) / 2)


def passing_scores(
    voices: ProjectedEmbeddings, sides: ProjectedEmbeddings, cohort: ProjectedEmbeddings, threshold: float
) -> Iterator[tuple[float, int, int]]:
    """Each normalised score over the threshold, with the places of its voice and its side."""
    crowding = _crowding(voices, cohort)
    for start in range(0, len(sides), BLOCK):
        block = sides[start : start + BLOCK]
        scores = voices.scores(block) - crowding[:, None] / 2
        near = np.flatnonzero(scores.max(axis=0) + MAX_BONUS / 2 > threshold)  # the others cannot pass
        scores = scores[:, near] - _crowding(block[near], cohort) / 2
        for voice, n in np.argwhere(scores > threshold).tolist():
            yield float(scores[voice, n]), voice, start + int(near[n])


def _crowding(embeddings: ProjectedEmbeddings, cohort: ProjectedEmbeddings) -> Floats:
    """Adaptive score normalisation: how much higher than usual the archive's nearest strangers score.

    False alerts come from the nearest few. The very nearest speaker is left out, as probably the voice's own.
    """
    if len(cohort) < 2 or not len(embeddings):
        return np.zeros(len(embeddings))
    nearest = np.sort(embeddings.scores(cohort))[:, -2 - int(NEAREST_SHARE * len(cohort)) : -1].clip(max=MIN_MATCH)
    crowding: Floats = (nearest.mean(axis=1) - USUAL_NEAREST).clip(-MAX_BONUS)
    return crowding * len(cohort) / (len(cohort) + HALF_TRUSTED)
