"""Putting enrolled names on the speakers that they match."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints, distinct_pairs, ranges
from earmark.link.constraints import Constraints, renumbered
from earmark.link.neighbours import nearest, pair_scores, pool
from earmark.link.prior import Prior
from earmark.voice.normalisation import normalisation_penalties
from earmark.voice.scorer import ProjectedEmbeddings

NOBODY = -1
NAMES_COMPARED = 2  # for each speaker
MAX_COMPARED = 5000  # speakers, against whom a name is normalised
BY_LOG, BY_USER = 1e3, 1e6  # the strength of these claims to a name, beside scores


@dataclass(frozen=True)
class Pins:
    """For each side, the name that the user and that the call log gave it, or NOBODY."""

    by_user: Ints
    by_log: Ints
    denied: Ints  # (pair, 2): a side, and a name that the user said is not its


def assign_names(
    embeddings: ProjectedEmbeddings,
    rows: Ints,
    voices: ProjectedEmbeddings,
    speakers: Ints,
    pins: Pins,
    constraints: Constraints,
    sizes_of_all: Ints,
) -> Ints:
    """The number of each side's name, or NOBODY. `rows` are the sides that have `embeddings`.

    `voices` holds the normalised embeddings of the first names, and `sizes_of_all` the archive's speakers' sizes, in
    rising order. The user's word outranks the log's, and the log's outranks a match of voices, which needs the score of
    a link. Sides that must link share a name, and sides that cannot link never do.
    """
    speaker, person, logged = renumbered(speakers), constraints.must_link, pins.by_log != NOBODY
    heard, own = np.flatnonzero(np.bincount(speaker[rows])), renumbered(speaker[rows])
    best, claims = np.full(len(speakers), NOBODY), np.full(len(speakers), -np.inf)
    if len(heard) and len(voices):
        found, scores = (ranked[:, 0] for ranked in nearest(pool(embeddings, own), voices, NAMES_COMPARED))
        # The prior assumes that an enrolled person may well be in the archive, however seldom its other callers return.
        passing = scores > Prior(sizes_of_all).threshold(np.bincount(own))
        best[heard[passing]], claims[heard[passing]] = found[passing], scores[passing]
    names, claims = best[speaker], claims[speaker]
    followers, followed, scores = _following(embeddings, rows, voices, speaker, pins.by_log)
    names[followers], claims[followers] = followed, scores
    names[logged], claims[logged] = pins.by_log[logged], BY_LOG
    width = max(names.max(), pins.denied.max(initial=0)) + 2
    denied = np.isin(speaker * width + names, speaker[pins.denied[:, 0]] * width + pins.denied[:, 1])
    names[denied], claims[denied] = NOBODY, -np.inf

    said = pins.by_user != NOBODY
    names[said], claims[said] = pins.by_user[said], BY_USER
    for groups, among in ((speaker, np.isin(speaker, speaker[said])), (person, np.bincount(person)[person] > 1)):
        sides = np.flatnonzero(among)
        strongest = np.zeros(len(speakers), int)
        order = sides[np.argsort(claims[sides], kind="stable")]
        strongest[groups[order]] = order
        names[sides], claims[sides] = names[strongest[groups[sides]]], claims[strongest[groups[sides]]]
    claims[said] += 1

    # Where two who cannot link have one name, the weaker loses it. The first pass counts only rivals who keep the name
    # themselves, so that nobody loses it to a speaker who then loses it too.
    apart = constraints.cannot_link
    for only_to_keepers in (True, False):
        pairs = apart[(names[apart[:, 0]] == names[apart[:, 1]]) & (names[apart[:, 0]] != NOBODY)]
        first, second = pairs[person[pairs[:, 0]] != person[pairs[:, 1]]].T
        weaker, stronger = np.where(claims[first] <= claims[second], [first, second], [second, first])
        weaker = weaker[~(only_to_keepers & np.isin(speaker[stronger], speaker[weaker]))]
        names[np.isin(person, person[weaker])] = NOBODY
        names[np.isin(speaker, np.setdiff1d(speaker[weaker], speaker[said | logged]))] = NOBODY
    return names


def name_penalties(voices: ProjectedEmbeddings, embeddings: ProjectedEmbeddings, speakers: Ints) -> Floats:
    """What to subtract from each voice's scores. `speakers` gives the speaker of each of `embeddings`."""
    own = renumbered(speakers)
    step = own.max(initial=0) // MAX_COMPARED + 1
    cohort = pool(embeddings, np.where(own % step == 0, own // step, -1))
    return normalisation_penalties(voices.scores(cohort), voices.calibration)


def _following(
    embeddings: ProjectedEmbeddings, rows: Ints, voices: ProjectedEmbeddings, speaker: Ints, by_log: Ints
) -> tuple[Ints, Ints, Floats]:
    """The other sides of the speakers whom the log names, with their names and scores.

    A speaker may hold two agents, and each side then follows the nearer.
    """
    logged, row_of = by_log != NOBODY, np.full(len(speaker), -1)
    row_of[rows] = np.arange(len(rows))
    owners, names = distinct_pairs(speaker[logged], by_log[logged])
    followers = np.flatnonzero(np.isin(speaker, owners) & ~logged)
    starts, ends = (owners.searchsorted(speaker[followers], side) for side in ("left", "right"))
    sides, names = followers.repeat(ends - starts), names[ranges(starts, ends - starts)]
    scores, known = np.zeros(len(sides)), (row_of[sides] >= 0) & (names < len(voices))
    scores[known] = pair_scores(embeddings, row_of[sides[known]], voices, names[known])
    best = np.lexsort((-scores, sides))[np.diff(sides, prepend=-1) != 0]
    return sides[best], names[best], scores[best]
