"""Matching the scores of a search to the trials of a list."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import InputError
from earmark.formats.trials import Trial

AUDIO_SUFFIXES = (".wav", ".sph", ".flac", ".mp3", ".opus", ".ogg", ".m4a")


def split_scores(
    trials: Mapping[Trial, bool], scores: Mapping[Trial, float], key: Path, source: Path
) -> tuple[Floats, Floats]:
    """The scores of the target trials and of the others. `key` and `source` are the two files, for messages."""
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
    return targets, others


def _forms(trial: Trial) -> list[Trial]:
    """The keys under which to look for a trial's score: as written, without a channel, and without file extensions."""
    voice, call, channel = trial
    bare = [name.rpartition(".")[0] if PurePosixPath(name).suffix.lower() in AUDIO_SUFFIXES else name for name in trial]
    return [trial, (voice, call, ""), (bare[0], bare[1], channel), (bare[0], bare[1], "")]
