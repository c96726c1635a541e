"""The default speech detector: a perceptron on the segmentation network's output and the level, in context.

By itself, the network misses the pauses and quiet endings within turns, and takes some music and noises for speech.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d
from scipy.special import logit

from earmark.core.arrays import Floats, Ints, Mask, column_quantiles
from earmark.core.timeline import drop_short
from earmark.core.track import Track
from earmark.numerics.perceptron import Perceptron
from earmark.speech.perceptron import decode_speech
from earmark.speech.segmentation import Segmentation, Segmenter
from earmark.speech.verifier import VoiceVerifier

SPEECH_ODDS, OVERLAP_ODDS = -0.4, -0.9  # the log odds from which each is marked
STRIDE = 2  # frames for each decision
# The context around each frame, as (offset, width).
NEAR = (0, 1), (-4, 4), (4, 4), (-12, 12), (12, 12)
CLOSE = (0, 3), (-4, 4), (4, 4), (-10, 8), (10, 8)
FAR = (-30, 24), (30, 24), (0, 100), (0, 300)
FINE = tuple((offset, 1) for offset in (-16, -10, -6, -3, 0, 3, 6, 10, 16))
EDGES = (-8, 16), (8, 16), (-16, 32), (16, 32)
PEAKS = (-12, 25), (12, 25), (-40, 80), (40, 80), (0, 500), (0, 3000)


@dataclass(frozen=True)
class NeuralSpeechDetector:
    segmenter: Segmenter
    perceptron: Perceptron  # its outputs are for speech and for overlap
    verifier: VoiceVerifier | None = None

    def detect(self, track: Track) -> Mask:
        odds = self.log_odds(track)[:, 0]
        speech = decode_speech(odds - SPEECH_ODDS)
        return self.verifier.without_sounds(track, speech, odds) if self.verifier else speech

    def overlap(self, track: Track) -> Mask:
        """The frames in which two people speak at once."""
        return drop_short(uniform_filter1d(self.log_odds(track)[:, 1], 5) > OVERLAP_ODDS, 8)

    def log_odds(self, track: Track) -> Floats:
        """(frame, output)."""

        def compute() -> Floats:
            features = context_features(self.segmenter.segment(track), track, np.arange(0, track.frames, STRIDE))
            return self.perceptron.log_odds(features).repeat(STRIDE, axis=0)[: track.frames]

        return track.remember(id(self.perceptron), compute)


def context_features(segmentation: Segmentation, track: Track, frames: Ints) -> Floats:
    """What the perceptron reads at `frames`."""

    def around(values: Floats, context: Sequence[tuple[int, int]], pool: Callable[..., Floats]) -> list[Floats]:
        pooled = {width: pool(values, width, axis=0) for width in {width for _, width in context}}
        return [pooled[width].take(frames + offset, axis=0, mode="clip") for offset, width in context]

    speech, overlap = (logit(own.clip(2e-3, 1 - 2e-3)) for own in (segmentation.speech, segmentation.overlap))
    quiet, loud = np.quantile(uniform_filter1d(track.level, 5), [0.05, 0.98]).astype(np.float32)
    level = np.maximum(track.level, max(quiet, loud - 60))
    below_peak, swing = level - maximum_filter1d(level, 100), np.abs(level - uniform_filter1d(level, 25))
    floor = uniform_filter1d(minimum_filter1d(uniform_filter1d(level, 10), 300), 100)
    above_floor = (uniform_filter1d(level, 3) - floor).clip(max=25)
    before, after = around(segmentation.lone, ((-25, 30), (25, 30)), uniform_filter1d)
    columns = [
        *around(speech, NEAR + FAR, uniform_filter1d),
        *around(uniform_filter1d(speech, 20), PEAKS, maximum_filter1d),
        *around(overlap, NEAR + FAR[:3], uniform_filter1d),
        *around(overlap, EDGES[2:], maximum_filter1d),
        *around(below_peak, NEAR + FAR[:2], uniform_filter1d),
        *around(above_floor, FINE, uniform_filter1d),
        *around(above_floor, EDGES, maximum_filter1d),
        *around(swing, NEAR[3:] + FAR[2:], uniform_filter1d),
        *around(level - loud, (NEAR[0], FAR[2]), uniform_filter1d),
        *around(_above_noise(track.mel), CLOSE, uniform_filter1d),
        np.full(len(frames), min(loud - quiet, 60)),
        np.vecdot(before, after),  # a pause belongs to a turn if the same voice is on both sides of it
    ]
    return np.column_stack(columns).astype(np.float32)


def _above_noise(mel: Floats) -> Floats:
    """(frame, 2): how far the low and the high bands rise above their noise. A faint hiss shows only in the high."""
    mel = np.log(np.exp(mel[::STRIDE]) + np.exp(column_quantiles(mel[::STRIDE].reshape(-1, 1), 0.98) - 11))
    above = (mel - column_quantiles(uniform_filter1d(mel, 3, axis=0), 0.1)).clip(0, 4)
    halves: Floats = above.reshape(len(mel), 2, -1).mean(axis=2).repeat(STRIDE, axis=0)
    return halves
