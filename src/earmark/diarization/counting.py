"""Counting the voices beyond the first two. A side that seems to hold two people is split again."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from earmark.core.arrays import Floats, Mask
from earmark.core.options import MAX_VOICES
from earmark.core.seams import Refiner, Split
from earmark.core.timeline import FRAME_RATE, clear_of_others, drop_short
from earmark.core.track import Track
from earmark.diarization.confidence import ConfidenceModel

MIN_VOICE_FRAMES = 350
ALONE_SHARE = 0.7
ONE_VOICE_ABOVE = 0.1
# Thresholds on the log-likelihood ratio. Within a call, one person scores far above them, as the line is the same.
SUSPECT_BELOW, DISTINCT_BELOW, SAME_ABOVE = 3.0, 1.0, 3.0


@dataclass(frozen=True)
class VoiceCounter:
    refiner: Refiner
    confidence_model: ConfidenceModel

    def divide(self, track: Track, activity: Mask, certainty: Floats, wanted: int | None = None) -> tuple[Mask, Floats]:
        """The (voice, frame) activity of all the voices, or of `wanted` of them, and each frame's new certainty."""
        for _ in range(MAX_VOICES):
            if len(activity) >= (wanted or MAX_VOICES):
                break
            for side, seeds in self._suspects(track, clear_of_others(activity), forced=bool(wanted)):
                if grown := self._split_off_voice(track, activity, side, seeds, certainty, forced=bool(wanted)):
                    activity, certainty = grown
                    break
            else:
                break
        return activity, certainty

    def _suspects(self, track: Track, clear: Mask, *, forced: bool) -> list[tuple[int, Mask | None]]:
        """The sides that may be two people, the likeliest first, with some speech of each if that is known."""
        rated = sorted(
            ((*self.least_internal_score(track, own), side) for side, own in enumerate(clear)), key=lambda row: row[0]
        )
        uneven = [(side, seeds) for score, seeds, side in rated if score < (np.inf if forced else SUSPECT_BELOW)]
        # If the first split only parted a greeting from the conversation, the long side holds two people throughout.
        return [*uneven, *((side, None) for side in range(len(clear)) if _talks_alone(clear, side))]

    def least_internal_score(self, track: Track, clear: Mask) -> tuple[float, Mask]:
        """The lowest score between two groups of a side's segments, and the frames of those two groups."""
        seeds = np.zeros((2, len(clear)), bool)
        if (
            clear.sum() < 2 * MIN_VOICE_FRAMES
            or len((embedded := self.confidence_model.voice.segment_embeddings(track, clear)).frames) < 2
        ):
            return np.inf, seeds
        order, centred = np.arange(len(embedded.frames)), embedded.vectors - embedded.vectors.mean(axis=0)
        # The candidates are every cut in time, for a transfer, and a cut along the first principal direction.
        cuts = np.array([*(order > last for last in order[:-1]), np.linalg.eigh(centred @ centred.T)[1][:, -1] > 0])
        cuts = cuts[cuts.any(axis=1) & ~cuts.all(axis=1)]
        before, after = (
            self.confidence_model.scorer.project(
                part @ embedded.vectors / part.sum(axis=1, keepdims=True), part.sum(axis=1)
            )
            for part in (~cuts * embedded.seconds, cuts * embedded.seconds)
        )
        scores = np.diag(before.scores(after))
        for part, frames in zip(cuts[scores.argmin()].tolist(), embedded.frames, strict=True):
            seeds[int(part), frames] = True
        return float(scores.min()), seeds

    def _split_off_voice(
        self, track: Track, activity: Mask, side: int, seeds: Mask | None, certainty: Floats, *, forced: bool
    ) -> tuple[Mask, Floats] | None:
        """The activity and certainty with `side` split into two voices, or None if it is one person after all."""
        least = FRAME_RATE if forced else MIN_VOICE_FRAMES
        grown = np.vstack([activity, np.zeros_like(activity[0])])
        split, grown, certainty = self._share(track, grown, (side, len(activity)), seeds, certainty)
        clear = clear_of_others(grown)[[side, -1]]
        if not split or clear.sum(axis=1).min() < least:
            return None
        wary = replace(self.confidence_model, sure_of_one_voice=ONE_VOICE_ABOVE)
        if not forced and (self._score(track, clear) > DISTINCT_BELOW or wary.assess(track, split).one_voice):
            return None
        # The first split knew nothing of this voice, and may have given parts of it to any side.
        for pair in combinations(range(len(grown)), 2):
            if (side in pair) != (len(activity) in pair):
                _, grown, certainty = self._share(track, grown, pair, clear_of_others(grown)[list(pair)], certainty)
        clear = clear_of_others(grown)
        if clear.sum(axis=1).min() < FRAME_RATE or clear[[side, -1]].sum(axis=1).min() < least:
            return None
        for first, second in combinations(range(len(grown)), 2):
            if not forced and self._score(track, clear[[first, second]]) > SAME_ABOVE:
                grown[first] |= grown[second]
                grown = np.delete(grown, second, axis=0)
                break
        return grown, certainty

    def _share(
        self, track: Track, activity: Mask, pair: tuple[int, int], seeds: Mask | None, certainty: Floats
    ) -> tuple[Split | None, Mask, Floats]:
        """Diarize a pair of voices again. Returns that split, if there is speech for one, and the updated arrays."""
        either, both = activity[list(pair)].any(axis=0), activity[list(pair)].all(axis=0)
        alone = either & (activity.sum(axis=0) == 1)
        if alone.sum() < FRAME_RATE or (seeds is not None and seeds.sum(axis=1).min() < FRAME_RATE // 2):
            return None, activity, certainty
        split = self.refiner.resplit(track, alone, seeds)
        if len(split.activity) == 2 and split.certainty is not None:
            frames = np.flatnonzero(alone)
            second = np.interp(np.arange(len(alone)), frames, split.activity[1, frames]) > 0.5
            activity = activity.copy()
            activity[list(pair)] = [drop_short(either & own | both, 8) for own in (~second, second)]
            certainty = np.where(alone, np.minimum(certainty, split.certainty), certainty)
        return split, activity, certainty

    def _score(self, track: Track, pair: Mask) -> float:
        embeddings = self.confidence_model.scorer.project(
            [self.confidence_model.voice.voiceprint(track, own) for own in pair], pair.sum(axis=1) / FRAME_RATE
        )
        return float(embeddings.scores(embeddings)[0, 1])


def _talks_alone(clear: Mask, side: int) -> bool:
    """Whether there are other voices, and most of this one's speech comes in one span without them."""
    others = drop_short(clear.sum(axis=0) > clear[side], FRAME_RATE)
    alone = np.bincount(others.cumsum(), clear[side])
    return len(clear) > 1 and alone.max() >= max(ALONE_SHARE * alone.sum(), 3 * MIN_VOICE_FRAMES)
