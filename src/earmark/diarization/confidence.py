"""The confidence model: whether a split is one voice after all, and if not, how likely it is to be clean."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit

from earmark.core.arrays import Floats, Ints
from earmark.core.seams import Split, VoiceModel
from earmark.core.timeline import FRAME_RATE, clear_of_others
from earmark.core.track import Track
from earmark.numerics.logistic import Logistic
from earmark.voice.plda import PldaScorer
from earmark.voice.scorer import Scorer

MIN_FRAMES = 25  # of clear speech, for a second voice to count as one
SURE_OF_ONE_VOICE = 0.5
SHORT_SIDE_FRAMES = 5 * FRAME_RATE


@dataclass(frozen=True)
class ConfidenceRegressions:
    """One diarizer's fitted regressions."""

    clean: Logistic  # gives the probability that under 1% of the speech has the wrong speaker
    one_voice: Logistic
    turn: Logistic  # gives the probability that a turn has the right speaker


@dataclass(frozen=True)
class Verdict:
    one_voice: bool
    confidence: float
    reason: str
    measures: dict[str, float] = field(default_factory=dict)


def turn_measures(spans: Ints, certainties: Iterable[float], measures: Mapping[str, float]) -> list[dict[str, float]]:
    """The call's measures, and each turn's own."""
    return [
        {**measures, "certainty": float(logit(np.clip(certainty, 0.01, 0.999))), "length": math.log(end - start)}
        for (start, end), certainty in zip(spans.tolist(), certainties, strict=True)
    ]


@dataclass(frozen=True)
class ConfidenceModel:
    regressions: ConfidenceRegressions
    voice: VoiceModel
    scorer: Scorer
    plda: PldaScorer | None = None  # with it, the partitioning paper's fourth measure is taken too
    sure_of_one_voice: float = SURE_OF_ONE_VOICE

    def rate_turns(self, spans: Ints, certainty: Floats, measures: Mapping[str, float]) -> Floats:
        """The probability that each turn has the right speaker."""
        means = [float(certainty[start:end].mean()) for start, end in spans]
        return np.array([self.regressions.turn.probability(row) for row in turn_measures(spans, means, measures)])

    def assess(self, track: Track, split: Split) -> Verdict:
        clear = clear_of_others(split.activity)
        if not split.measures or clear.sum(axis=1).min() < MIN_FRAMES:
            # There is no second side to measure. One voice and a failed split are taken to be equally likely.
            return Verdict(True, 0.5, "no second voice was found")
        voiceprints = [self.voice.voiceprint(track, side) for side in clear]
        sides = self.scorer.project(voiceprints, split.activity.sum(axis=1) / FRAME_RATE)
        score = float(sides.scores(sides)[0, 1]) if clear.sum(axis=1).min() >= FRAME_RATE else 0.0
        measures = split.measures | {"score": score}
        if self.plda:
            measures["plda"] = float((raw := self.plda.project(voiceprints)).scores(raw)[0, 1])
        one_voice = self.regressions.one_voice.probability(measures)
        if one_voice > self.sure_of_one_voice:
            return Verdict(True, one_voice, "it may hold a second, similar voice", measures)
        if score > 0:
            reason = "the two voices sound alike"
        elif np.min(clear.sum(axis=1)) < SHORT_SIDE_FRAMES:
            reason = "one voice says very little"
        else:
            reason = "some turns could be either voice"
        return Verdict(False, (1 - one_voice) * self.regressions.clean.probability(measures), reason, measures)
