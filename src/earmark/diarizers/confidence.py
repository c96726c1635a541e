"""Judging a split: is it one voice after all, and if not, how likely is it to be clean?"""

from dataclasses import dataclass, field

import numpy as np

from earmark.audio.track import Track
from earmark.numerics.logistic import Logistic
from earmark.seams import Split, VoiceModel
from earmark.timeline import FRAME_RATE, clear_of_others
from earmark.voice.scorer import Scorer

LEAST_FRAMES = 25  # of clear speech, for a second voice to count as one
SURE_OF_ONE_VOICE = 0.9  # most calls do have two people, and merging them cannot be undone by linking
SHORT_SIDE_FRAMES = 5 * FRAME_RATE


@dataclass(frozen=True)
class Odds:
    """One diarizer's fitted regressions."""

    clean: Logistic  # that under 1% of the speech has the wrong speaker
    one_voice: Logistic


@dataclass(frozen=True)
class Verdict:
    one_voice: bool
    confidence: float
    reason: str
    measures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Judge:
    odds: Odds
    voice: VoiceModel
    scorer: Scorer

    def assess(self, track: Track, split: Split) -> Verdict:
        clear = clear_of_others(split.activity)
        if not split.measures or clear.sum(axis=1).min() < LEAST_FRAMES:
            # With no second side to measure, the odds are even: one voice, or a split that failed.
            return Verdict(True, 0.5, "no second voice was found")
        measures = split.measures | {"plda": self.scorer.score(*(self.voice.voiceprint(track, side) for side in clear))}
        one_voice = self.odds.one_voice.probability(measures)
        if one_voice > SURE_OF_ONE_VOICE:
            return Verdict(True, one_voice, "it may hold a second, similar voice", measures)
        if measures["plda"] > 0:
            reason = "the two voices sound alike"
        elif np.min(clear.sum(axis=1)) < SHORT_SIDE_FRAMES:
            reason = "one voice says very little"
        else:
            reason = "some turns could be either voice"
        return Verdict(False, (1 - one_voice) * self.odds.clean.probability(measures), reason, measures)
