"""The built-in diarizer: the paper's speaker factors to start, then held-out mixtures frame by frame."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Mask
from earmark.core.seams import Split
from earmark.core.track import Track
from earmark.diarization.held_out import HeldOutMixtures, held_out_gain, spread_to_frames, to_split
from earmark.diarization.measures import paper_measures
from earmark.diarization.paper_resegmentation import switch_costs
from earmark.diarization.speaker_factors import HOP, SpeakerSpace, principal_split
from earmark.numerics import hmm

ROUNDS = 3
STARTS = 4
RARE_STEPS = 150 // HOP  # the shortest span in which a rare second voice is looked for
# The weights of the two kinds of evidence, in log odds for each frame.
MIXTURE_WEIGHT = 0.14
FACTOR_WEIGHT = 0.08


@dataclass(frozen=True)
class BuiltinDiarizer:
    space: SpeakerSpace

    def split(self, track: Track, speech: Mask) -> Split:
        stream = self.space.stream(track, speech)
        return self._resegment(track, speech, stream, [principal_split(stream)])

    def resplit(self, track: Track, speech: Mask, seeds: Mask | None) -> Split:
        """Without seeds, it starts from the later principal directions, since the first may only follow loudness."""
        stream = self.space.stream(track, speech)
        if seeds is None:
            return self._resegment(track, speech, stream, [principal_split(stream, axis) for axis in range(1, STARTS)])
        first, second = (np.average(stream, axis=0, weights=seed[speech][::HOP] + 1e-9) for seed in seeds)
        return self._resegment(track, speech, stream, [(stream - (first + second) / 2) @ (second - first) > 0])

    def split_off_rare(self, track: Track, speech: Mask) -> Split:
        stream = self.space.stream(track, speech)
        centred = stream - stream.mean(axis=0)
        lasting = uniform_filter1d(centred, RARE_STEPS, axis=0)
        towards = centred @ lasting[np.linalg.norm(lasting, axis=1).argmax()]
        return self._resegment(track, speech, stream, [towards > towards.max() / 2])

    def _resegment(self, track: Track, speech: Mask, stream: Floats, starts: list[Mask]) -> Split:
        frames = np.flatnonzero(speech)
        mixtures, costs, results = HeldOutMixtures(track.mel[frames]), switch_costs(frames), []
        for start in starts:
            second = start.repeat(HOP)[: len(frames)].astype(float)
            for _ in range(ROUNDS):
                evidence = mixtures.evidence(1 - second, second)
                second = hmm.posteriors(MIXTURE_WEIGHT * evidence + FACTOR_WEIGHT * _preference(stream, second), costs)
            results.append((held_out_gain(evidence, second), second))
        _, second = max(results, key=lambda result: result[0])
        return to_split(second, frames, speech, paper_measures(track.mel[frames], stream, second > 0.5))


def _preference(stream: Floats, second: Floats) -> Floats:
    """Each frame's place on the line between the two voices' mean factors, from -1 to 1."""
    first_mean, second_mean = (np.average(stream, axis=0, weights=own[::HOP] + 1e-6) for own in (1 - second, second))
    axis = second_mean - first_mean
    place = 2 * (stream - (first_mean + second_mean) / 2) @ axis / (axis @ axis + 1e-6)
    return spread_to_frames(place.clip(-1, 1), np.arange(len(stream)) * HOP, len(second))
