"""Which pauses are part of a turn."""

import numpy as np

from earmark.core.arrays import Mask
from earmark.core.timeline import fill_gaps, mask_from_runs, runs
from earmark.core.track import Track

LONGEST_PAUSE = 30  # frames, as in NIST's references
# A phone's noise suppression mutes the soft ends of words too, so the pauses that it silences look longer.
LONGEST_MUTED_PAUSE, MUTED_BELOW_SPEECH = 50, 40.0  # frames; decibels


def bridge_pauses(track: Track, voice: Mask) -> Mask:
    """The frames of `voice`, with those of its short pauses."""
    bridged = fill_gaps(voice, LONGEST_PAUSE)
    if not len(longer := runs(fill_gaps(voice, LONGEST_MUTED_PAUSE) & ~bridged)):
        return bridged
    muted = track.level < np.quantile(track.level[voice], 0.9) - MUTED_BELOW_SPEECH
    return bridged | mask_from_runs([(a, b) for a, b in longer if muted[a:b].mean() > 0.5], len(voice))
