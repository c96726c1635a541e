"""The two-wire paper's front end: energy speech detection, 13 MFCCs with deltas, and warping."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from earmark.audio.features import cepstra, warp, with_deltas
from earmark.core.arrays import Floats, Mask
from earmark.core.filterbank import level

CEPSTRA = 13
BANDS = slice(2, 30)  # outside them, a telephone line shows only its own filters
SMOOTHING_FRAMES = 9
ABOVE_NOISE = 0.4  # of the way from the noise to loud speech, in decibels
DYNAMIC_RANGE = 22  # decibels
MAX_FRAMES = 30_000
TURN_FRAMES = 250


def energy_speech(mel: Floats) -> Mask:
    decibels = level(mel)
    quiet, peak = np.quantile(decibels, [0.05, 0.995])
    loud = np.quantile(decibels[decibels >= (quiet + peak) / 2], 0.9)
    smooth = uniform_filter1d(decibels, SMOOTHING_FRAMES)
    # The loudest frame always passes, so that no session is empty.
    speech: Mask = smooth >= min(max(quiet + ABOVE_NOISE * (loud - quiet), loud - DYNAMIC_RANGE), smooth.max())
    return speech


def speech_cepstra(mel: Floats) -> Floats:
    """A session: the MFCCs of its speech, not yet warped."""
    return cepstra(mel[energy_speech(mel), BANDS], CEPSTRA)


def features(session: Floats) -> Floats:
    """The warped MFCCs and deltas. A session of over five minutes is subsampled, to bound the memory of scoring."""
    return warp(with_deltas(session))[:: -(-len(session) // MAX_FRAMES)]


def taking_turns(session: Floats, partners: Sequence[Floats]) -> Floats:
    """A simulated summed call: the session's MFCCs, taking turns with the partners' for half of the time."""
    turns = np.split(session, range(TURN_FRAMES, len(session), TURN_FRAMES))
    replies = np.array_split(np.concatenate(partners)[: len(session)], len(turns))
    return np.concatenate([turn for pair in zip(turns, replies, strict=True) for turn in pair])
