"""The speech detector of the `neural` and `builtin` diarizers: the segmenter, and perhaps a second opinion."""

from dataclasses import dataclass

from earmark.core.arrays import Mask
from earmark.core.track import Track
from earmark.speech.perceptron import decode_speech
from earmark.speech.segmentation import Segmenter
from earmark.speech.verifier import VoiceVerifier

SPEECH_ODDS = -0.5  # the log odds from which speech is marked


@dataclass(frozen=True)
class NeuralSpeechDetector:
    segmenter: Segmenter
    verifier: VoiceVerifier | None = None

    def detect(self, track: Track) -> Mask:
        odds = self.segmenter.segment(track).speech
        speech = decode_speech(odds - SPEECH_ODDS)
        return self.verifier.without_sounds(track, speech, odds) if self.verifier else speech
