"""Speech detection on one channel of a call. The quick detector decides what is clear, and the network the rest."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Mask
from earmark.core.seams import SpeechDetector
from earmark.core.timeline import HOP, drop_short, widen
from earmark.core.track import Track
from earmark.speech.perceptron import SmallSpeechDetector, decode_speech

CLEAR_ODDS, POSSIBLE_ODDS = 9.0, -2.0  # log odds; music and noise seldom reach the first
CLEAR_WINDOW, CLEAR_SHARE = 100, 0.3
REACH, CONTEXT = 25, 30  # frames
GATED_RANGE = 45.0  # decibels from the noise to the speech, beyond which a line has no noise to speak of


@dataclass(frozen=True)
class ChannelSpeechDetector:
    quick: SmallSpeechDetector
    thorough: SpeechDetector

    def detect(self, track: Track) -> Mask:
        # The quick detector judges by the height above the noise, so on a gated line it takes breaths for speech.
        # The network is cheap there, since it skips the silences.
        if np.ptp(np.quantile(track.level, [0.1, 0.98])) > GATED_RANGE:
            return self.thorough.detect(track)
        odds = self.quick.frame_odds(track)
        clear = widen(uniform_filter1d((odds > CLEAR_ODDS).astype(float), CLEAR_WINDOW) > CLEAR_SHARE, REACH)
        unclear = widen(drop_short((uniform_filter1d(odds, 9) > POSSIBLE_ODDS) & ~clear, 8), CONTEXT)
        speech = decode_speech(odds) & clear
        if unclear.sum() >= CONTEXT:
            speech[unclear] |= self.thorough.detect(Track(track.samples.reshape(-1, HOP)[unclear].ravel()))
        return speech
