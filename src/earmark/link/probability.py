"""How sure each link is."""

import numpy as np
from scipy.special import expit

from earmark.core.arrays import Floats, Ints
from earmark.link.clustering import Speakers
from earmark.link.constraints import renumbered
from earmark.link.neighbours import own_scores
from earmark.link.prior import MARGIN, Prior
from earmark.voice.scorer import ProjectedEmbeddings


def link_margins(embeddings: ProjectedEmbeddings, own: Ints, speakers: Speakers, prior: Prior) -> Floats:
    """By how much each side passes the threshold against the rest of its speaker; NaN where it is the only one."""
    margins, rows = np.full(len(embeddings), np.nan), np.flatnonzero(speakers.sizes[own] > 1)
    scores = own_scores(embeddings, rows, speakers.embeddings, own, speakers.sizes)
    margins[rows] = scores - prior.threshold(speakers.sizes[own[rows]] - 1)
    return margins


def probability(margins: Floats) -> Floats:
    """The posterior probability of a link that passes its threshold by so much."""
    chances: Floats = expit(margins + MARGIN)
    return chances


def link_probabilities(embeddings: ProjectedEmbeddings, clusters: Ints, prior: Prior | None = None) -> Floats:
    """The probability that each side belongs with the rest of its cluster. `embeddings` must be normalised.

    Without a `prior`, these clusters are all that there are.
    """
    speakers = Speakers.from_clusters(embeddings, clusters)
    return probability(
        link_margins(embeddings, renumbered(clusters), speakers, prior or Prior.from_sizes(speakers.sizes))
    )
