"""The default speech detector: the segmentation network's speech, less music, tones and the silence at its ends."""

import numpy as np

from earmark.core.arrays import Mask
from earmark.core.timeline import drop_short, fill_gaps, mask_from_runs, runs, widen
from earmark.core.track import Track
from earmark.speech.segmentation import Segmentation, Segmenter
from earmark.speech.tones import without_tones

SPEECH_PROBABILITY = 0.25  # hysteresis: a span of speech extends for as long as the probability stays above this
SURE_SPEECH_PROBABILITY = 0.9
MIN_SURE_FRAMES = 10
LONGEST_PAUSE, NEAR_FRAMES = 25, 150
MURMUR_FRAMES, MURMUR_PROBABILITY = 120, 0.75


class NeuralSpeechDetector:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter

    def detect(self, track: Track) -> Mask:
        segmentation = self._segmenter.segment(track)
        probability = segmentation.speech
        if (probability > SURE_SPEECH_PROBABILITY).sum() < MIN_SURE_FRAMES:
            return np.zeros(track.frames, bool)  # noise and music never reach a high probability
        # A brief peak far from confident speech is noise. The network often gives one at the start of a window.
        peaks = (probability > 0.5) & widen(probability > SURE_SPEECH_PROBABILITY, NEAR_FRAMES)
        likely = [(start, end) for start, end in runs(probability > SPEECH_PROBABILITY) if peaks[start:end].any()]
        speech = mask_from_runs(likely, track.frames)
        # Music gives a middling probability for a long time, whereas real speech soon reaches a high one.
        unsure = speech & ~widen(drop_short(probability > SURE_SPEECH_PROBABILITY, 3 * MIN_SURE_FRAMES), 30)
        for start, end in runs(fill_gaps(unsure, 30)):
            if end - start >= MURMUR_FRAMES and probability[start:end].mean() < MURMUR_PROBABILITY:
                speech[start:end] = False
        if not speech.any():
            return speech
        # The network's spans run on into the silence around them, so their ends are trimmed by level.
        quiet, loud = np.quantile(track.level, 0.05), np.quantile(track.level[speech], 0.7)
        audible = widen(track.level > quiet + 0.4 * (loud - quiet), 5)
        speech &= audible | (probability > SURE_SPEECH_PROBABILITY)
        return without_tones(track, _with_pauses(speech, segmentation), music=False)


def _with_pauses(speech: Mask, segmentation: Segmentation) -> Mask:
    """Fill the short pauses within a turn, but not those at a change of voice."""
    pauses = runs(fill_gaps(speech, LONGEST_PAUSE) & ~speech)
    sides = (pauses + np.array([-5, 4])).clip(0, len(speech) - 1)
    voices, windows = segmentation.lone[sides].argmax(axis=2), segmentation.edges.searchsorted(sides, "right")
    own = (voices[:, 0] == voices[:, 1]) | (windows[:, 0] != windows[:, 1])
    return speech | mask_from_runs(pauses[own], len(speech))
