"""Adding sides to a large archive: only the speakers whom they could change are linked again."""

from dataclasses import replace

import numpy as np

from earmark.core.arrays import Ints, Mask
from earmark.link.clustering import Links, Speakers, link_speakers
from earmark.link.constraints import Constraints, joined
from earmark.link.neighbours import nearest, pool
from earmark.link.prior import Prior
from earmark.link.probability import link_margins
from earmark.voice.scorer import ProjectedEmbeddings

SETTLED_SIDES = 16  # an affected speaker with fewer sides than this is always linked afresh
REDONE_FOR_EACH = 4  # the budget of old sides that are linked afresh, for each new one
CANDIDATES = 8
# A speaker with this many has so low a threshold that it is a candidate even if not among the nearest.
REGULAR_SIDES = 8
REACH = 3.0  # how far below the threshold a candidate may score, since normalisation and other new sides can raise it


def link_fresh(embeddings: ProjectedEmbeddings, constraints: Constraints, earlier: Links, fresh: Mask) -> Links:
    """Incremental linking. The `earlier` clusters hold for the sides that are not `fresh`.

    A side keeps its normalisation offset, unless that is 0.
    """
    labels, terms = np.full(len(embeddings), -1), earlier.terms.copy()
    _, labels[~fresh], sizes = np.unique(earlier.clusters[~fresh], return_inverse=True, return_counts=True)
    normalised = embeddings.shifted(terms)
    speakers, touched = Speakers(pool(normalised, labels), sizes), np.zeros(len(sizes) + 1, bool)
    touched[_within_reach(embeddings[fresh], speakers)] = True
    touched[_overtaken(normalised, labels, speakers)] = True
    touched[labels[np.isin(constraints.must_link, constraints.must_link[fresh])]] = True
    touched[-1] = True  # fresh sides have the label -1
    sides, clusters = np.flatnonzero(touched[labels]), len(embeddings) + labels

    own, local, rest = labels[sides], constraints[sides], ~touched[:-1]
    settled = (own >= 0) & (sizes[own] >= _too_large(sizes[~rest], int(fresh.sum())))
    local = replace(local, must_link=joined(local.must_link, np.where(settled, own, len(sizes) + sides)))
    plain = speakers.embeddings.shifted(-np.bincount(labels[~fresh], terms[~fresh]).astype(np.float32) / sizes)
    links = link_speakers(embeddings[sides], local, Speakers(plain[rest], sizes[rest]), terms[sides])
    clusters[sides], terms[sides] = sides[links.clusters], links.terms
    return Links(clusters, terms)


def _too_large(sizes: Ints, added: int) -> int:
    """The size from which a speaker may gain sides but is not linked afresh.

    It keeps the work proportional to `added`.
    """
    sizes = np.sort(sizes)
    return int(sizes[sizes.cumsum() > REDONE_FOR_EACH * added].min(initial=sizes.sum() + 1).clip(SETTLED_SIDES))


def _within_reach(new: ProjectedEmbeddings, speakers: Speakers) -> Ints:
    """The speakers that a new side could join, and those that could then join one of them as its threshold falls."""
    embeddings, sizes, prior = speakers.embeddings, speakers.sizes, Prior.from_sizes(speakers.sizes)
    regulars = np.flatnonzero(sizes >= REGULAR_SIDES)
    (anyone, scores), (regular, more) = nearest(new, embeddings, CANDIDATES), nearest(new, embeddings[regulars], 2)
    found, scores = np.hstack([anyone, regulars[regular]]), np.hstack([scores, more])
    near, gains = np.unique(found[scores > prior.threshold(sizes[found]) - REACH], return_counts=True)
    grown = sizes[near] + gains
    regulars, needed = near[grown >= REGULAR_SIDES], prior.threshold(grown[grown >= REGULAR_SIDES])
    found, scores = nearest(embeddings, embeddings[regulars], 1)
    return np.append(near, np.flatnonzero((scores > needed[found]).any(axis=1)))


def _overtaken(embeddings: ProjectedEmbeddings, labels: Ints, speakers: Speakers) -> Ints:
    """The small speakers with a link that passed the old threshold, but fails the higher one of the grown archive."""
    rows = np.flatnonzero((labels >= 0) & (speakers.sizes[labels] < SETTLED_SIDES))
    margins = link_margins(embeddings[rows], labels[rows], speakers, Prior.from_sizes(speakers.sizes))
    overtaken: Ints = labels[rows[(margins > 0) & (margins <= np.log(len(labels) / speakers.sizes.sum()))]]
    return overtaken
