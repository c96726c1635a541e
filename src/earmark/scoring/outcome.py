"""One call's analysis, set against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from earmark.arrays import Floats
from earmark.results import Analysis
from earmark.scoring.der import Comparison, Errors
from earmark.timeline import Turn


@dataclass(frozen=True)
class Outcome:
    confusion: Errors
    measures: dict[str, float]  # empty if no second voice was found
    voiceprints: list[Floats]
    side_of: dict[str, int | None]  # for each true speaker, the voiceprint that covers most of their speech

    @classmethod
    def from_analysis(cls, analysis: Analysis, reference: Sequence[Turn]) -> "Outcome":
        comparison = Comparison(reference, analysis.turns())
        printed = {label: s.voiceprint for label, s in analysis.sides_by_label().items() if s.voiceprint is not None}
        position: dict[str | None, int] = {label: number for number, label in enumerate(printed)}
        side_of = {speaker: position.get(label) for speaker, label in comparison.label_of_speaker().items()}
        return cls(comparison.confusion(), analysis.measures, list(printed.values()), side_of)


def is_known(speaker: str, unknown: str) -> bool:
    """Whether a reference label names someone, given the pattern of those that do not."""
    return speaker != "<NA>" and not fnmatchcase(speaker.lower(), unknown.lower())
