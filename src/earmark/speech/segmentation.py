"""The segmenter: earmark's own small network for telephone audio, which recipes/train_segmenter.py trains."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.parallel import on_lent_cores
from earmark.core.timeline import HOP, drop_short, fill_gaps, widen
from earmark.core.track import Track
from earmark.networks.runtime import Network

STRIDE = 4  # frames for each of the network's outputs, which holds two sets of decisions and one voice vector
DECISIONS = 3
WINDOW_FRAMES, MARGIN_FRAMES = 1600, 40  # the output for a window's margins is left to its neighbours
BATCH = 4
ABOVE_NOISE, BELOW_SPEECH = 4.0, 40.0  # decibels
KEPT_SILENCE, SHORTEST_SKIP = 40, 40  # frames
SKIPPED_ODDS = -10.0
SHORTEST_OVERLAP = 8  # frames


@dataclass(frozen=True)
class Segmentation:
    """The first three are log odds, by frame."""

    speech: Floats
    overlap: Floats
    change: Floats  # that a voice has just taken over from another
    vectors: Floats  # (stride, dimension)
    strides: Ints  # each frame's row in `vectors`

    def voices(self, frames: Ints) -> Floats:
        """Their voice vectors. The mean of those of one side points towards that side."""
        return self.vectors[self.strides[frames]]

    @cached_property
    def overlapped(self) -> Mask:
        return drop_short(uniform_filter1d(self.overlap, 5) > 0, SHORTEST_OVERLAP)

    @cached_property
    def alone(self) -> Floats:
        """The probability that just one person speaks."""
        alone: Floats = (expit(self.speech) - expit(self.overlap)).clip(0)
        return alone


class Segmenter:
    def __init__(self, path: Path) -> None:
        self._network = Network(path)

    def segment(self, track: Track) -> Segmentation:
        return track.remember("segmentation", lambda: self._run(track))

    def _run(self, track: Track) -> Segmentation:
        heard = _audible_frames(uniform_filter1d(track.level, 5))
        samples = track.samples.reshape(-1, HOP)[np.pad(heard, (0, -len(heard) % STRIDE), "edge")]
        outputs = self._in_windows(samples.reshape(-1, STRIDE * HOP))
        odds = np.full((DECISIONS, track.frames), SKIPPED_ODDS, np.float32)
        odds[:, heard] = outputs[:, : 2 * DECISIONS].reshape(-1, DECISIONS).repeat(STRIDE // 2, axis=0)[: len(heard)].T
        nearest = heard.searchsorted(np.arange(track.frames)).clip(max=len(heard) - 1) // STRIDE
        return Segmentation(odds[0], odds[1], odds[2], outputs[:, 2 * DECISIONS :], nearest)

    def _in_windows(self, strides: Floats) -> Floats:
        """From (stride, sample) to (stride, output)."""
        total, margin = len(strides), MARGIN_FRAMES // STRIDE
        count = -(-total // (WINDOW_FRAMES // STRIDE - 2 * margin))
        edges = np.linspace(0, total, count + 1).astype(int)
        length = min(np.diff(edges).max() + 2 * margin, total)
        starts = np.clip(edges[:-1] - margin, 0, total - length)

        def run(batch: Ints) -> Floats:
            return self._network(np.stack([strides[start : start + length].ravel() for start in batch]))

        outputs = np.concatenate(on_lent_cores(run, np.array_split(starts, -(-count // BATCH))))
        window = np.arange(count).repeat(np.diff(edges))
        joined: Floats = outputs[window, np.arange(total) - starts[window]]
        return joined


def _audible_frames(level: Floats) -> Ints:
    """The frames to run the network on. It skips the middle of each long silence, which is half of a stereo channel."""
    quiet, loud = np.quantile(level, [0.1, 0.99])
    audible = level > max(quiet + ABOVE_NOISE, loud - BELOW_SPEECH)
    heard = np.flatnonzero(fill_gaps(widen(audible, KEPT_SILENCE), SHORTEST_SKIP))
    return heard if len(heard) >= 4 * KEPT_SILENCE else np.arange(len(level))
