"""From the clusters of segments to a voice for every frame, by an HMM with a state for each voice."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.special import softmax

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.timeline import runs
from earmark.core.track import Track
from earmark.diarization.graph import SegmentGraph, one_hot
from earmark.diarization.held_out import HeldOutMixtures
from earmark.numerics import hmm
from earmark.numerics.plda import unit
from earmark.speech.segmentation import Segmentation

ROUNDS = 2


@dataclass(frozen=True)
class HmmWeights:
    """The first three weigh the evidence for a voice at a frame. The others give the odds of a change of voice."""

    mixtures: float
    local_voices: float
    segments: float
    anywhere: float
    at_pause: float
    at_new_local_voice: float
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
        self._frames, self._count, self._mixtures = frames, track.frames, HeldOutMixtures(track.mel[frames])
        self._lone, self._starts = segmentation.lone[frames], np.unique(frames.searchsorted(segmentation.edges[:-1]))
        self._alone = self._lone.sum(axis=1, keepdims=True)
        direction = unit(self._lone + 1e-6)
        new_voice = np.pad(1 - np.vecdot(direction[2:], direction[:-2]), 1).clip(0)
        new_voice[self._starts[self._starts < len(frames)]] = 1  # the network's labels do not hold across its windows
        pauses, unclear = np.diff(frames, prepend=0) > 1, (1 - self._alone[:, 0]) ** 2
        self._changes = np.array([np.ones(len(frames)), pauses, new_voice, unclear])

    def evidence(self, graph: SegmentGraph, labels: Ints, weights: HmmWeights) -> Evidence:
        """The evidence of the last round. Each round refits the voices to the posteriors of the one before."""
        shares = one_hot(labels)
        posteriors, from_segments = (
            graph.segments.spread(own, self._count)[self._frames]
            for own in (shares, softmax(graph.affinities(shares) / 2, axis=1))
        )
        for left in reversed(range(ROUNDS)):
            from_mixtures = self._alone * self._mixtures.evidence(self._alone * posteriors)
            evidence = Evidence(np.array([from_mixtures, self._local_votes(posteriors), from_segments]), self._changes)
            posteriors = evidence.posteriors(weights) if left else posteriors
        return evidence

    def _local_votes(self, posteriors: Floats) -> Floats:
        """At each frame, the share that each voice has of the local voice that talks there."""
        votes = []
        for lone, own in zip(*(np.split(part, self._starts[1:]) for part in (self._lone, posteriors)), strict=True):
            totals = lone.T @ own
            votes.append(lone @ (totals / (totals.sum(axis=1, keepdims=True) + 10)))
        return np.concatenate(votes)


def with_overlap(activity: Mask, overlap: Mask) -> Mask:
    """Give each span of `overlap` to the two voices that speak nearest to it. `activity` is (voice, frame)."""
    distances, activity = np.array([distance_transform_edt(~voice) for voice in activity]), activity.copy()
    for start, end in runs(overlap):
        activity[np.argsort(distances[:, start:end].mean(axis=1))[:2], start:end] = True
    return activity
