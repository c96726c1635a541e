"""A speech detector that needs no download: a small perceptron on band energies in context."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Ints, Mask, column_quantiles
from earmark.core.timeline import drop_short, fill_gaps
from earmark.core.track import Track
from earmark.numerics import hmm
from earmark.numerics.perceptron import Perceptron
from earmark.speech.tones import without_tones

STRIDE = 2  # frames for each decision
# The context around each frame, as (offset, width, bands). Distant context is averaged more coarsely.
CONTEXT = ((0, 1, 32), (-3, 4, 16), (3, 4, 16), (-10, 10, 8), (10, 10, 8), (-30, 30, 4), (30, 30, 4), (0, 150, 4))
STANDING_OUT = 3.0  # log power above the noise, from which a frame counts towards the loudness
DYNAMIC_RANGE = 14.0  # log power. Anything this far below the loud frames is floored
EVIDENCE_WEIGHT, SWITCH_COST = 0.3, 1.0


def speech_features(mel: Floats, frames: Ints) -> Floats:
    """What the perceptron sees at `frames`: energies above the line's noise, and how they fluctuate."""
    # Loudness is taken from the frames that stand out, since a recording may be nearly all silence.
    level = mel.mean(axis=1)
    quiet, peak = np.quantile(level, 0.05), np.sort(level)[-20:][0]
    loud = column_quantiles(mel[level >= quiet + min((peak - quiet) / 2, STANDING_OUT)], 0.95)
    mel = np.log(np.exp(mel) + np.exp(np.median(loud) - DYNAMIC_RANGE))  # logaddexp is not vectorised
    floor = column_quantiles(uniform_filter1d(mel, 5, axis=0), 0.05)
    above, change = mel - floor, np.abs(mel - uniform_filter1d(mel, 15, axis=0))
    parts = [np.broadcast_to(_pool_bands((loud - floor)[None], 4), (len(frames), 4))]
    for values, context in ((above, CONTEXT), (change, CONTEXT[3:])):
        for offset, width, bands in context:
            smooth = uniform_filter1d(_pool_bands(values, bands), width, axis=0)
            parts.append(smooth[np.clip(frames + offset, 0, len(mel) - 1)])
    return np.hstack(parts, dtype=np.float32)


@dataclass(frozen=True)
class SmallSpeechDetector(Perceptron):
    def detect(self, track: Track) -> Mask:
        features = speech_features(track.mel, np.arange(0, track.frames, STRIDE))
        odds = self.log_odds(features)[:, 0].repeat(STRIDE)[: track.frames]
        return without_tones(track, decode_speech(odds))


def decode_speech(odds: Floats) -> Mask:
    """From each frame's log odds of speech, by Viterbi."""
    speech = hmm.viterbi(EVIDENCE_WEIGHT * odds[::STRIDE], SWITCH_COST).repeat(STRIDE)[: len(odds)]
    return drop_short(fill_gaps(speech, 20), 12)


def _pool_bands(values: Floats, bands: int) -> Floats:
    width = values.shape[1] // bands
    return values @ (np.eye(bands, dtype=np.float32).repeat(width, axis=0) / np.float32(width))
