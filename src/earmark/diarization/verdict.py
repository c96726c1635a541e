"""The last word on whether a cluster is a voice of its own. It adds what the counter cannot see in the segments."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Mask
from earmark.core.seams import VoiceModel
from earmark.core.timeline import FRAME_RATE, clear_of_others
from earmark.core.track import Track
from earmark.diarization.clustering import Partition
from earmark.speech.pauses import bridge_pauses
from earmark.voice.scorer import Scorer

MAX_LIKENESS = 8.0


@dataclass(frozen=True)
class SideComparer:
    """A person who changes their tone makes two clusters, but voiceprints are built to see through that."""

    voice: VoiceModel
    scorer: Scorer

    def likeness(self, track: Track, activity: Mask, side: int) -> float:
        """The best score of one row of `activity` against the others, if it is above 0."""
        # The pauses are filled as in the final sides, so that the voiceprints need not be taken again for those.
        activity = np.array([bridge_pauses(track, voice) for voice in activity])
        clear = clear_of_others(activity)
        heard = np.flatnonzero(clear.sum(axis=1) >= FRAME_RATE)
        if side not in heard:
            return 0.0
        voiceprints = [self.voice.voiceprint(track, frames) for frames in clear[heard]]
        sides = self.scorer.project(voiceprints, activity[heard].sum(axis=1) / FRAME_RATE)
        scores = sides.scores(sides)[heard == side][:, heard != side]
        return min(float(scores.max(initial=0)), MAX_LIKENESS)


def verdict_measures(partition: Partition, overlap: Mask, likeness: float = 0) -> dict[str, float]:
    """Overlap shows a second voice, even one that says too little by itself to make a sound cluster."""
    is_pair = partition.voices == 2
    return {
        "redundancy": partition.redundancy,
        "likeness": likeness * (partition.redundancy < 0),  # it tells little of a cluster that the counter doubts
        "pair": float(is_pair),
        "overlap_of_pair": float(is_pair * np.log1p(overlap.sum() / 10)),
    }
