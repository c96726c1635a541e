"""Scoring a search against a trial list."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from earmark.errors import InputError
from earmark.experiments.plots import PLOT_SUFFIXES, plot_det, require_matplotlib
from earmark.jobs.search import search
from earmark.scoring.detection import Detection, measure_detection
from earmark.trials import Trial, load_scores, load_trials
from earmark.words import one_word

AUDIO_SUFFIXES = (".wav", ".sph", ".flac", ".mp3", ".opus", ".ogg", ".m4a")


def evaluate_trials(source: Path, key: Path, plot: Path | None) -> Detection:
    """`source` is a file of scores, or an archive in which the list's voices are enrolled."""
    if plot:
        require_matplotlib()
        if plot.suffix.lower() not in PLOT_SUFFIXES:
            raise InputError(f"the plot's name must end in one of: {', '.join(PLOT_SUFFIXES)}")
    trials = load_trials(key)
    if len(set(trials.values())) < 2:
        raise InputError(f"{key} needs both target and non-target trials")
    scores = _search(source, trials) if source.is_dir() else load_scores(source)
    scored: dict[Trial, bool] = {}
    for trial, is_target in trials.items():
        found = next((form for form in _forms(trial) if form in scores), None)
        if found is None:
            raise InputError(
                f"{source} has no score for '{trial[0]}' in '{trial[1]}': search with --all for every pair"
            )
        if scored.setdefault(found, is_target) != is_target:
            raise InputError(f"{key} tells the channels of '{trial[1]}' apart, and {source} scores whole calls")
    targets, others = (np.array([scores[t] for t, kind in scored.items() if kind == want]) for want in (True, False))
    if plot:
        plot_det({source.name: (targets, others)}, plot)
    return measure_detection(targets, others)


def _search(archive: Path, trials: Mapping[Trial, bool]) -> dict[Trial, float]:
    voices = sorted({voice for voice, _, _ in trials})
    results = search(archive, voices, all_calls=True)
    return {(one_word(v), hit.call, ""): hit.score for v, one in zip(voices, results, strict=True) for hit in one.hits}


def _forms(trial: Trial) -> list[Trial]:
    """As written, then without a channel, then without the files' extensions."""
    voice, call, channel = trial
    bare = [name.rpartition(".")[0] if PurePosixPath(name).suffix.lower() in AUDIO_SUFFIXES else name for name in trial]
    return [trial, (voice, call, ""), (bare[0], bare[1], channel), (bare[0], bare[1], "")]
