"""pyannote's segmentation network: who talks when, within windows of about ten seconds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.timeline import HOP, fill_gaps, runs, widen
from earmark.core.track import Track
from earmark.networks.runtime import Network

WINDOW_FRAMES = 1000
MARGIN_FRAMES = 20  # context on each side of a window, whose output is left to its neighbour
BATCH = 2
STEP_SAMPLES, FIELD_SAMPLES = 135, 495  # the network's own frame clock
ABOVE_NOISE, BELOW_SPEECH = 4.0, 40.0  # decibels
COMPRESSION_KNEE, MAX_GAIN = 10.0, 18.0  # decibels
PEAK_FRAMES = 101
KEPT_SILENCE, SHORTEST_SKIP = 25, 40  # frames

LOCAL_VOICES = 3
CLASSES = 7  # silence, each local voice alone, and each pair of them


@dataclass(frozen=True)
class Segmentation:
    classes: Floats  # (frame, class) probabilities
    edges: Ints  # where windows meet; a local voice keeps its number only between two edges

    @classmethod
    def from_speech(cls, speech: Mask) -> Segmentation:
        """What is known without the network: each run of speech is a window, with one voice in it."""
        edges = np.unique([0, *runs(speech)[:, 0], len(speech)])
        return cls(np.eye(CLASSES, dtype=np.float32)[speech.astype(int)], edges)

    @property
    def speech(self) -> Floats:
        return 1 - self.classes[:, 0]

    @property
    def overlap(self) -> Floats:
        overlap: Floats = self.classes[:, 4:].sum(axis=1)
        return overlap

    @property
    def lone(self) -> Floats:
        """(frame, local voice): the probability that this voice, and only it, talks."""
        return self.classes[:, 1:4]


class Segmenter:
    def __init__(self, path: Path) -> None:
        self._network = Network(path)

    def segment(self, track: Track) -> Segmentation:
        return track.remember("segmentation", lambda: self._run(track))

    def _run(self, track: Track) -> Segmentation:
        level = uniform_filter1d(track.level, 5)
        heard = _audible_frames(level)
        samples, total = track.samples.reshape(-1, HOP) * _compression(level)[:, None], len(heard)
        count = -(-total // (WINDOW_FRAMES - 2 * MARGIN_FRAMES))
        edges = np.linspace(0, total, count + 1).astype(int)
        length = min(np.diff(edges).max() + 2 * MARGIN_FRAMES, total)
        starts = np.clip(edges[:-1] - MARGIN_FRAMES, 0, total - length)
        classes = np.zeros((track.frames, CLASSES), np.float32)
        classes[:, 0] = 1
        for batch in np.array_split(np.arange(count), -(-count // BATCH)):
            windows = np.stack([samples[heard[start : start + length]].reshape(1, -1) for start in starts[batch]])
            for window, output in zip(batch, np.exp(self._network(windows)), strict=True):
                frames = np.arange(edges[window], edges[window + 1])
                centres = (frames - starts[window] + 0.5) * HOP
                steps = np.rint((centres - FIELD_SAMPLES / 2) / STEP_SAMPLES).astype(int)
                classes[heard[frames]] = output[steps.clip(0, len(output) - 1)]
        return Segmentation(classes, np.array([0, *heard[edges[1:-1]], track.frames]))


def _compression(level: Floats) -> Floats:
    """Each frame's gain. The network sets one level for a whole window, and would miss a side far below the other."""
    peaks = uniform_filter1d(maximum_filter1d(level, PEAK_FRAMES), PEAK_FRAMES // 5)
    decibels = (np.quantile(level, 0.98) - COMPRESSION_KNEE - peaks).clip(0, MAX_GAIN)
    gains: Floats = (10 ** (decibels / 20)).astype(np.float32)
    return gains


def _audible_frames(level: Floats) -> Ints:
    """The frames to run the network on. It skips the middle of each long silence, which is half of a stereo channel."""
    quiet, loud = np.quantile(level, [0.1, 0.99])
    audible = level > max(quiet + ABOVE_NOISE, loud - BELOW_SPEECH)
    heard = np.flatnonzero(fill_gaps(widen(audible, KEPT_SILENCE), SHORTEST_SKIP))
    return heard if len(heard) >= 4 * KEPT_SILENCE else np.arange(len(level))
