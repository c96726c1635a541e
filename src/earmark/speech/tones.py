"""Removing ringing, beeps and music, whose spectral peaks stay in place for longer than a voice's do."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Mask
from earmark.core.timeline import HOP, drop_short, fill_gaps, widen
from earmark.core.track import Track

STEP = 4  # frames
WINDOW = 512  # samples
BLOCK = 2048
TELEPHONE_BAND = slice(16, 224)
TONE_BINS, TONE_SHARE, TONE_STEADINESS, SHORTEST_TONE = 8, 0.97, 0.9, 6  # steps
MUSIC_LAG, MUSIC_STEPS, MUSIC_STEADINESS, SHORTEST_MUSIC = 4, 75, 0.42, 100  # steps


def without_tones(track: Track, speech: Mask, *, music: bool) -> Mask:
    """`speech` without tones. `music` also removes sustained notes, for a detector that takes them for speech."""
    frames = sliding_window_view(np.pad(track.samples, WINDOW // 2), WINDOW)[STEP * HOP // 2 :: STEP * HOP]
    window = np.hanning(WINDOW).astype(np.float32)
    blocks = np.split(frames, range(BLOCK, len(frames), BLOCK))
    magnitudes = np.concatenate([np.abs(fft.rfft(block * window)[:, TELEPHONE_BAND]) for block in blocks])
    power = magnitudes**2
    narrow = np.partition(power, -TONE_BINS)[:, -TONE_BINS:].sum(axis=1) > TONE_SHARE * power.sum(axis=1)
    # A person humming is as narrow in frequency as a tone, but less steady in loudness.
    drift = np.abs(power - np.roll(power, 2, axis=0)).sum(axis=1) / (power.sum(axis=1) + 1e-12)
    unwanted = widen(drop_short(narrow & (drift < 1 - TONE_STEADINESS), SHORTEST_TONE - 3), 4)
    if music:
        peaks = np.sqrt(magnitudes)
        peaks -= uniform_filter1d(peaks, 17, axis=1)
        unwanted |= drop_short(fill_gaps(_steadiness(peaks) > MUSIC_STEADINESS, MUSIC_STEPS // 2), SHORTEST_MUSIC)
    return drop_short(speech & ~unwanted.take(np.arange(len(speech)) // STEP, mode="clip"), 8)


def _steadiness(peaks: Floats) -> Floats:
    """The correlation of the spectral peaks with those of 160 ms before, averaged over three seconds."""
    together, alone = (
        uniform_filter1d(np.vecdot(peaks, other), MUSIC_STEPS) for other in (np.roll(peaks, MUSIC_LAG, axis=0), peaks)
    )
    steadiness: Floats = together / (alone + 1e-3 * alone.max() + 1e-12)
    return steadiness
