"""Putting enrolled names on the speakers that they match."""

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.link.constraints import renumbered
from earmark.link.neighbours import pool
from earmark.link.prior import Prior
from earmark.voice.normalisation import normalisation_penalties
from earmark.voice.scorer import ProjectedEmbeddings

NOBODY = -1
NAMES_AT_ONCE = 16


def assign_names(
    embeddings: ProjectedEmbeddings, rows: Ints, voices: ProjectedEmbeddings, speakers: Ints, pins: Ints, apart: Ints
) -> Ints:
    """The number of each side's name, or NOBODY. `rows` are the sides that have `embeddings`.

    `voices` holds the embeddings of the first names. `pins` holds the names that the user or the call log gave to
    sides. Those always stand, and the other sides of that speaker follow them. Any other speaker takes the name that it
    matches best, if the score would be enough for a link. Two speakers with a cannot-link pair in `apart` never share a
    name.
    """
    speaker = renumbered(speakers)
    heard, own, sizes = np.unique(speaker[rows], return_inverse=True, return_counts=True)
    best, claims = np.full(len(speakers), NOBODY), np.full(len(speakers), -np.inf)
    if len(heard) and len(voices):
        best[heard], claims[heard] = _best_names(pool(embeddings, own), sizes, voices)
    names, claims = best[speaker], claims[speaker]

    pinned, row_of = pins != NOBODY, np.full(len(speakers), -1)
    row_of[rows] = np.arange(len(rows))
    followers = np.flatnonzero(np.isin(speaker, speaker[pinned]) & ~pinned)
    names[followers], claims[followers] = NOBODY, -np.inf
    for name in np.unique(pins[pinned]).tolist():
        sides = followers[np.isin(speaker[followers], speaker[pins == name])]
        scores, known = np.zeros(len(sides)), row_of[sides] >= 0
        if name < len(voices):
            scores[known] = embeddings[row_of[sides[known]]].scores(voices[name : name + 1])[:, 0]
        better = scores > claims[sides]
        names[sides[better]], claims[sides[better]] = name, scores[better]
    names[pinned], claims[pinned] = pins[pinned], np.inf

    # Where two such speakers have one name, the weaker loses it. The first pass counts only rivals who keep the name
    # themselves, so that nobody loses it to a speaker who then loses it too.
    for only_to_keepers in (True, False):
        pairs = apart[(names[apart[:, 0]] == names[apart[:, 1]]) & (names[apart[:, 0]] != NOBODY)]
        first, second = pairs[speaker[pairs[:, 0]] != speaker[pairs[:, 1]]].T
        weaker, stronger = np.where(claims[first] < claims[second], [first, second], [second, first])
        weaker = weaker[~(only_to_keepers & np.isin(speaker[stronger], speaker[weaker]))]
        names[weaker] = pins[weaker]
        names[np.isin(speaker, np.setdiff1d(speaker[weaker], speaker[pinned]))] = NOBODY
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
