"""Refitting a model on a user's calls, and keeping each part only if it does better on calls that were held back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earmark.core.errors import InputError
from earmark.core.files import replacing, sha256
from earmark.core.timeline import SAMPLE_RATE
from earmark.core.track import Track
from earmark.formats import model_file
from earmark.numerics.plda import Projection
from earmark.research.training.adaptation import adapt_confidence, adapt_scorer, confidence_loss
from earmark.research.training.user_calls import LabelledCall, has_repeat_callers, trials_from_calls
from earmark.systems.choice import System
from earmark.systems.models import (
    NetworkCalibration,
    load_campplus_calibration,
)
from earmark.voice.network import SpeakerNetwork
from earmark.voice.scorer import Scorer

HELD_BACK = 3  # one call in this many


@dataclass(frozen=True)
class Change:
    """A cost on the calls that were held back, in bits. Lower is better."""

    before: float | None
    after: float | None
    kept: bool  # whether the new fit was kept


@dataclass(frozen=True)
class Calibrated:
    model: Path
    calls: int
    held_back: int
    across_calls: bool  # one person's sides were compared between calls, and not only within one
    scores: Change  # Cllr of pairs of sides
    confidence: Change  # log loss


def fit_to_calls(
    system: System, scorer: Scorer, heard: Sequence[LabelledCall], target: Path, *, fresh: bool, refit: bool
) -> Calibrated:
    """Fit, compare and write the model. With `refit`, the old calibration does not apply, so the new one is kept."""
    order = np.random.default_rng(0).permutation(len(heard)) % HELD_BACK
    held, rest = (
        [call for call, place in zip(heard, order, strict=True) if (place == 0) == want] for want in (True, False)
    )
    across = has_repeat_callers(held) and has_repeat_callers(rest)
    tried, fitting, every = (trials_from_calls(own, across_calls=across) for own in (held, rest, heard))
    if not (tried.usable and fitting.usable):
        raise InputError("too few of the calls have two people who each speak for four seconds: give more calls")
    regressions = system.pipeline().regressions

    before, after = (tried.detection(own).cllr for own in (scorer, adapt_scorer(scorer, fitting, fresh=fresh)))
    scores = Change(None if refit else before, after, refit or after < before)
    final_scorer = adapt_scorer(scorer, fitting, fresh=fresh) if scores.kept else scorer
    losses = [
        confidence_loss(own, final_scorer, held)
        for own in (regressions, adapt_confidence(regressions, final_scorer, rest))
    ]
    confidence = Change(losses[0], losses[1], (losses[1] or 0) < (losses[0] or 0))

    # What proved better is fitted again on all the calls.
    scorer = adapt_scorer(scorer, every, fresh=fresh) if scores.kept else scorer
    regressions = adapt_confidence(regressions, scorer, heard) if confidence.kept else regressions
    with replacing(target) as partial_file:
        partial_file.write_bytes(model_file.to_bytes(system.recalibrated(scorer, regressions)))
    return Calibrated(target, len(heard), len(held), across, scores, confidence)


def draft_calibration(graph: Path, path: Path) -> Path:
    """Write a starting model for a new network: plain cosine scoring, with CAM++'s calibration."""
    if not graph.is_file():
        raise InputError(f"{graph} is not a file")
    hiss = Track.from_samples(np.random.default_rng(0).standard_normal(2 * SAMPLE_RATE, np.float32))
    size, start = len(SpeakerNetwork(graph).embed(hiss, [np.arange(hiss.frames)])[0]), load_campplus_calibration()
    scorer = replace(start.scorer, projection=Projection(np.zeros(size), np.eye(size)), cohort=np.empty((0, size)))
    path.write_bytes(model_file.to_bytes(NetworkCalibration(scorer, None, str(graph.resolve()), sha256(graph))))
    return path
