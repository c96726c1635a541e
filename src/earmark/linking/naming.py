"""Putting enrolled names on the speakers that they match."""

import numpy as np

from earmark.arrays import Floats, Ints
from earmark.linking.stopping import Stopping

NOBODY = -1


def assign_names(scores: Floats, speakers: Ints, calls: Ints, pins: Ints, stopping: Stopping) -> Ints:
    """A name's number, or NOBODY, for each side.

    `scores` is (side, name), with NaN where there is no voiceprint. `pins` holds the names that the user put
    on sides, which always stand. The rest of such a speaker's sides follow them. Any other speaker takes the
    name that its sides match best, if their mean score would link two clusters. No name is twice in one call.
    """
    _, speaker = np.unique(speakers, return_inverse=True)
    sums, counts, pinned = np.zeros((3, speaker.max(initial=-1) + 1, scores.shape[1]))
    np.add.at(sums, speaker, np.nan_to_num(scores))
    np.add.at(counts, speaker, np.isfinite(scores))
    np.add.at(pinned, (speaker[pins != NOBODY], pins[pins != NOBODY]), 1)
    means = np.where(counts > 0, sums / counts.clip(1), -np.inf)
    means -= stopping.crowding(means.T)
    offers = np.where(
        pinned.any(axis=1, keepdims=True)[speaker],
        np.where(pinned[speaker] > 0, np.nan_to_num(scores), -np.inf),
        np.where(means > stopping.bar(len(means), counts), means, -np.inf)[speaker],
    )
    names = np.where(pins != NOBODY, pins, np.where(np.isfinite(offers).any(axis=1), offers.argmax(axis=1), NOBODY))
    claim = np.where(pins != NOBODY, np.inf, offers.max(axis=1))
    order = np.lexsort((-claim, names, calls))
    repeated = order[1:][(np.diff(calls[order]) == 0) & (np.diff(names[order]) == 0)]
    names[repeated] = pins[repeated]
    return names
