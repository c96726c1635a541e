"""`evaluate`: score turns and links against a reference, or a search against a trial list."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

import numpy as np

from earmark.archive.database import open_for_reading
from earmark.archive.records import Call
from earmark.errors import InputError
from earmark.files import PathLike, optional_path
from earmark.jobs.evaluate_trials import evaluate_trials
from earmark.linking.linkage import merge_tree
from earmark.linking.rules import Rules
from earmark.options import COLLAR, UNKNOWN, Linkage
from earmark.rttm import load_rttm
from earmark.scoring.der import Comparison, Errors
from earmark.scoring.detection import Detection
from earmark.scoring.impurity import equal_impurity, impurities, impurity_curve
from earmark.scoring.outcome import is_known
from earmark.timeline import Seconds, Turn
from earmark.voice.scorer import Scorer

MOST_FOR_ALL_PAIRS = 20_000  # sides: the equal impurity then needs 3 GB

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


@overload
def evaluate(
    archive: PathLike, reference: PathLike, *, collar: Seconds = ..., overlap: bool = ..., unknown: str = ...
) -> Evaluation: ...
@overload
def evaluate(archive: PathLike, *, trials: PathLike, det: PathLike | None = ...) -> Detection: ...
def evaluate(
    archive: PathLike,
    reference: PathLike | None = None,
    *,
    collar: Seconds = COLLAR,
    overlap: bool = True,
    unknown: str = UNKNOWN,
    trials: PathLike | None = None,
    det: PathLike | None = None,
) -> Evaluation | Detection:
    """Score an archive or an RTTM file on the calls that `reference` names, or a search on `trials`.

    `collar` is forgiven on each side of every reference boundary. Reference speakers that match the
    pattern `unknown` count in the DER, but not in the impurities.

    With `trials`, `archive` is a file of scores or an archive with enrolled names, and `det` is a plot to write.
    """
    if trials and not reference:
        return evaluate_trials(Path(archive), Path(trials), optional_path(det))
    if trials or det or not reference:
        raise InputError("give either a reference RTTM file, or --trials and perhaps --det")
    if not 0 <= collar < math.inf:
        raise InputError("the collar must be zero or more seconds")
    truth, path = load_rttm(Path(reference)), Path(archive)
    if path.is_file():
        return _score_turns(truth, load_rttm(path), collar, overlap, unknown)[0]
    with open_for_reading(path) as store:
        settings, scorer = store.made_with(), store.scorer()
        if not (calls := store.calls(store.call_numbers(truth) or store.column("SELECT min(number) FROM calls"))):
            raise InputError(f"{path} holds no calls")
    evaluation, sides = _score_turns(truth, {call.id: call.turns() for call in calls}, collar, overlap, unknown)
    return _score_linking(evaluation, sides, calls, scorer, settings.linkage)


def _score_turns(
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


def _score_linking(
    evaluation: Evaluation, sides: Sequence[TrueSide], calls: Sequence[Call], scorer: Scorer, linkage: Linkage
) -> Evaluation:
    linked = [(call, side) for call in calls for side in range(len(call.members)) if call.is_linked(side)]
    leaf_of = {(call.id, call.speakers[side]): leaf for leaf, (call, side) in enumerate(linked)}
    dropped = {call.id for call in calls if call.dropped}
    leaves = [(speaker, leaf_of.get((call, label or ""))) for call, speaker, label in sides if call not in dropped]
    lost = evaluation.speakers - len({speaker for speaker, leaf in leaves if leaf is not None})
    if not leaves or len(linked) > MOST_FOR_ALL_PAIRS:
        return replace(evaluation, speakers_lost=lost)
    points = scorer.points_of([call.analysis.sides[side] for call, side in linked])
    rules = Rules.from_calls(np.array([call.number for call, _ in linked], int))
    crossing = equal_impurity(impurity_curve(merge_tree(points, rules, linkage), leaves))
    return replace(
        evaluation, equal_impurity=crossing.impurity, equal_impurity_clusters=crossing.clusters, speakers_lost=lost
    )
