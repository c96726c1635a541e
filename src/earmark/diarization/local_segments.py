"""Segments of the segmentation network's local voices, their embeddings, and their first clustering in two."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.diarization.measures import log_spread
from earmark.numerics.plda import unit
from earmark.speech.segmentation import LOCAL_VOICES, Segmentation

SHORTEST_SEGMENT, LONGEST_SEGMENT = 30, 200  # frames
PAUSE_FRAMES, SHORTEST_BETWEEN_PAUSES = 10, 40
SAME_WINDOW_PENALTY = 0.2


@dataclass(frozen=True)
class LocalSegments:
    """Embedded segments, each of one local voice: a voice that is known only within one window of the network."""

    voices: Ints  # window * 3 + local voice
    frames: list[Ints]
    embeddings: Floats

    @property
    def weights(self) -> Floats:
        lengths = np.array([len(frames) for frames in self.frames], float)
        weights: Floats = lengths / (lengths + 100)
        return weights

    def halves(self) -> Mask:
        return split_in_two(self.embeddings, self.weights, self.voices)

    def outliers(self) -> Mask:
        """A cluster around the segment that is least like the call's mean. Short segments count less, being noisy."""
        similarity = self.embeddings @ unit(self.weights @ self.embeddings)
        odd = (self.weights * (np.median(similarity) - similarity)).argmax()
        near: Mask = self.embeddings @ self.embeddings[odd] > similarity
        return near

    def preference(self, second: Floats) -> Floats:
        """Each segment's cosine to the second voice less that to the first. The segment is left out of both."""
        similarities = []
        for share in (self.weights * (1 - second), self.weights * second):
            others = share @ self.embeddings - share[:, None] * self.embeddings
            similarities.append((self.embeddings * others).sum(axis=1) / (np.linalg.norm(others, axis=1) + 0.3))
        preference: Floats = similarities[1] - similarities[0]
        return preference

    def measures(self, second: Floats) -> dict[str, float]:
        """The paper's cosine and spread ratio, with embeddings for its speaker factors, and our own margin."""
        means = unit(np.array([self.weights * (1 - second), self.weights * second]) @ self.embeddings)
        within = self.embeddings - means[(second > 0.5).astype(int)]
        return {
            "cosine": float(means[0] @ means[1]),
            "spread_ratio": _log_spread(self.embeddings) - _log_spread(within),
            "margin": float(np.average(self.preference(second) * (2 * second - 1), weights=self.weights)),
        }

    def by_voice(self, values: Floats, count: int) -> Floats:
        """Each local voice's weighted mean of its segments' `values`, or 0 if it has none."""
        total, weight = (np.bincount(self.voices, own, count) for own in (self.weights * values, self.weights))
        means: Floats = total / weight.clip(1e-9)
        return means

    def shares(self, second: Floats) -> Floats:
        """Each segment's mean of a value that is given for every frame."""
        return np.array([second[frames].mean() for frames in self.frames])


def choose_segments(segmentation: Segmentation, speech: Mask, budget: float) -> list[tuple[int, Ints]]:
    """The segments to embed, each as its local voice and its frames. They have about `budget` frames in all."""
    windows = []
    for window, (start, end) in enumerate(zip(segmentation.edges, segmentation.edges[1:], strict=False)):
        lone = (segmentation.lone[start:end] > 0.5).T
        # A local voice that lies nearly all within `speech` is kept whole, so that its cached embedding is used again.
        lone &= speech[start:end] | ((lone & speech[start:end]).sum(axis=1) > 0.9 * lone.sum(axis=1))[:, None]
        windows.append([(window * LOCAL_VOICES + v, start + np.flatnonzero(mask)) for v, mask in enumerate(lone)])
    spoken = [(voice, frames) for voices in windows for voice, frames in voices if len(frames) >= SHORTEST_SEGMENT]
    if sum(len(frames) for _, frames in spoken) <= budget:
        # All of it can be embedded. Cutting at pauses also parts two people whom the network took for one.
        return [(voice, segment) for voice, frames in spoken for segment in _cut_at_pauses(frames)]
    # Windows in which two voices both have plenty to say tell the most about who is who.
    windows.sort(key=lambda voices: -sorted(len(frames) for _, frames in voices)[-2])
    chosen: list[tuple[int, Ints]] = []
    for voices in windows:
        for voice, frames in voices if budget > 0 else []:
            if len(frames) >= SHORTEST_SEGMENT:
                chosen.append((voice, frames[max(len(frames) - LONGEST_SEGMENT, 0) // 2 :][:LONGEST_SEGMENT]))
                budget -= len(chosen[-1][1])
    return chosen


def _cut_at_pauses(frames: Ints) -> list[Ints]:
    spans = np.split(frames, np.flatnonzero(np.diff(frames) > PAUSE_FRAMES) + 1)
    spans = [span for span in spans if len(span) >= SHORTEST_BETWEEN_PAUSES]
    return [segment for span in spans or [frames] for segment in np.array_split(span, -(-len(span) // LONGEST_SEGMENT))]


def split_in_two(embeddings: Floats, weights: Floats, voices: Ints) -> Mask:
    """Spherical 2-means from several spectral starts, with a penalty for joining two local voices of one window."""
    windows = voices // LOCAL_VOICES
    # If local voices have several segments each, the embeddings are more reliable than the network's labels.
    penalty = SAME_WINDOW_PENALTY * (len(set(voices.tolist())) == len(voices))
    rivals = penalty * (windows[:, None] == windows) * np.outer(weights, weights)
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


def _log_spread(embeddings: Floats) -> float:
    """`log_spread` from the Gram matrix, since there are fewer segments than dimensions."""
    return log_spread(embeddings.T - embeddings.mean(axis=0)[:, None])
