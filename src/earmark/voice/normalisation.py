"""Adaptive score normalisation, with the archive's own speakers as the cohort.

Strangers who share an accent or a line score high against each other. So a voice's scores are lowered by as much as the
other speakers score above what the calibration expects of strangers.
"""

import numpy as np

from earmark.core.arrays import Floats
from earmark.voice.scorer import MIN_MATCH, RATIO_EXPONENT, Calibration, ProjectedEmbeddings

MAX_COHORT = 1000  # speakers
BLOCK = 256
WEIGHT = 0.5  # symmetric normalisation: each voice of a pair gives half of the correction
MAX_SCORE = 6.0  # a cap, since one person who was left as two speakers would outweigh the rest of the cohort
MAX_PARTNERS = 5  # the scores between the two sides of each call count as at most this many cohort speakers


def archive_terms(embeddings: ProjectedEmbeddings, speakers: ProjectedEmbeddings, partner_scores: Floats) -> Floats:
    """The normalisation offset of each embedding. `partner_scores` are those between sides that talked together."""
    cohort = speakers[:: len(speakers) // (MAX_COHORT + 1) + 1]
    blocks = (embeddings[start : start + BLOCK].scores(cohort) for start in range(0, len(embeddings) or 1, BLOCK))
    return np.concatenate(
        [_terms(scores, partner_scores, embeddings.calibration) for scores in blocks], dtype=np.float32
    )


def normalisation_penalties(scores: Floats, calibration: Calibration | None) -> Floats:
    """What to subtract from the scores of each target voice, given its (voice, speaker) scores.

    The target may be in the archive as several speakers. So its two best speakers are left out of the cohort, and the
    other scores are capped at the match threshold. The result is never negative, so it never creates a match.
    """
    others = np.partition(scores, -1, axis=1)[:, :-1] if scores.size else scores
    return -_terms(others.clip(max=MIN_MATCH), np.empty(0), calibration).clip(max=0)


def _terms(scores: Floats, partner_scores: Floats, calibration: Calibration | None) -> Floats:
    """Each voice's offset: minus the log of its mean likelihood ratio against the cohort, over the expected mean.

    `scores` is (voice, speaker). Each speaker counts once, so a busy agent does not dominate, and the nearest is left
    out as probably the voice's own. Partners in a call are certainly strangers, which helps most in a small archive.
    """
    ratios, strangers = np.exp(RATIO_EXPONENT * scores.clip(max=MAX_SCORE)), max(scores.shape[1] - 1, 0)
    if ratios.size:
        ratios[np.arange(len(ratios)), ratios.argmax(axis=1)] = 0
    # These are capped too, since a call in which one person was split in two would outweigh every other.
    partners, calls = (
        np.exp(RATIO_EXPONENT * partner_scores.clip(max=MIN_MATCH)),
        min(len(partner_scores), MAX_PARTNERS),
    )
    # The expected mean counts as one more speaker, as a prior.
    expected = (calibration or Calibration).stranger_density
    total = ratios.sum(axis=1) + calls * float(partners.sum()) / max(len(partners), 1) + expected
    terms: Floats = -WEIGHT / RATIO_EXPONENT * np.log(total / (strangers + calls + 1) / expected)
    return terms
