"""`evaluate`: score turns and links against a reference, or a search against a trial list."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import overload

from earmark.archive.database import open_for_reading
from earmark.commands.search import search
from earmark.core.errors import InputError
from earmark.core.files import PathLike, optional_path
from earmark.core.options import COLLAR, UNKNOWN
from earmark.core.timeline import Seconds
from earmark.core.words import one_word
from earmark.formats.rttm import load_rttm
from earmark.formats.trials import Trial, load_scores, load_trials
from earmark.research.experiments.plots import PLOT_SUFFIXES, plot_det, require_matplotlib
from earmark.research.metrics.detection import Detection, measure_detection
from earmark.research.metrics.evaluation import Evaluation, score_linking, score_turns
from earmark.research.metrics.trial_list import split_scores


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
        return _evaluate_trials(Path(archive), Path(trials), optional_path(det))
    if trials or det or not reference:
        raise InputError("give either a reference RTTM file, or --trials and perhaps --det")
    if not 0 <= collar < math.inf:
        raise InputError("the collar must be zero or more seconds")
    truth, path = load_rttm(Path(reference)), Path(archive)
    if path.is_file():
        return score_turns(truth, load_rttm(path), collar, overlap, unknown)[0]
    with open_for_reading(path) as store:
        settings, scorer = store.made_with(), store.scorer()
        # If the reference shares no call with the archive, any call serves as the example in the message.
        if not (calls := store.calls(store.call_numbers(truth) or store.call_numbers(list(store.call_paths())[:1]))):
            raise InputError(f"{path} holds no calls")
    evaluation, sides = score_turns(truth, {call.id: call.turns() for call in calls}, collar, overlap, unknown)
    return score_linking(evaluation, sides, calls, scorer, settings.linkage)


def _evaluate_trials(source: Path, key: Path, plot: Path | None) -> Detection:
    """`source` is a file of scores, or an archive in which the list's voices are enrolled."""
    if plot:
        require_matplotlib()
        if plot.suffix.lower() not in PLOT_SUFFIXES:
            raise InputError(f"the plot's name must end in one of: {', '.join(PLOT_SUFFIXES)}")
    trials = load_trials(key)
    if len(set(trials.values())) < 2:
        raise InputError(f"{key} needs both target and non-target trials")
    scores = _search(source, trials) if source.is_dir() else load_scores(source)
    targets, others = split_scores(trials, scores, key, source)
    if plot:
        plot_det({source.name: (targets, others)}, plot)
    return measure_detection(targets, others)


def _search(archive: Path, trials: Mapping[Trial, bool]) -> dict[Trial, float]:
    voices = sorted({voice for voice, _, _ in trials})
    results = search(archive, voices, all_calls=True)
    return {(one_word(v), hit.call, ""): hit.score for v, one in zip(voices, results, strict=True) for hit in one.hits}
