"""The built-in diarizer: the paper's speaker factors to start, then held-out mixtures frame by frame."""

from dataclasses import dataclass

import numpy as np

from earmark.arrays import Floats, Mask
from earmark.audio.track import Track
from earmark.diarizers.classic import switch_costs
from earmark.diarizers.measures import paper_measures
from earmark.diarizers.resegment import HeldOutMixtures, doubt_measures, spread_to_frames, to_activity
from earmark.diarizers.speaker_factors import HOP, SpeakerSpace, principal_split
from earmark.numerics import hmm
from earmark.seams import Split

ROUNDS = 3
# Log odds for each frame.
MIXTURE_WEIGHT = 0.14
FACTOR_WEIGHT = 0.08


@dataclass(frozen=True)
class BuiltinDiarizer:
    space: SpeakerSpace

    def split(self, track: Track, speech: Mask) -> Split:
        stream, frames = self.space.stream(track, speech), np.flatnonzero(speech)
        mixtures, costs = HeldOutMixtures(track.mel[frames]), switch_costs(frames)
        second = principal_split(stream).repeat(HOP)[: len(frames)].astype(float)
        for _ in range(ROUNDS):
            evidence = MIXTURE_WEIGHT * mixtures.evidence(1 - second, second) + FACTOR_WEIGHT * _leaning(stream, second)
            second = hmm.posteriors(evidence, costs)
        measures = paper_measures(track.mel[frames], stream, second > 0.5)
        return Split(to_activity(second, frames, speech), measures and measures | doubt_measures(second))


def _leaning(stream: Floats, second: Floats) -> Floats:
    """Each frame's place on the line between the two voices' mean factors, from -1 to 1."""
    first_mean, second_mean = (np.average(stream, axis=0, weights=own[::HOP] + 1e-6) for own in (1 - second, second))
    axis = second_mean - first_mean
    place = 2 * (stream - (first_mean + second_mean) / 2) @ axis / (axis @ axis + 1e-6)
    return spread_to_frames(place.clip(-1, 1), np.arange(len(stream)) * HOP, len(second))
