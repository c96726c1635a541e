"""What the clustering diarizer is told of a call: with the networks, or without them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Mask
from earmark.core.track import Track
from earmark.diarization.segments import Segments, cut_at_pauses, cut_local_voices
from earmark.speech.neural import NeuralSpeechDetector
from earmark.speech.segmentation import Segmentation

OVERLAP_REACH = 100  # frames


@dataclass(frozen=True)
class Observations:
    segmentation: Segmentation
    segments: Segments
    traits: Floats  # (segment, trait)
    overlap: Mask  # the frames in which two people speak


def observe(track: Track, speech: Mask, detector: NeuralSpeechDetector | None) -> Observations:
    level = track.level - np.quantile(track.level[speech], 0.9)
    if detector is None:
        segments = cut_at_pauses(speech)
        return Observations(Segmentation.from_speech(speech), segments, segments.means(level[:, None]), speech & False)
    segmentation = detector.segmenter.segment(track)
    segments = cut_local_voices(segmentation, speech)
    traits = np.column_stack(
        [level, segmentation.lone.max(axis=1), uniform_filter1d(segmentation.overlap, OVERLAP_REACH)]
    )
    return Observations(segmentation, segments, segments.means(traits), speech & detector.overlap(track))
