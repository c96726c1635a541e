"""Score normalisation from the archive itself, whose other speakers show how high a voice's strangers score."""

import numpy as np

from earmark.core.arrays import Floats
from earmark.voice.scorer import MIN_MATCH, RATIO_EXPONENT, Calibration, ProjectedEmbeddings

MAX_COHORT = 1000  # speakers
BLOCK = 256
WEIGHT = 0.5  # each side of a pair bears half
MAX_SCORE = 6.0  # or one person who was left as two speakers would outweigh all the rest
MAX_PARTNERS = 5  # as how many speakers the scores between partners count


def archive_terms(embeddings: ProjectedEmbeddings, speakers: ProjectedEmbeddings, partner_scores: Floats) -> Floats:
    """What to add to every score of each point. `partner_scores` are those between sides that talked together."""
    cohort = speakers[:: len(speakers) // (MAX_COHORT + 1) + 1]
    blocks = (embeddings[start : start + BLOCK].scores(cohort) for start in range(0, len(embeddings) or 1, BLOCK))
    return np.concatenate(
        [_terms(scores, partner_scores, embeddings.calibration) for scores in blocks], dtype=np.float32
    )


def normalisation_penalties(scores: Floats, calibration: Calibration | None) -> Floats:
    """What to take off the scores of voices that are sought, from their (voice, speaker) scores.

    The person may have been left as several speakers, so one more is left out, and the rest count for no more than
    a bare match. Nobody gains by being unlike the others.
    """
    others = np.partition(scores, -1, axis=1)[:, :-1] if scores.size else scores
    return -_terms(others.clip(max=MIN_MATCH), np.empty(0), calibration).clip(max=0)


def _terms(scores: Floats, partner_scores: Floats, calibration: Calibration | None) -> Floats:
    """From (voice, speaker) scores: a kernel estimate of how dense other voices are around each, as a log ratio.

    Each speaker counts once, so a busy agent is no crowd, and the nearest is left out as the voice's own. Partners are
    strangers for certain, which tells most where the speakers are few or were wrongly joined.
    """
    ratios, strangers = np.exp(RATIO_EXPONENT * scores.clip(max=MAX_SCORE)), max(scores.shape[1] - 1, 0)
    if ratios.size:
        ratios[np.arange(len(ratios)), ratios.argmax(axis=1)] = 0
    # Capped, since one person who was split in two would outweigh every other call.
    partners, calls = (
        np.exp(RATIO_EXPONENT * partner_scores.clip(max=MIN_MATCH)),
        min(len(partner_scores), MAX_PARTNERS),
    )
    # What the calibration expects counts as one more speaker.
    expected = (calibration or Calibration).stranger_density
    total = ratios.sum(axis=1) + calls * float(partners.sum()) / max(len(partners), 1) + expected
    terms: Floats = -WEIGHT / RATIO_EXPONENT * np.log(total / (strangers + calls + 1) / expected)
    return terms
