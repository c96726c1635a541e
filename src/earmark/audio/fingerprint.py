"""Fingerprints that tell when two sides are the same recording, though it went down different lines."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Mask

# Where the fingerprints are taken, as shares of a side's speech. There are two, so that a live agent who opens with a
# recorded greeting is not taken for a recording.
PLACES = (0.03, 0.55)
STEP, STEPS, BITS = 2, 150, 16
MIN_FRAMES = 300
LONGEST_LAG = 60  # steps
MIN_AGREEMENT = 0.2  # other speech of the same person stays under 0.12


def fingerprint(mel: Floats, frames: Mask) -> bytes:
    """The signs of the spectrum's change in time and frequency (Haitsma and Kalker, 2002). Empty if too brief."""
    spoken, bits = np.flatnonzero(frames), []
    for place in PLACES if len(spoken) >= MIN_FRAMES else ():
        window = mel.take(spoken[int(place * len(spoken))] + np.arange((STEPS + 2) * STEP), axis=0, mode="clip")
        smooth = uniform_filter1d(window[:, 3:28], 5, axis=0)[::STEP]
        change = smooth[2:] - smooth[:-2]
        lower = np.linspace(0, change.shape[1] - 3, BITS).astype(int)
        bits.append(change[:, lower + 2] > change[:, lower])
    return np.packbits(np.array(bits, bool)).tobytes()


def agreement(first: bytes, second: bytes) -> float:
    """From 0 for unrelated sound to 1 for the same. Each place is compared at its best lag, and the worse counts."""
    one, other = (np.frombuffer(data, np.uint16).reshape(len(PLACES), STEPS) for data in (first, second))
    differing = np.bitwise_count((one[:, None] ^ _at_each_lag(other)) & _OVERLAP).sum(axis=2, dtype=np.uint16)
    return float(1 - 2 * (differing / _OVERLAP_BITS).min(axis=1).max())


def _at_each_lag(steps: np.ndarray) -> np.ndarray:
    """From (place, step) to (place, lag, step), with zeros past the ends."""
    padded = np.zeros((len(steps), STEPS + 2 * LONGEST_LAG), np.uint16)
    padded[:, LONGEST_LAG:-LONGEST_LAG] = steps
    return sliding_window_view(padded, STEPS, axis=1)


_OVERLAP = _at_each_lag(np.full((1, STEPS), 2**BITS - 1)).copy()
_OVERLAP_BITS = np.bitwise_count(_OVERLAP).sum(axis=2)
