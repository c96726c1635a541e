"""The default diarizer: local voices from the segmentation network, sorted by CAM++, then resegmented."""

from dataclasses import dataclass

import numpy as np

from earmark.arrays import Floats, Ints, Mask
from earmark.audio.track import Track
from earmark.diarizers.resegment import HeldOutMixtures, doubt_measures, spread_to_frames, to_activity
from earmark.diarizers.segmentation import LOCAL_VOICES, Segmentation, Segmenter
from earmark.numerics import hmm
from earmark.numerics.plda import unit
from earmark.seams import Split
from earmark.timeline import drop_short, fill_gaps, mask_from_runs, runs, widen
from earmark.voice.campplus import CampPlus

SPEECH_PROBABILITY = 0.2  # how far a span of likely speech extends
SURE_SPEECH_PROBABILITY = 0.9
LEAST_SURE_FRAMES = 10
OVERLAP_PROBABILITY = 0.6
SHORTEST_PIECE, LONGEST_PIECE = 30, 200  # frames
EMBEDDED_FRAMES = 3500  # for each five minutes; the mixtures carry the labels to the rest
SAME_WINDOW_PENALTY = 0.2
ROUNDS = 3

# Log odds that a unit of each kind of evidence is worth.
EMBEDDING_WEIGHT = 20.0
POOLED_MIXTURE_WEIGHT = 0.03
FRAME_MIXTURE_WEIGHT = 0.14
FRAME_NETWORK_WEIGHT = 0.05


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
        # The network's spans run on into the silence around them, so the level trims their ends.
        quiet, loud = np.quantile(track.level, 0.05), np.quantile(track.level[speech], 0.7)
        audible = widen(track.level > quiet + 0.3 * (loud - quiet), 6)
        return drop_short(fill_gaps(speech & (audible | (probability > SURE_SPEECH_PROBABILITY)), 25), 8)


@dataclass(frozen=True)
class Pieces:
    """Embedded excerpts, each of one local voice."""

    voices: Ints  # window * 3 + local voice
    frames: list[Ints]
    embeddings: Floats

    @property
    def weights(self) -> Floats:
        lengths = np.array([len(frames) for frames in self.frames], float)
        weights: Floats = lengths / (lengths + 100)
        return weights

    def leaning(self, second: Floats) -> Floats:
        """How much nearer each piece is to the second voice than the first, judged by the other pieces."""
        similarities = []
        for share in (self.weights * (1 - second), self.weights * second):
            others = share @ self.embeddings - share[:, None] * self.embeddings
            similarities.append((self.embeddings * others).sum(axis=1) / (np.linalg.norm(others, axis=1) + 0.3))
        leaning: Floats = similarities[1] - similarities[0]
        return leaning


class NeuralDiarizer:
    def __init__(self, segmenter: Segmenter, network: CampPlus) -> None:
        self._segmenter, self._network = segmenter, network

    def split(self, track: Track, speech: Mask) -> Split:
        segmentation = self._segmenter.segment(track)
        pieces = self._embed_pieces(track, segmentation, speech)
        if len(pieces.voices) < 2:
            return Split(speech[None])
        frames = np.flatnonzero(speech)
        second = _resegment(track, segmentation, frames, pieces)
        activity = to_activity(second, frames, speech) | speech & (segmentation.overlap > OVERLAP_PROBABILITY)
        labels = _share_of_pieces(pieces, spread_to_frames(second, frames, track.frames))
        margin = np.average(pieces.leaning(labels) * (2 * labels - 1), weights=pieces.weights)
        return Split(activity, doubt_measures(second) | {"margin": float(margin)})

    def _embed_pieces(self, track: Track, segmentation: Segmentation, speech: Mask) -> Pieces:
        windows = []
        for window, (start, end) in enumerate(zip(segmentation.edges, segmentation.edges[1:], strict=False)):
            lone = (segmentation.lone[start:end] > 0.5).T & speech[start:end]
            windows.append([(window * LOCAL_VOICES + v, start + np.flatnonzero(mask)) for v, mask in enumerate(lone)])
        # Windows in which two voices both have plenty to say tell the most about who is who.
        windows.sort(key=lambda voices: -sorted(len(frames) for _, frames in voices)[-2])
        budget = EMBEDDED_FRAMES * max(1, track.frames / 30_000)
        chosen: dict[int, Ints] = {}
        for voices in windows:
            for voice, frames in voices if budget > 0 else []:
                if len(frames) >= SHORTEST_PIECE:
                    chosen[voice] = frames[max(len(frames) - LONGEST_PIECE, 0) // 2 :][:LONGEST_PIECE]
                    budget -= len(chosen[voice])
        embeddings = np.array([self._network.embed(track, frames) for frames in chosen.values()])
        return Pieces(np.array(list(chosen), int), list(chosen.values()), embeddings)


def split_in_two(embeddings: Floats, weights: Floats, windows: Ints) -> Mask:
    """Spherical 2-means from several spectral starts. Voices of one window are likely two people."""
    rivals = SAME_WINDOW_PENALTY * (windows[:, None] == windows) * np.outer(weights, weights)
    centred = weights[:, None] * (embeddings - np.average(embeddings, axis=0, weights=weights))
    affinity = centred @ centred.T - rivals
    np.fill_diagonal(affinity, 0)

    def totals(second: Mask) -> Floats:
        sums: Floats = (np.array([~second, second]) * weights) @ embeddings
        return sums

    def quality(second: Mask) -> float:
        return float(
            np.linalg.norm(totals(second), axis=1).sum() - np.triu(rivals * (second[:, None] == second), 1).sum()
        )

    candidates: list[Mask] = []
    for direction in np.linalg.eigh(affinity)[1].T[-3:]:
        second = direction > 0
        for _ in range(10):
            second = (embeddings @ unit(totals(second)).T).argmax(axis=1) == 1
        candidates.append(second)
    return max(candidates, key=quality)


def _resegment(track: Track, segmentation: Segmentation, frames: Ints, pieces: Pieces) -> Floats:
    """The probability, for each of `frames`, that the second voice has it."""
    lone = segmentation.lone[frames]
    single = lone.sum(axis=1)
    window = segmentation.edges.searchsorted(frames, "right") - 1
    voice_of = window[:, None] * LOCAL_VOICES + np.arange(LOCAL_VOICES)
    voice_count = len(segmentation.edges) * LOCAL_VOICES

    def per_voice(values: Floats) -> Floats:
        return np.bincount(voice_of.ravel(), values.ravel(), voice_count).astype(float)

    mixtures = HeldOutMixtures(track.mel[frames])
    costs = _switch_costs(lone, (np.diff(frames) > 1) | (np.diff(window) > 0))
    labels = split_in_two(pieces.embeddings, pieces.weights, pieces.voices // LOCAL_VOICES).astype(float)
    weights = [
        (lone * np.bincount(pieces.voices, side, voice_count)[voice_of]).sum(axis=1) for side in (1 - labels, labels)
    ]
    for _ in range(ROUNDS):
        evidence = mixtures.evidence(*weights)
        odds = POOLED_MIXTURE_WEIGHT * per_voice(lone * evidence[:, None]) / np.sqrt(1 + per_voice(lone) / 100)
        odds[pieces.voices] += EMBEDDING_WEIGHT * pieces.leaning(labels)
        network = (lone * np.tanh(odds / 2)[voice_of]).sum(axis=1)
        second = hmm.posteriors(FRAME_MIXTURE_WEIGHT * evidence * single + FRAME_NETWORK_WEIGHT * network, costs)
        weights = [(1 - second) * single, second * single]
        labels = _share_of_pieces(pieces, spread_to_frames(second, frames, track.frames))
    return second


def _switch_costs(lone: Floats, breaks: Mask) -> Floats:
    """Changing speaker is cheap across a pause, and where the network hears a new voice or two at once."""
    direction = unit(lone + 1e-6)
    change = np.pad(1 - (direction[2:] * direction[:-2]).sum(axis=1), 1, constant_values=1)
    change[1:][breaks] = 1
    costs: Floats = -np.log(1e-4 + 0.2 * np.maximum(change, 0.3 * (1 - lone.sum(axis=1)) ** 2))
    return costs


def _share_of_pieces(pieces: Pieces, second: Floats) -> Floats:
    return np.array([second[frames].mean() for frames in pieces.frames])
