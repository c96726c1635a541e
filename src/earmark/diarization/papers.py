"""The papers' diarizers. They always give two voices, with the partitioning paper's confidence measures."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from earmark.audio.features import cepstra
from earmark.core.arrays import Floats, Mask
from earmark.core.seams import Split, VoiceModel
from earmark.core.timeline import FRAME_RATE, clear_of_others
from earmark.core.track import Track
from earmark.diarization.bic import bic_clustering
from earmark.diarization.measures import paper_measures
from earmark.diarization.paper_resegmentation import SWITCH_COST, soft_cluster, switch_costs, viterbi_resegment
from earmark.diarization.som import som_clustering
from earmark.diarization.speaker_factors import CEPSTRA, HOP, SpeakerSpace, core_segmentation, principal_split
from earmark.voice.plda import PldaScorer
from earmark.voice.scorer import Scorer

MIN_FRAMES = 25  # of clear speech, for a side to be measured

# From the speech frames' MFCCs, speaker factors and switch costs, to whether each frame is the second voice.
type Method = Callable[[Floats, Floats, Floats], Mask]


def complete_system(features: Floats, stream: Floats, costs: Floats) -> Mask:
    return soft_cluster(features, viterbi_resegment(features, _core(features, stream), costs), costs)


def simplified_system(features: Floats, stream: Floats, costs: Floats) -> Mask:
    return soft_cluster(features, _core(features, stream), costs)


def bic_system(features: Floats, _stream: Floats, costs: Floats) -> Mask:
    return soft_cluster(features, bic_clustering(features, np.flatnonzero(costs < SWITCH_COST)), costs)


def som_system(features: Floats, _stream: Floats, costs: Floats) -> Mask:
    return som_clustering(features, costs)


def _core(features: Floats, stream: Floats) -> Mask:
    return core_segmentation(stream, principal_split(stream)).repeat(HOP)[: len(features)]


@dataclass(frozen=True)
class PaperDiarizer:
    method: Method
    space: SpeakerSpace
    voice: VoiceModel  # this and the two scorers are for the confidence measures
    scorer: Scorer
    plda: PldaScorer

    def split(self, track: Track, speech: Mask, voices: int | None = None, seeds: Mask | None = None) -> Split:
        """As they were published, these systems take neither a count nor seeds."""
        frames, mel, stream = np.flatnonzero(speech), track.mel[speech], self.space.stream(track, speech)
        second = self.method(cepstra(mel, CEPSTRA), stream, switch_costs(frames))
        activity = np.zeros((2, track.frames), bool)
        activity[second.astype(int), frames] = True
        clear, measures = clear_of_others(activity), paper_measures(mel, stream, second)
        if not measures or clear.sum(axis=1).min() < MIN_FRAMES:
            return Split(activity)
        voiceprints = [self.voice.voiceprint(track, side) for side in clear]
        sides, raw = self.scorer.project(voiceprints, activity.sum(axis=1) / FRAME_RATE), self.plda.project(voiceprints)
        score = float(sides.scores(sides)[0, 1]) if clear.sum(axis=1).min() >= FRAME_RATE else 0.0
        return Split(activity, measures | {"score": score, "plda": float(raw.scores(raw)[0, 1])})
