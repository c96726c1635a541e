"""Scoring a system's turns and speakers against a reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark.archive.records import Call
from earmark.core.errors import InputError
from earmark.core.options import Linkage
from earmark.core.timeline import Seconds, Turn
from earmark.link.constraints import Constraints
from earmark.link.linkage import merge_tree
from earmark.research.metrics.der import Comparison, Errors
from earmark.research.metrics.impurity import equal_impurity, impurities, impurity_curve
from earmark.research.metrics.outcome import is_known
from earmark.voice.scorer import Scorer

MAX_FOR_ALL_PAIRS = 20_000  # sides: the equal impurity then needs 3 GB
TrueSide = tuple[str, str, str | None]  # call, true speaker, and the label that covers most of their speech


@dataclass(frozen=True)
class Evaluation:
    """Rates are fractions. Those about linking are None when no side's true speaker is known."""

    calls: int
    missing_calls: int  # in the reference only; their speech counts as missed
    collar: Seconds
    overlap: bool
    der: float
    missed: float
    false_alarm: float
    wrong_speaker: float
    confusion: float  # on single-speaker speech that was labelled
    clean_calls: float  # with confusion under 1%
    sides: int
    speakers: int
    clusters: int
    cluster_impurity: float | None
    speaker_impurity: float | None
    equal_impurity: float | None = None  # this and the next two need an archive's voiceprints
    equal_impurity_clusters: int | None = None
    speakers_lost: int | None = None  # true speakers with no side in the linking


def score_turns(
    truth: Mapping[str, Sequence[Turn]],
    guess: Mapping[str, Sequence[Turn]],
    collar: Seconds,
    overlap: bool,
    unknown: str,
) -> tuple[Evaluation, list[TrueSide]]:
    if guess.keys().isdisjoint(truth):
        raise InputError(
            f"the reference shares no call with these: it has '{min(truth)}', and they are like '{min(guess)}'"
        )
    comparisons = {call: Comparison(turns, guess.get(call, ()), collar) for call, turns in truth.items()}
    errors = sum((comparison.errors(overlap=overlap) for comparison in comparisons.values()), Errors())
    confusions = [comparison.confusion() for comparison in comparisons.values()]
    sides = [
        (call, speaker, label)
        for call, comparison in comparisons.items()
        for speaker, label in comparison.label_of_speaker().items()
        if is_known(speaker, unknown)
    ]
    speakers = [speaker for _, speaker, _ in sides]
    clusters = [label or (call, speaker) for call, speaker, label in sides]
    cluster_impurity, speaker_impurity = impurities(speakers, clusters) if sides else (None, None)
    evaluation = Evaluation(
        calls=len(truth),
        missing_calls=len(truth.keys() - guess.keys()),
        collar=collar,
        overlap=overlap,
        der=errors.rate,
        missed=errors.share(errors.missed),
        false_alarm=errors.share(errors.false_alarm),
        wrong_speaker=errors.share(errors.confused),
        confusion=sum(confusions, Errors()).rate_confused,
        clean_calls=sum(confusion.is_clean for confusion in confusions) / len(truth),
        sides=len(sides),
        speakers=len(set(speakers)),
        clusters=len(set(clusters)),
        cluster_impurity=cluster_impurity,
        speaker_impurity=speaker_impurity,
    )
    return evaluation, sides


def score_linking(
    evaluation: Evaluation, sides: Sequence[TrueSide], calls: Sequence[Call], scorer: Scorer, linkage: Linkage
) -> Evaluation:
    linked = [(call, side) for call in calls for side in range(len(call.members)) if call.is_linked(side)]
    leaf_of = {(call.id, call.speakers[side]): leaf for leaf, (call, side) in enumerate(linked)}
    dropped = {call.id for call in calls if call.dropped}
    leaves = [(speaker, leaf_of.get((call, label or ""))) for call, speaker, label in sides if call not in dropped]
    lost = evaluation.speakers - len({speaker for speaker, leaf in leaves if leaf is not None})
    if not leaves or len(linked) > MAX_FOR_ALL_PAIRS:
        return replace(evaluation, speakers_lost=lost)
    embeddings = scorer.project_all([call.analysis.sides[side] for call, side in linked])
    constraints = Constraints.from_calls(np.array([call.number for call, _ in linked], int))
    crossing = equal_impurity(impurity_curve(merge_tree(embeddings, constraints, linkage), leaves))
    return replace(
        evaluation, equal_impurity=crossing.impurity, equal_impurity_clusters=crossing.clusters, speakers_lost=lost
    )
