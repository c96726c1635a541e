"""The default linking: average linkage on normalised scores, cut where a link's posterior odds become too low.

The normalisation and the prior both depend on who the speakers are, so the three are estimated in turn.
"""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.link.constraints import Rules, renumbered
from earmark.link.linkage import average_tree
from earmark.link.neighbours import pool
from earmark.link.prior import LEAST_THRESHOLD, Prior
from earmark.link.tree import Tree
from earmark.voice.normalisation import archive_terms
from earmark.voice.scorer import Points

SAMPLE = 3000  # sides, from which the speakers of the cohort are found
ROUNDS = 3
# Who the speakers are is estimated at a lower threshold than links are made at. A person who is left in pieces would
# pass for a crowd of similar voices, and for people who never call again.
LENIENCE = 1.5
PARTNER_PAIRS = 1000


@dataclass(frozen=True)
class Speakers:
    """Each as the mean of its sides."""

    points: Points
    sizes: Ints

    @classmethod
    def from_clusters(cls, points: Points, clusters: Ints) -> "Speakers":
        own = renumbered(clusters)
        return cls(pool(points, own), np.bincount(own))


@dataclass(frozen=True)
class Links:
    clusters: Ints  # a label for each side
    terms: Floats  # what the archive's normalisation adds to each side's scores


def link_speakers(points: Points, rules: Rules, others: Speakers | None = None, known: Floats | None = None) -> Links:
    """`others` are the speakers in the rest of the archive, who count towards the normalisation and the prior.

    `known` holds the terms that sides already have, and 0 for the rest.
    """
    others = others or Speakers(points[:0], np.empty(0, int))
    terms = np.zeros(len(points), np.float32) if known is None else known.copy()
    if (new := terms == 0).any():
        sample = np.linspace(0, len(points) - 1, min(len(points), SAMPLE)).astype(int)
        partners = rules.partners[:: len(rules.partners) // PARTNER_PAIRS + 1]
        partner_scores = points[partners[:, 0]].paired_scores(points[partners[:, 1]])
        # Corrections are left out, so that one does not change the scores of sides that it is not about.
        cohort = _learn_cohort(points[sample], rules[sample].uncorrected(), others, partner_scores)
        terms[new] = archive_terms(points if new.all() else points[new], cohort, partner_scores)
    tree, prior = _tree_and_prior(points.shifted(terms), rules, others)
    return Links(tree.cut(prior.threshold(*tree.sizes.T)), terms)


def _learn_cohort(points: Points, rules: Rules, others: Speakers, partner_scores: Floats) -> Points:
    """The speakers of a sample of the sides, and the others."""
    normalised = points
    for _ in range(ROUNDS):
        clusters = _lenient_cut(*_tree_and_prior(normalised, rules, others))
        cohort = Points.stacked([Speakers.from_clusters(points, clusters).points, others.points])
        normalised = points.shifted(archive_terms(points, cohort, partner_scores))
    return cohort


def _tree_and_prior(points: Points, rules: Rules, others: Speakers) -> tuple[Tree, Prior]:
    tree = average_tree(points, rules, LEAST_THRESHOLD - LENIENCE)
    prior = Prior(np.sort(np.append(np.ones(len(points), int), others.sizes)))
    for _ in range(ROUNDS):
        prior = Prior.from_sizes(np.append(np.bincount(_lenient_cut(tree, prior)), others.sizes))
    return tree, prior


def _lenient_cut(tree: Tree, prior: Prior) -> Ints:
    return tree.cut(prior.threshold(*tree.sizes.T) - LENIENCE)
