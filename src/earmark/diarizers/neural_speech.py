"""The default speech detector: the segmentation network's speech, less music, tones and the silence at its ends."""

import numpy as np

from earmark.arrays import Mask
from earmark.audio.track import Track
from earmark.diarizers.segmentation import Segmenter
from earmark.diarizers.tones import without_tones
from earmark.timeline import drop_short, fill_gaps, mask_from_runs, runs, widen

SPEECH_PROBABILITY = 0.2  # how far a span of likely speech extends
SURE_SPEECH_PROBABILITY = 0.9
LEAST_SURE_FRAMES = 10
MURMUR_FRAMES, MURMUR_PROBABILITY = 120, 0.75


class NeuralSpeechDetector:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter

    def detect(self, track: Track) -> Mask:
        probability = self._segmenter.segment(track).speech
        if (probability > SURE_SPEECH_PROBABILITY).sum() < LEAST_SURE_FRAMES:
            return np.zeros(track.frames, bool)  # noise and music sound like speech at times, but never surely
        likely = [
            (start, end) for start, end in runs(probability > SPEECH_PROBABILITY) if probability[start:end].max() > 0.5
        ]
        speech = mask_from_runs(likely, track.frames)
        # The network hears music as a long murmur, and is soon sure of any real speech.
        unsure = speech & ~widen(drop_short(probability > SURE_SPEECH_PROBABILITY, 3 * LEAST_SURE_FRAMES), 30)
        for start, end in runs(fill_gaps(unsure, 30)):
            if end - start >= MURMUR_FRAMES and probability[start:end].mean() < MURMUR_PROBABILITY:
                speech[start:end] = False
        if not speech.any():
            return speech
        # The network's spans run on into the silence around them, so the level trims their ends.
        quiet, loud = np.quantile(track.level, 0.05), np.quantile(track.level[speech], 0.7)
        audible = widen(track.level > quiet + 0.3 * (loud - quiet), 3)
        speech = fill_gaps(speech & (audible | (probability > SURE_SPEECH_PROBABILITY)), 25)
        return without_tones(track, speech, music=False)
