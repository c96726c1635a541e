"""The default linking: average linkage on normalised scores, cut where a link's posterior odds become too low.

The normalisation and the prior both depend on who the speakers are, so the three are estimated in turn.
"""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.link.constraints import Constraints, renumbered
from earmark.link.linkage import average_tree
from earmark.link.neighbours import pool
from earmark.link.prior import MIN_THRESHOLD, Prior
from earmark.link.tree import Tree
from earmark.voice.normalisation import archive_terms
from earmark.voice.scorer import ProjectedEmbeddings

SAMPLE = 3000  # the most sides that are clustered to find the normalisation cohort
ROUNDS = 3
# The cohort and the prior are estimated at a threshold lower by this much. A person who was left as several speakers
# would otherwise count as several similar strangers, who never call again.
THRESHOLD_RELAXATION = 1.5
PARTNER_PAIRS = 1000


@dataclass(frozen=True)
class Speakers:
    """Speakers, each as the mean embedding of its sides."""

    embeddings: ProjectedEmbeddings
    sizes: Ints

    @classmethod
    def from_clusters(cls, embeddings: ProjectedEmbeddings, clusters: Ints) -> Speakers:
        own = renumbered(clusters)
        return cls(pool(embeddings, own), np.bincount(own))


@dataclass(frozen=True)
class Links:
    clusters: Ints  # a label for each side
    terms: Floats  # each side's normalisation offset from the archive


def link_speakers(
    embeddings: ProjectedEmbeddings,
    constraints: Constraints,
    others: Speakers | None = None,
    known: Floats | None = None,
) -> Links:
    """Cluster sides into speakers.

    `others` are the speakers in the rest of the archive, who count towards the normalisation and the prior. `known`
    holds the normalisation offsets that sides already have, and 0 for the rest.
    """
    others = others or Speakers(embeddings[:0], np.empty(0, int))
    terms = np.zeros(len(embeddings), np.float32) if known is None else known.copy()
    if (new := terms == 0).any():
        sample = np.linspace(0, len(embeddings) - 1, min(len(embeddings), SAMPLE)).astype(int)
        partners = constraints.partners[:: len(constraints.partners) // PARTNER_PAIRS + 1]
        partner_scores = embeddings[partners[:, 0]].paired_scores(embeddings[partners[:, 1]])
        # A large speaker that is kept whole is still judged side by side here.
        cohort = _learn_cohort(embeddings[sample], constraints[sample].of_calls_alone(), others, partner_scores)
        terms[new] = archive_terms(embeddings if new.all() else embeddings[new], cohort, partner_scores)
    tree, prior = _tree_and_prior(embeddings.shifted(terms), constraints, others)
    return Links(tree.cut(prior.threshold(*tree.sizes.T)), terms)


def _learn_cohort(
    embeddings: ProjectedEmbeddings, constraints: Constraints, others: Speakers, partner_scores: Floats
) -> ProjectedEmbeddings:
    """The normalisation cohort: the speakers that are found in these sides, and the `others`."""
    normalised = embeddings
    for _ in range(ROUNDS):
        clusters = _relaxed_cut(*_tree_and_prior(normalised, constraints, others))
        cohort = ProjectedEmbeddings.stacked(
            [Speakers.from_clusters(embeddings, clusters).embeddings, others.embeddings]
        )
        normalised = embeddings.shifted(archive_terms(embeddings, cohort, partner_scores))
    return cohort


def _tree_and_prior(embeddings: ProjectedEmbeddings, constraints: Constraints, others: Speakers) -> tuple[Tree, Prior]:
    tree = average_tree(embeddings, constraints, MIN_THRESHOLD - THRESHOLD_RELAXATION)
    prior = Prior(np.sort(np.append(np.ones(len(embeddings), int), others.sizes)))
    for _ in range(ROUNDS):
        prior = Prior.from_sizes(np.append(np.bincount(_relaxed_cut(tree, prior)), others.sizes))
    return tree, prior


def _relaxed_cut(tree: Tree, prior: Prior) -> Ints:
    return tree.cut(prior.threshold(*tree.sizes.T) - THRESHOLD_RELAXATION)
