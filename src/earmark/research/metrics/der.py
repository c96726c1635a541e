"""The diarization error rate, computed exactly on the turns' own boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from earmark.core.arrays import Floats, Mask
from earmark.core.options import COLLAR
from earmark.core.timeline import Seconds, Turn

CLEAN_CONFUSION = 0.01


@dataclass(frozen=True)
class Errors:
    """Seconds of reference speech and of each kind of error. Those of several calls add up."""

    speech: Seconds = 0
    missed: Seconds = 0
    false_alarm: Seconds = 0
    confused: Seconds = 0

    def __add__(self, other: Errors) -> Errors:
        return Errors(
            self.speech + other.speech,
            self.missed + other.missed,
            self.false_alarm + other.false_alarm,
            self.confused + other.confused,
        )

    def share(self, seconds: Seconds) -> float:
        return seconds / self.speech if self.speech else 0.0

    @property
    def rate(self) -> float:
        return self.share(self.missed + self.false_alarm + self.confused)

    @property
    def rate_confused(self) -> float:
        return self.share(self.confused)

    @property
    def is_clean(self) -> bool:
        return self.confused < CLEAN_CONFUSION * self.speech


class Comparison:
    """A call's reference and hypothesis, cut into spans within which neither changes."""

    def __init__(self, reference: Sequence[Turn], hypothesis: Sequence[Turn], collar: Seconds = COLLAR) -> None:
        forgiven = [Turn(at - collar, at + collar, "") for turn in reference for at in (turn.start, turn.end)]
        edges = np.unique([at for turn in (*reference, *hypothesis, *forgiven) for at in (turn.start, turn.end)])
        self._lengths = np.diff(edges)
        self._speakers, self._truth = _activity(reference, edges)
        self._labels, self._guess = _activity(hypothesis, edges)
        self._outside_collar = ~_activity(forgiven, edges)[1].any(axis=0)

    def errors(self, *, overlap: bool = True) -> Errors:
        return self._count(self._outside_collar & (overlap | (self._truth.sum(axis=0) < 2)))

    def confusion(self) -> Errors:
        """Errors on the single-speaker speech that the hypothesis labelled: the partitioning paper's rule."""
        return self._count(self._outside_collar & (self._truth.sum(axis=0) == 1) & self._guess.any(axis=0))

    def label_of_speaker(self) -> dict[str, str | None]:
        """For each true speaker, the label that covers most of their speech."""
        shared = self._truth * self._lengths @ self._guess.T
        return {
            speaker: self._labels[row.argmax()] if row.any() else None
            for speaker, row in zip(self._speakers, shared, strict=True)
        }

    def _count(self, scored: Mask) -> Errors:
        lengths = self._lengths * scored
        shared = self._truth * lengths @ self._guess.T
        right = shared[linear_sum_assignment(shared, maximize=True)].sum()
        said, heard = self._truth.sum(axis=0), self._guess.sum(axis=0)
        both = np.minimum(said, heard)
        speech, missed, false_alarm, paired = (float(lengths @ n) for n in (said, said - both, heard - both, both))
        return Errors(speech, missed, false_alarm, max(paired - float(right), 0))


def _activity(turns: Sequence[Turn], edges: Floats) -> tuple[list[str], Mask]:
    speakers = sorted({turn.speaker for turn in turns})
    active = np.zeros((len(speakers), max(len(edges) - 1, 0)), bool)
    for turn in turns:
        active[speakers.index(turn.speaker), edges.searchsorted(turn.start) : edges.searchsorted(turn.end)] = True
    return speakers, active
