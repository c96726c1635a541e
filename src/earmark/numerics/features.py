"""Filterbanks, MFCCs, deltas and feature warping. Frame i is centred on (i + 1/2) / 100 s."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import ndtri

from earmark.arrays import Floats
from earmark.timeline import FRAME_RATE, SAMPLE_RATE

WINDOW_SECONDS = 0.025
PRE_EMPHASIS = 0.97
BLOCK_FRAMES = 1024  # keeps the spectra in the processor's cache
TELEPHONE_BANDS = 32
POWER_FLOOR = float(np.finfo(np.float32).eps)


def log_mel(samples: Floats, bands: int = TELEPHONE_BANDS, rate: int = SAMPLE_RATE) -> Floats:
    """(frame, band) log energies, as Kaldi computes them without dither or snipped edges."""
    hop, width = rate // FRAME_RATE, round(rate * WINDOW_SECONDS)
    size = 1 << width.bit_length()
    energies = np.empty((len(samples) // hop, bands), np.float32)
    if not len(energies):
        return energies
    frames = sliding_window_view(np.pad(samples, (width - hop) // 2, "symmetric"), width)[::hop]
    window = (np.hanning(width) ** 0.85).astype(np.float32)
    for start in range(0, len(energies), BLOCK_FRAMES):
        block = frames[start : start + BLOCK_FRAMES]
        block = block - block.mean(axis=1, keepdims=True)
        block[:, 1:] -= PRE_EMPHASIS * block[:, :-1]
        spectrum = fft.rfft(block * window, size)
        energies[start : start + BLOCK_FRAMES] = (spectrum.real**2 + spectrum.imag**2) @ _mel_bank(bands, size, rate)
    return np.log(np.maximum(energies, POWER_FLOOR))


def level(mel: Floats) -> Floats:
    """Each frame's power in decibels, without the hum below the telephone band."""
    decibels: Floats = 10 * np.log10(np.exp(mel[:, 2:]).sum(axis=1))
    return decibels


def cepstra(mel: Floats, count: int) -> Floats:
    """The first `count` MFCCs, C0 included, of log mel energies."""
    return mel @ fft.dct(np.eye(mel.shape[1], dtype=np.float32), norm="ortho")[:, :count]


def with_deltas(features: Floats) -> Floats:
    """Append each feature's least-squares slope over five frames."""
    padded = np.pad(features, ((2, 2), (0, 0)), "edge")
    slope = (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
    return np.hstack([features, slope])


def warp(features: Floats, window: int = 300) -> Floats:
    """Map each value's rank among its `window` neighbours to a standard normal quantile.

    Pelecanos and Sridharan (2001). Near either end the window stops sliding.
    """
    window = min(window, len(features))
    half, positions = window // 2, len(features) - window + 1
    rank = np.zeros(features.shape, np.uint16)
    for shift in range(window):
        rank[half : half + positions] += features[shift : shift + positions] < features[half : half + positions]
        rank[:half] += features[shift] < features[:half]
        rank[half + positions :] += features[positions - 1 + shift] < features[half + positions :]
    warped: Floats = ndtri((np.arange(window) + 0.5) / window).astype(np.float32)[rank]
    return warped


@cache
def _mel_bank(bands: int, size: int, rate: int) -> Floats:
    mel = np.log1p(np.fft.rfftfreq(size, 1 / rate) / 700)[:, None]
    edges, step = np.linspace(np.log1p(20 / 700), mel[-1, 0], bands + 2, retstep=True)
    bank: Floats = np.maximum(1 - np.abs(mel - edges[1:-1]) / step, 0).astype(np.float32)
    return bank
