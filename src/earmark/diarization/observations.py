"""What the clustering diarizer is told of a call."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from earmark.core.arrays import Floats, Mask
from earmark.core.track import Track
from earmark.diarization.segments import Segments, cut_segments
from earmark.speech.segmentation import Segmentation

OVERLAP_REACH = 100  # frames


@dataclass(frozen=True)
class Observations:
    segmentation: Segmentation
    segments: Segments
    traits: Floats  # (segment, trait)
    voices: Floats  # (segment, dimension): the mean of the segmenter's voice vectors
    overlap: Mask  # the frames in which two people speak


def observe(track: Track, speech: Mask, segmentation: Segmentation) -> Observations:
    segments, level = cut_segments(segmentation, speech), track.level - np.quantile(track.level[speech], 0.9)
    traits = np.column_stack([level, segmentation.alone, uniform_filter1d(expit(segmentation.overlap), OVERLAP_REACH)])
    voices = np.array([segmentation.voices(frames).mean(axis=0) for frames in segments.frames])
    return Observations(segmentation, segments, segments.means(traits), voices, speech & segmentation.overlapped)
