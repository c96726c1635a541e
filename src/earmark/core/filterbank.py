"""The log mel filterbank that every track carries. Frame i is centred on (i + 1/2) / 100 s."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from earmark.core.arrays import Floats, Ints
from earmark.core.timeline import FRAME_RATE, SAMPLE_RATE

WINDOW_SECONDS = 0.025
PRE_EMPHASIS = 0.97
BLOCK_FRAMES = 256  # keeps the spectra in the processor's cache
TELEPHONE_BANDS = 32
POWER_FLOOR = float(np.finfo(np.float32).eps)


def log_mel(samples: Floats, bands: int = TELEPHONE_BANDS, rate: int = SAMPLE_RATE) -> Floats:
    """(frame, band) log energies, as Kaldi computes them without dither or snipped edges."""
    return Filterbank(samples, bands, rate)[np.arange(len(samples) * FRAME_RATE // rate)]


class Filterbank:
    """`log_mel` of just the frames that are asked for."""

    def __init__(self, samples: Floats, bands: int, rate: int, *, hamming: bool = False) -> None:
        self._hop, self._width = rate // FRAME_RATE, round(rate * WINDOW_SECONDS)
        self._bank = _mel_bank(bands, 1 << self._width.bit_length(), rate)
        self._window = (np.hamming(self._width) if hamming else np.hanning(self._width) ** 0.85).astype(np.float32)
        self._padded = np.pad(samples, (self._width - self._hop) // 2, "symmetric") if len(samples) else samples

    def __getitem__(self, frames: Ints) -> Floats:
        width, energies = self._width, np.empty((len(frames), self._bank.shape[1]), np.float32)
        offset = np.full(width, (1 - PRE_EMPHASIS) / width, np.float32)  # removes the frame's DC offset
        buffer = np.zeros((BLOCK_FRAMES, 2 * len(self._bank) - 2), np.float32)
        for start in range(0, len(frames), BLOCK_FRAMES):
            chosen = frames[start : start + BLOCK_FRAMES] * self._hop
            plain, block = sliding_window_view(self._padded, width)[chosen], np.empty((len(chosen), width), np.float32)
            np.subtract(plain.ravel()[1:], PRE_EMPHASIS * plain.ravel()[:-1], out=block.ravel()[1:])
            block[:, 0] = (1 - PRE_EMPHASIS) * plain[:, 0]  # Kaldi's pre-emphasis does not read the previous frame
            block -= np.vecdot(plain, offset)[:, None]
            np.multiply(block, self._window, out=buffer[: len(block), :width])
            spectrum = fft.rfft(buffer[: len(block)])
            energies[start : start + BLOCK_FRAMES] = (spectrum.real**2 + spectrum.imag**2) @ self._bank
        return np.log(np.maximum(energies, POWER_FLOOR))


def level(mel: Floats) -> Floats:
    """Each frame's power in decibels, without the hum below the telephone band."""
    decibels: Floats = 10 * np.log10(np.exp(mel[:, 2:]).sum(axis=1))
    return decibels


@cache
def _mel_bank(bands: int, size: int, rate: int) -> Floats:
    mel = np.log1p(np.fft.rfftfreq(size, 1 / rate) / 700)[:, None]
    edges, step = np.linspace(np.log1p(20 / 700), mel[-1, 0], bands + 2, retstep=True)
    bank: Floats = np.maximum(1 - np.abs(mel - edges[1:-1]) / step, 0).astype(np.float32)
    return bank
