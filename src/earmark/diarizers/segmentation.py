"""pyannote's segmentation network: who talks when, within windows of about ten seconds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.arrays import Floats, Ints
from earmark.audio.track import WIDEBAND_RATE, Track
from earmark.models.runtime import Network
from earmark.timeline import FRAME_RATE

WINDOW_FRAMES = 1000
MARGIN_FRAMES = 20  # context on each side of a window, whose output is left to its neighbour
BATCH = 4
STEP_SAMPLES, FIELD_SAMPLES = 270, 991  # the network's own frame clock
SAMPLES_PER_FRAME = WIDEBAND_RATE // FRAME_RATE

LOCAL_VOICES = 3
CLASSES = 7  # silence, each local voice alone, and each pair of them


@dataclass(frozen=True)
class Segmentation:
    classes: Floats  # (frame, class) probabilities
    edges: Ints  # where windows meet; a local voice keeps its number only between two edges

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
        return track.remember(self, lambda: self._run(track))

    def _run(self, track: Track) -> Segmentation:
        count = -(-track.frames // (WINDOW_FRAMES - 2 * MARGIN_FRAMES))
        edges = np.linspace(0, track.frames, count + 1).astype(int)
        length = min(np.diff(edges).max() + 2 * MARGIN_FRAMES, track.frames)
        starts = np.clip(edges[:-1] - MARGIN_FRAMES, 0, track.frames - length)
        samples = track.wideband.reshape(-1, SAMPLES_PER_FRAME)
        classes = np.empty((track.frames, CLASSES), np.float32)
        for batch in np.array_split(np.arange(count), -(-count // BATCH)):
            windows = np.stack([samples[start : start + length].reshape(1, -1) for start in starts[batch]])
            for window, output in zip(batch, np.exp(self._network(windows)), strict=True):
                frames = np.arange(edges[window], edges[window + 1])
                centres = (frames - starts[window] + 0.5) * SAMPLES_PER_FRAME
                steps = np.rint((centres - FIELD_SAMPLES / 2) / STEP_SAMPLES).astype(int)
                classes[frames] = output[steps.clip(0, len(output) - 1)]
        return Segmentation(classes, edges)
