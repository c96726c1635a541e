"""From the clusters of segments to a voice for every frame, by an HMM with a state for each voice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.special import expit

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.timeline import FRAME_RATE, runs
from earmark.core.track import Track
from earmark.diarization.graph import SegmentGraph, one_hot
from earmark.diarization.held_out import HeldOutMixtures
from earmark.numerics import hmm
from earmark.numerics.plda import unit
from earmark.speech.segmentation import Segmentation

ROUNDS = 2
MAX_MARGIN = 15.0  # the log odds beyond which a segment is taken to be no surer of its cluster


@dataclass(frozen=True)
class HmmWeights:
    """The first three weigh the evidence for a voice at a frame. The others give the odds of a change of voice."""

    mixtures: float
    segments: float
    vectors: float
    anywhere: float
    at_pause: float
    at_change: float
    at_silence_or_overlap: float


@dataclass(frozen=True)
class Evidence:
    voices: Floats  # (kind, frame, voice), in the order of the weights
    changes: Floats  # (kind, frame)

    def posteriors(self, weights: HmmWeights) -> Floats:
        """(frame, voice)."""
        for_voices, for_changes = np.split(list(vars(weights).values()), [len(self.voices)])
        return hmm.posteriors(np.tensordot(for_voices, self.voices, 1), -np.log(for_changes @ self.changes))


class Resegmenter:
    """It works on the speech frames alone, which are `frames`."""

    def __init__(self, track: Track, frames: Ints, segmentation: Segmentation) -> None:
        self.frames, self._track = frames, track
        self._alone, self._vectors = segmentation.alone[frames, None], segmentation.voices(frames)
        self._vector_length = np.sqrt(np.vecdot(self._vectors, self._vectors).mean())
        pauses, unclear = np.diff(frames, prepend=0) > 1, (1 - self._alone[:, 0]) ** 2
        self._changes = np.array([np.ones(len(frames)), pauses, expit(segmentation.change[frames]), unclear])

    @cached_property
    def _mixtures(self) -> HeldOutMixtures:
        return HeldOutMixtures(self._track.mel[self.frames])

    def evidence(self, graph: SegmentGraph, labels: Ints, weights: HmmWeights) -> Evidence:
        """The evidence of the last round. Each round refits the voices to the posteriors of the one before."""
        shares, seconds = one_hot(labels), graph.segments.lengths[:, None] / FRAME_RATE
        affinities = graph.affinities(shares)
        margins = (affinities - affinities.max(axis=1, keepdims=True)).clip(-MAX_MARGIN) / MAX_MARGIN / np.sqrt(seconds)
        posteriors, from_segments = (
            graph.segments.spread(own, self._track.frames)[self.frames] for own in (shares, margins)
        )
        for left in reversed(range(ROUNDS)):
            owned = self._alone * posteriors
            from_mixtures = self._alone * self._mixtures.evidence(owned)
            from_vectors = self._alone * self._vector_evidence(owned)
            evidence = Evidence(np.array([from_mixtures, from_segments, from_vectors]), self._changes)
            posteriors = evidence.posteriors(weights) if left else posteriors
        return evidence

    def _vector_evidence(self, weights: Floats) -> Floats:
        """(frame, voice): how far the segmenter's vector points towards each voice's mean, less the most."""
        scores = self._vectors @ unit(weights.T.astype(np.float32) @ self._vectors + 1e-6).T / self._vector_length
        relative: Floats = scores - scores.max(axis=1, keepdims=True)
        return relative


def with_overlap(activity: Mask, overlap: Mask) -> Mask:
    """Give each span of `overlap` to the two voices that speak nearest to it. `activity` is (voice, frame)."""
    distances, activity = np.array([distance_transform_edt(~voice) for voice in activity]), activity.copy()
    for start, end in runs(overlap):
        activity[np.argsort(distances[:, start:end].mean(axis=1))[:2], start:end] = True
    return activity
