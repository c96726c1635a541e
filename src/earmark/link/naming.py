"""Putting enrolled names on the speakers that they match."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.link.constraints import Constraints, renumbered
from earmark.link.neighbours import pool
from earmark.link.prior import Prior
from earmark.voice.normalisation import normalisation_penalties
from earmark.voice.scorer import ProjectedEmbeddings

NOBODY = -1
NAMES_AT_ONCE = 16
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
) -> Ints:
    """The number of each side's name, or NOBODY. `rows` are the sides that have `embeddings`.

    `voices` holds the embeddings of the first names. The user's word outranks the log's, and the log's outranks a match
    of voices, which needs the score of a link. Sides that must link share a name, and sides that cannot link never do.
    """
    speaker, person = renumbered(speakers), constraints.must_link
    heard, own, sizes = np.unique(speaker[rows], return_inverse=True, return_counts=True)
    best, claims = np.full(len(speakers), NOBODY), np.full(len(speakers), -np.inf)
    if len(heard) and len(voices):
        best[heard], claims[heard] = _best_names(pool(embeddings, own), sizes, voices)
    names, claims = best[speaker], np.where(best == NOBODY, -np.inf, claims)[speaker]

    # A speaker may hold two agents. Each of its other sides follows the nearer.
    logged, row_of = pins.by_log != NOBODY, np.full(len(speakers), -1)
    row_of[rows] = np.arange(len(rows))
    followers = np.flatnonzero(np.isin(speaker, speaker[logged]) & ~logged)
    names[followers], claims[followers] = NOBODY, -np.inf
    for name in np.unique(pins.by_log[logged]).tolist():
        sides = followers[np.isin(speaker[followers], speaker[pins.by_log == name])]
        scores, known = np.zeros(len(sides)), row_of[sides] >= 0
        if name < len(voices):
            scores[known] = embeddings[row_of[sides[known]]].scores(voices[name : name + 1])[:, 0]
        better = scores > claims[sides]
        names[sides[better]], claims[sides[better]] = name, scores[better]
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


def _best_names(speakers: ProjectedEmbeddings, sizes: Ints, voices: ProjectedEmbeddings) -> tuple[Ints, Floats]:
    # The prior assumes that an enrolled person may well be in the archive, however seldom its other callers return.
    names, claims = np.full(len(speakers), NOBODY), Prior(np.sort(sizes)).threshold(sizes)
    for start in range(0, len(voices), NAMES_AT_ONCE):
        scores = voices[start : start + NAMES_AT_ONCE].scores(speakers)
        scores -= normalisation_penalties(scores, voices.calibration)[:, None]
        names = np.where(scores.max(axis=0) > claims, start + scores.argmax(axis=0), names)
        claims = np.maximum(claims, scores.max(axis=0))
    return names, claims
