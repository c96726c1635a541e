"""The papers' diarizers, each with the partitioning paper's confidence measures."""

from dataclasses import dataclass

import numpy as np

from earmark.audio.features import cepstra
from earmark.core.arrays import Floats, Mask
from earmark.core.seams import Split
from earmark.core.track import Track
from earmark.diarization.bic import bic_clustering
from earmark.diarization.held_out import to_activity
from earmark.diarization.measures import paper_measures
from earmark.diarization.paper_resegmentation import SWITCH_COST, soft_cluster, switch_costs, viterbi_resegment
from earmark.diarization.som import som_clustering
from earmark.diarization.speaker_factors import CEPSTRA, HOP, SpeakerSpace, core_segmentation, principal_split


@dataclass(frozen=True)
class FactorDiarizer:
    """The paper's complete system or, with a smaller space and no Viterbi resegmentation, its simplified one."""

    space: SpeakerSpace
    resegment: bool

    def split(self, track: Track, speech: Mask) -> Split:
        stream, frames = self.space.stream(track, speech), np.flatnonzero(speech)
        second = core_segmentation(stream, principal_split(stream)).repeat(HOP)[: len(frames)]
        features, costs = cepstra(track.mel[frames], CEPSTRA), switch_costs(frames)
        if self.resegment:
            second = viterbi_resegment(features, second, costs)
        return _measured(track, speech, stream, soft_cluster(features, second, costs))


@dataclass(frozen=True)
class BicDiarizer:
    space: SpeakerSpace  # for the confidence measures only

    def split(self, track: Track, speech: Mask) -> Split:
        features, costs = cepstra(track.mel[speech], CEPSTRA), switch_costs(np.flatnonzero(speech))
        second = bic_clustering(features, np.flatnonzero(costs < SWITCH_COST))
        return _measured(track, speech, self.space.stream(track, speech), soft_cluster(features, second, costs))


@dataclass(frozen=True)
class SomDiarizer:
    space: SpeakerSpace  # for the confidence measures only

    def split(self, track: Track, speech: Mask) -> Split:
        second = som_clustering(cepstra(track.mel[speech], CEPSTRA), switch_costs(np.flatnonzero(speech)))
        return _measured(track, speech, self.space.stream(track, speech), second)


def _measured(track: Track, speech: Mask, stream: Floats, second: Mask) -> Split:
    activity = to_activity(second, np.flatnonzero(speech), speech)
    return Split(activity, paper_measures(track.mel[speech], stream, second))
