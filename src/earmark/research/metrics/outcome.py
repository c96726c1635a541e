"""One call's analysis, set against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import accumulate

from earmark.core.results import Analysis, Side
from earmark.core.timeline import Turn, activity_from_turns, mask_from_runs, to_frames
from earmark.research.metrics.der import Comparison, Errors


@dataclass(frozen=True)
class Outcome:
    confusion: Errors
    analysis: Analysis
    side_of: dict[str, int | None]  # for each true speaker, which of `sides` covers most of their speech
    turns_right: list[list[bool]]  # by side: whether its true speaker talks for half of each turn

    @classmethod
    def from_analysis(cls, analysis: Analysis, reference: Sequence[Turn]) -> Outcome:
        comparison = Comparison(reference, analysis.turns())
        printed = [label for label, side in analysis.sides_by_label().items() if side.voiceprint is not None]
        position: dict[str | None, int] = {label: number for number, label in enumerate(printed)}
        side_of = {speaker: position.get(label) for speaker, label in comparison.label_of_speaker().items()}
        frames = to_frames(analysis.seconds) + 1
        truth = activity_from_turns(reference, frames)
        owners = [truth[(truth & mask_from_runs(side.spans, frames)).sum(axis=1).argmax()] for side in analysis.sides]
        right = [
            [own[a:b].mean() >= 0.5 for a, b in side.spans] for side, own in zip(analysis.sides, owners, strict=True)
        ]
        return cls(comparison.confusion(), analysis, side_of, right)

    @property
    def measures(self) -> dict[str, float]:
        """Empty if one of the papers' diarizers found no second voice."""
        return self.analysis.measures

    @property
    def sides(self) -> list[Side]:
        """Those with a voiceprint."""
        return [side for side in self.analysis.sides if side.voiceprint is not None]


def true_sides(calls: Sequence[Outcome]) -> list[tuple[str, int | None]]:
    """Each true speaker of each call, with the place of their side among all the calls' `sides`."""
    firsts = accumulate((len(call.sides) for call in calls), initial=0)
    return [
        (speaker, None if side is None else first + side)
        for call, first in zip(calls, firsts, strict=False)
        for speaker, side in call.side_of.items()
    ]


def is_known(speaker: str, unknown: str) -> bool:
    """Whether a reference label names someone, given the pattern of those that do not."""
    return speaker != "<NA>" and not fnmatchcase(speaker.lower(), unknown.lower())
