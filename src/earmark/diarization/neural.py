"""The default diarizer: local voices from the segmentation network, clustered by CAM++, and then resegmented."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.seams import Split
from earmark.core.track import Track
from earmark.diarization.held_out import HeldOutMixtures, held_out_gain, spread_to_frames, to_split
from earmark.diarization.local_segments import LocalSegments, choose_segments
from earmark.numerics import hmm
from earmark.numerics.plda import unit
from earmark.speech.segmentation import LOCAL_VOICES, Segmentation, Segmenter
from earmark.voice.network import SpeakerNetwork

OVERLAP_PROBABILITY = 0.65
EMBEDDED_FRAMES = 3500  # for each five minutes of audio. Resegmentation labels the frames that are not embedded
THOROUGH_FRAMES = 14_000  # in a second pass
SEED_FRAMES = 600
ROUNDS = 3

# The weight of each kind of evidence, in log odds for each of its units.
EMBEDDING_WEIGHT = 20.0
POOLED_MIXTURE_WEIGHT = 0.03
FRAME_MIXTURE_WEIGHT = 0.14
FRAME_NETWORK_WEIGHT = 0.05
FRAME_SEGMENT_WEIGHT = 0.3


class NeuralDiarizer:
    def __init__(self, segmenter: Segmenter, network: SpeakerNetwork) -> None:
        self._segmenter, self._network = segmenter, network

    def split(self, track: Track, speech: Mask) -> Split:
        return self._split(track, speech, LocalSegments.halves, EMBEDDED_FRAMES)

    def resplit(self, track: Track, speech: Mask, seeds: Mask | None) -> Split:
        start = LocalSegments.halves if seeds is None else partial(self._nearer_to_second, track, seeds)
        return self._split(track, speech, start, THOROUGH_FRAMES)

    def split_off_rare(self, track: Track, speech: Mask) -> Split:
        return self._split(track, speech, LocalSegments.outliers, THOROUGH_FRAMES)

    def _nearer_to_second(self, track: Track, seeds: Mask, segments: LocalSegments) -> Mask:
        voices = self._network.embed(track, [_sample(np.flatnonzero(seed)) for seed in seeds])
        nearer: Mask = (segments.embeddings @ voices.T).argmax(axis=1) == 1
        return nearer

    def _split(self, track: Track, speech: Mask, start: Callable[[LocalSegments], Mask], budget: float) -> Split:
        """`start` picks the segments that the second voice begins with, and `budget` is the frames to embed."""
        segmentation = self._segmenter.segment(track)
        chosen = choose_segments(segmentation, speech, budget * max(1, track.frames / 30_000))
        if len(chosen) < 2:
            return Split(speech[None])
        embeddings = self._network.embed(track, [frames for _, frames in chosen])
        segments = LocalSegments(np.array([voice for voice, _ in chosen]), [frames for _, frames in chosen], embeddings)
        frames = np.flatnonzero(speech)
        second, gain = _resegment(track, segmentation, frames, segments, start(segments).astype(float))
        shares = segments.shares(spread_to_frames(second, frames, track.frames))
        split = to_split(second, frames, speech, {"bic": gain} | segments.measures(shares))
        return replace(split, activity=split.activity | speech & (segmentation.overlap > OVERLAP_PROBABILITY))


def _resegment(
    track: Track, segmentation: Segmentation, frames: Ints, segments: LocalSegments, labels: Floats
) -> tuple[Floats, float]:
    """HMM resegmentation. Returns the second voice's probability at each of `frames`, and `held_out_gain`."""
    lone = segmentation.lone[frames]
    single = lone.sum(axis=1)
    window = segmentation.edges.searchsorted(frames, "right") - 1
    voice_of = window[:, None] * LOCAL_VOICES + np.arange(LOCAL_VOICES)
    voice_count = len(segmentation.edges) * LOCAL_VOICES

    def per_voice(values: Floats) -> Floats:
        return np.bincount(voice_of.ravel(), values.ravel(), voice_count).astype(float)

    mixtures = HeldOutMixtures(track.mel[frames])
    costs = _switch_costs(lone, (np.diff(frames) > 1) | (np.diff(window) > 0))
    segment_of: Ints = np.full(track.frames, -1)
    for number, own in enumerate(segments.frames):
        segment_of[own] = number
    segment_of = segment_of[frames]
    weights = [
        np.where(
            segment_of >= 0,
            side[segment_of] * single,
            (lone * segments.by_voice(side, voice_count)[voice_of]).sum(axis=1),
        )
        for side in (1 - labels, labels)
    ]
    divided = np.bincount(segments.voices)[segments.voices] > 1
    for _ in range(ROUNDS):
        evidence = mixtures.evidence(*weights)
        odds = POOLED_MIXTURE_WEIGHT * per_voice(lone * evidence[:, None]) / np.sqrt(1 + per_voice(lone) / 100)
        preference = EMBEDDING_WEIGHT * segments.preference(labels)
        network = (lone * np.tanh((odds + segments.by_voice(preference, voice_count)) / 2)[voice_of]).sum(axis=1)
        segment_evidence = np.append(divided * np.tanh(preference / 4), 0)[segment_of]
        heard = FRAME_MIXTURE_WEIGHT * evidence * single + FRAME_NETWORK_WEIGHT * network
        second = hmm.posteriors(heard + FRAME_SEGMENT_WEIGHT * segment_evidence, costs)
        weights = [(1 - second) * single, second * single]
        labels = segments.shares(spread_to_frames(second, frames, track.frames))
    return second, held_out_gain(evidence, second)


def _sample(frames: Ints) -> Ints:
    """At most SEED_FRAMES of `frames`, as whole seconds that are spread evenly."""
    starts = np.linspace(0, len(frames) - 100, SEED_FRAMES // 100).astype(int)
    return frames if len(frames) <= SEED_FRAMES else frames[(starts[:, None] + np.arange(100)).ravel()]


def _switch_costs(lone: Floats, breaks: Mask) -> Floats:
    """The HMM's transition costs. They are low across a pause, and where the network finds a new voice or overlap."""
    direction = unit(lone + 1e-6)
    change = np.pad(1 - (direction[2:] * direction[:-2]).sum(axis=1), 1, constant_values=1)
    change[1:][breaks] = 1
    costs: Floats = -np.log(1e-4 + 0.2 * np.maximum(change, 0.3 * (1 - lone.sum(axis=1)) ** 2))
    return costs
