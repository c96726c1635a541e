"""The partitioning paper's Table 1, Figure 2, and Tables 2 and 3."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earmark.audio.decode import load_mono
from earmark.core.arrays import Floats, Ints
from earmark.core.options import DiarizerName, Linkage
from earmark.core.timeline import Turn, speech_from_turns
from earmark.core.track import Track
from earmark.diarization.measures import PAPER_MEASURES
from earmark.diarization.pipeline import Given
from earmark.link.constraints import Constraints
from earmark.link.linkage import merge_tree
from earmark.research.metrics.der import Errors
from earmark.research.metrics.impurity import EqualImpurity, equal_impurity, impurity_curve
from earmark.research.metrics.outcome import Outcome, is_known, true_sides
from earmark.research.metrics.ranking import area_under_curve, predict_clean, predict_clean_held_out
from earmark.systems.choice import System
from earmark.voice.plda import PldaScorer

COMPLETE = "Complete"
DIARIZERS = {"BIC": DiarizerName.BIC, "Simplified": DiarizerName.SIMPLIFIED, COMPLETE: DiarizerName.FACTORS}
GROUND_TRUTH = "Ground truth"
SUBSETS = 10
RANDOM_DRAWS = 20


@dataclass(frozen=True)
class Row:
    """A set of calls, linked on its own. Rates are fractions."""

    name: str
    sides: int
    speakers: int
    lost: float  # the share of all the speakers that are not in it
    confusion: float  # the paper's DER
    confusion_range: tuple[float, float]
    equal_impurity: dict[Linkage, EqualImpurity]  # empty if it has no labelled side
    at_random: dict[Linkage, float]  # the mean for random sets of as many calls, where that is compared


@dataclass(frozen=True)
class Findings:
    table1: list[Row]
    figure2: list[Row]  # from the worst calls to the best
    table2: list[Row]  # the detector fitted on these very calls
    table3: list[Row]  # the detector fitted on other speakers' calls
    auc: dict[str, float | None]  # of each measure and of all four, fitted on other speakers' calls


@dataclass(frozen=True)
class PartitioningExperiment:
    plda: PldaScorer  # the paper links on the uncalibrated PLDA score
    unknown: str
    accept_above: float

    def findings(self, outcomes: Mapping[str, Sequence[Outcome]]) -> Findings:
        """`outcomes` holds each diarizer's results on the same calls."""
        calls = outcomes[COMPLETE]
        clean = np.array([call.confusion.is_clean for call in calls])
        worst_first = np.argsort([-call.confusion.rate_confused for call in calls], kind="stable")
        tenths = np.array_split(worst_first, min(SUBSETS, len(calls)))
        held_out = {name: predict_clean_held_out(calls, [name]) for name in PAPER_MEASURES}
        held_out["all four"] = predict_clean_held_out(calls, PAPER_MEASURES)
        return Findings(
            table1=[self._row(name, own, np.arange(len(own))) for name, own in outcomes.items()],
            figure2=[self._row(str(number), calls, chosen) for number, chosen in enumerate(tenths, 1)],
            table2=self._filtered(calls, predict_clean(calls, calls, PAPER_MEASURES), compare=False),
            table3=self._filtered(calls, held_out["all four"], compare=True),
            auc={name: area_under_curve(scores, clean) for name, scores in held_out.items()},
        )

    def _filtered(self, calls: Sequence[Outcome], confidence: Floats, *, compare: bool) -> list[Row]:
        clean, accepted = np.array([call.confusion.is_clean for call in calls]), confidence >= self.accept_above
        subsets = {"Correct": clean, "Incorrect": ~clean, "Accept": accepted, "Reject": ~accepted}
        rows = [self._row(name, calls, np.flatnonzero(chosen), compare=compare) for name, chosen in subsets.items()]
        return [self._row("All", calls, np.arange(len(calls))), *rows]

    def _row(self, name: str, calls: Sequence[Outcome], chosen: Ints, *, compare: bool = False) -> Row:
        subset = [calls[number] for number in chosen]
        speakers, rates = self._speakers(subset), [call.confusion.rate_confused for call in subset]
        rng = np.random.default_rng(0)
        draws = [
            self._link([calls[number] for number in rng.choice(len(calls), len(chosen), replace=False)])
            for _ in range(RANDOM_DRAWS * compare)
        ]
        return Row(
            name=name,
            sides=len(speakers),
            speakers=len(set(speakers)),
            lost=1 - len(set(speakers)) / len(set(self._speakers(calls))),
            confusion=sum((call.confusion for call in subset), Errors()).rate_confused,
            confusion_range=(min(rates, default=0), max(rates, default=0)),
            equal_impurity=self._link(subset),
            at_random={
                linkage: float(np.mean([draw[linkage].impurity for draw in draws if draw]))
                for linkage in Linkage
                if any(draws)
            },
        )

    def _speakers(self, calls: Sequence[Outcome]) -> list[str]:
        return [speaker for call in calls for speaker in call.side_of if is_known(speaker, self.unknown)]

    def _link(self, calls: Sequence[Outcome]) -> dict[Linkage, EqualImpurity]:
        counts = [len(call.sides) for call in calls]
        sides = [(speaker, leaf) for speaker, leaf in true_sides(calls) if is_known(speaker, self.unknown)]
        if not (sides and sum(counts)):
            return {}
        embeddings = self.plda.project(np.array([side.voiceprint for call in calls for side in call.sides]))
        call_of = np.repeat(np.arange(len(calls)), counts)
        return {
            linkage: equal_impurity(
                impurity_curve(merge_tree(embeddings, Constraints.from_calls(call_of), linkage), sides)
            )
            for linkage in Linkage
        }


def try_diarizers(system: System, call: tuple[Path, list[Turn]]) -> list[Outcome]:
    """Each of DIARIZERS on the true speech regions, and then the true turns."""
    path, turns = call
    samples = load_mono(path)
    track = Track.from_samples(samples)
    speech = speech_from_turns(turns, track.frames)
    pipelines = [replace(system, diarizer=name).pipeline() for name in DIARIZERS.values()]
    analyses = [pipeline.analyse_mono(track, speech, exact=True) for pipeline in pipelines]
    analyses.append(system.pipeline().analyse(samples[None], Given(turns, whole=True)))
    return [Outcome.from_analysis(analysis, turns) for analysis in analyses]
