"""Removing ringing, beeps and music, whose spectral peaks stay in place for longer than a voice's do."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Mask
from earmark.core.timeline import HOP, drop_short, fill_gaps, runs, widen
from earmark.core.track import Track

STEP = 4  # frames
WINDOW = 512  # samples
BLOCK = 2048
TELEPHONE_BAND = slice(16, 224)
TONE_BINS, TONE_SHARE, TONE_STEADINESS, SHORTEST_TONE = 8, 0.97, 0.9, 6  # steps
MUSIC_LAG, MUSIC_STEPS, MUSIC_STEADINESS, SHORTEST_MUSIC = 4, 75, 0.42, 100  # steps
HEARD_STEPS, HEARD_STEADINESS = 20, 0.25  # where nobody speaks, less is needed to tell music from noise
SPEECH_TAIL, SHORTEST_GAP, RING_PAUSE = 10, 200, 450  # frames
AUDIBLE = 1e-3  # of the power of the loud frames, so that a faint hum is no tone


def without_tones(track: Track, speech: Mask) -> Mask:
    """`speech` without tones and sustained notes, for a detector that takes them for speech."""
    magnitudes = _spectra(track.samples, slice(None))
    power = magnitudes**2
    narrow = np.partition(power, -TONE_BINS)[:, -TONE_BINS:].sum(axis=1) > TONE_SHARE * power.sum(axis=1)
    # A person humming is as narrow in frequency as a tone, but less steady in loudness.
    drift = np.abs(power - np.roll(power, 2, axis=0)).sum(axis=1) / (power.sum(axis=1) + 1e-12)
    unwanted = widen(drop_short(narrow & (drift < 1 - TONE_STEADINESS), SHORTEST_TONE - 3), 4)
    unwanted |= drop_short(fill_gaps(_steadiness(magnitudes) > MUSIC_STEADINESS, MUSIC_STEPS // 2), SHORTEST_MUSIC)
    return drop_short(speech & ~unwanted.take(np.arange(len(speech)) // STEP, mode="clip"), 8)


def music_frames(samples: Floats, speech: Mask) -> Mask:
    """Where music or a tone sounds between the turns. The pauses between rings count too."""
    music, power = np.zeros(len(speech), bool), samples[: len(speech) * HOP].reshape(-1, HOP).var(axis=1)
    gaps = runs(~widen(speech, SPEECH_TAIL))
    if len(gaps := gaps[gaps[:, 1] - gaps[:, 0] >= SHORTEST_GAP]):
        audible = uniform_filter1d(power, 10) > AUDIBLE * np.quantile(power, 0.98)
    for start, end in gaps:
        steady = _steadiness(_spectra(samples, slice(start // STEP, end // STEP)), HEARD_STEPS) > HEARD_STEADINESS
        sounding = drop_short(steady.repeat(STEP).take(np.arange(end - start), mode="clip") & audible[start:end], 30)
        music[start:end] = drop_short(fill_gaps(sounding, RING_PAUSE), SHORTEST_GAP // 2)
    return music


def _spectra(samples: Floats, steps: slice) -> Floats:
    frames = sliding_window_view(np.pad(samples, WINDOW // 2), WINDOW)[STEP * HOP // 2 :: STEP * HOP][steps]
    window, blocks = np.hanning(WINDOW).astype(np.float32), np.split(frames, range(BLOCK, len(frames), BLOCK))
    return np.concatenate([np.abs(fft.rfft(block * window)[:, TELEPHONE_BAND]) for block in blocks])


def _steadiness(magnitudes: Floats, steps: int = MUSIC_STEPS) -> Floats:
    """The correlation of the spectral peaks with those of 160 ms before, averaged over so many steps."""
    peaks = np.sqrt(magnitudes)
    peaks -= uniform_filter1d(peaks, 17, axis=1)
    together, alone = (
        uniform_filter1d(np.vecdot(peaks, other), steps) for other in (np.roll(peaks, MUSIC_LAG, axis=0), peaks)
    )
    steadiness: Floats = together / (alone + 1e-3 * alone.max() + 1e-12)
    return steadiness
