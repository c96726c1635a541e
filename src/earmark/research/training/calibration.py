"""Fitting what turns scores into decisions, on simulated calls between speakers not trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.errors import InputError
from earmark.core.options import Linkage
from earmark.core.track import Track
from earmark.detectors.voiceprints import Vectors, to_rows
from earmark.diarization.confidence import Odds, turn_measures
from earmark.diarization.pipeline import Pipeline
from earmark.link.constraints import Rules
from earmark.link.linkage import merge_tree
from earmark.numerics.logistic import Logistic, fit_log_odds, fit_logistic
from earmark.research.metrics.impurity import impurity_curve
from earmark.research.metrics.outcome import Outcome
from earmark.research.simulation.calls import CallPlan, Excerpt, plan_practice_calls
from earmark.research.simulation.conversation import Conversation
from earmark.research.simulation.decoded import Speech, by_speaker, total_seconds
from earmark.research.training.trials import Trials, fit_calibration
from earmark.voice.scorer import Calibration, Points, Scorer

UNFITTED = Odds(Logistic({}, 0), Logistic({}, -1), Logistic({"certainty": 1}, 0))
FIRST_GUESS = Calibration(scale=9, offset=-3, lift=1)
LEAST_CROSS_SESSION_PAIRS = 50
STRETCH_VOICES = 300
BRIEF_SECONDS = 18
MOST_CONFUSED = 0.2
THRESHOLD_TOLERANCE = 0.015


@dataclass(frozen=True)
class Practice:
    """Simulated calls within one population, as they were analysed, and a scorer that was not fitted on it."""

    plans: Sequence[CallPlan]
    outcomes: Sequence[Outcome]
    scorer: Scorer
    weight: float = 1

    def recalibrated(self, calibration: Calibration) -> "Practice":
        return replace(self, scorer=replace(self.scorer, calibration=calibration))


def plan_calibration(stock: Sequence[Speech], count: int, seed: int) -> list[CallPlan]:
    """`count` calls, as many brief ones, and a fifth as many of each with one voice, such as voicemail."""
    speech_of_speaker = total_seconds(stock) / len(by_speaker(stock))
    typical = float(np.clip(speech_of_speaker / 2, 20, 100))  # short enough for each speaker to call several times
    rng = np.random.default_rng(seed)
    plans = [plan for seconds in (typical, BRIEF_SECONDS) for plan in plan_practice_calls(stock, count, seconds, rng)]
    return plans + [CallPlan(plan.sides[:1], plan.seed + 1) for plan in plans[::5]]


def try_call(pipelines: Sequence[Pipeline], call: Conversation) -> list[Outcome]:
    """The first pipeline's speech serves all, and only it gives its stretches voiceprints."""
    track = Track.from_samples(call.summed[0])
    speech = pipelines[0].detector.detect(track)
    ready = [
        replace(pipeline, refiner=None, stretches_below=0 if n else math.inf) for n, pipeline in enumerate(pipelines)
    ]
    return [Outcome.from_analysis(pipeline.analyse_mono(track, speech), call.turns) for pipeline in ready]


def fair_pairs(excerpts: Sequence[Excerpt], calls: Ints) -> tuple[Mask, Mask]:
    """For each pair of sides: whether they are one voice, and whether the pair is a fair trial."""
    same, same_session = (
        np.equal.outer(names, names) for names in ([e.voice for e in excerpts], [e.speech.session for e in excerpts])
    )
    starts, ends = np.array([(excerpt.start, excerpt.end) for excerpt in excerpts]).T
    same_words = same & same_session & (starts[:, None] < ends) & (ends[:, None] > starts)
    fair = calls[:, None] != calls
    # Two calls cut from one session match too well, and the same words better still. They count if nothing else does.
    for too_easy in (same & same_session, same_words):
        if (fair & same & ~too_easy).sum() >= 2 * LEAST_CROSS_SESSION_PAIRS:
            return same, fair & ~too_easy
    return same, fair


def calibrate_scorer(scorer: Scorer, practices: Sequence[Practice]) -> Scorer:
    """Make a scorer give log-likelihood ratios in all these populations."""
    tried = [_Tried(practice) for practice in practices]
    calibration = fit_calibration(
        [replace(own.trials.measured(p.scorer), weight=p.weight) for own, p in zip(tried, practices, strict=True)],
        FIRST_GUESS,
    )
    stretches, thresholds = [], []
    for own, practice in zip(tried, practices, strict=True):
        held_out, trials = practice.recalibrated(calibration).scorer, own.trials
        stretches.append(own.stretch_trials(held_out))
        thresholds.append(fit_threshold(held_out.points_of(trials.sides), trials.calls, trials.speakers))
    scores, targets = map(np.concatenate, zip(*stretches, strict=True))
    (scale,), offset = fit_log_odds(scores[:, None], targets, balanced=True)
    return replace(
        scorer,
        calibration=calibration,
        stretch_scale=max(float(scale), 1e-6),
        stretch_offset=offset,
        single_threshold=float(np.median(thresholds)),
    )


class _Tried:
    """The trials in a practice's calls of two."""

    def __init__(self, practice: Practice) -> None:
        pairs = [own for own in zip(practice.plans, practice.outcomes, strict=True) if len(own[0].sides) == 2]
        # Where the split failed, a side's label is wrong, and one person would be tried as two.
        pairs = [(plan, outcome) for plan, outcome in pairs if _is_split(outcome)]
        excerpts, calls = [excerpt for plan, _ in pairs for excerpt in plan.sides], np.arange(len(pairs)).repeat(2)
        places = [outcome.side_of.get(excerpt.speech.speaker) for plan, outcome in pairs for excerpt in plan.sides]
        heard = np.flatnonzero([place is not None for place in places])
        self._analyses = [outcome.analysis for _, outcome in pairs]
        self._same, self._fair = (table[heard] for table in fair_pairs(excerpts, calls))
        sides = [pairs[side // 2][1].sides[places[side] or 0] for side in heard]
        speakers = np.unique([excerpts[side].voice for side in heard], return_inverse=True)[1]
        self.trials = Trials(sides, speakers, calls[heard], self._fair[:, heard])
        if not self.trials.usable:
            raise InputError("too few calibration speakers were heard twice: give more speech for each")

    def stretch_trials(self, scorer: Scorer) -> tuple[Floats, Mask]:
        """The longest sides against the calls' stretches: the scores, and whether each is a target."""
        points = scorer.points_of(self.trials.sides)
        vectors = Vectors(to_rows(((n, analysis, (0, 1)) for n, analysis in enumerate(self._analyses)), scorer), scorer)
        voices = np.argsort(points.shortness, kind="stable")[:STRETCH_VOICES]
        scores = np.array([vectors.stretch_scores(points[voice : voice + 1]) for voice in voices])
        cut = [number for number, analysis in enumerate(self._analyses) if analysis.stretches]
        targets, fair = (table[voices].reshape(len(voices), -1, 2)[:, cut] for table in (self._same, self._fair))
        tried = np.asarray(fair.all(axis=2))
        return scores[tried], targets[tried].sum(axis=1) > 0


def _is_split(outcome: Outcome) -> bool:
    return len(set(outcome.side_of.values())) > 1 and outcome.confusion.rate_confused < MOST_CONFUSED


def fit_threshold(points: Points, calls: Ints, speakers: Ints) -> float:
    """For single linkage: the strictest threshold at which the worse of the two impurities is near its least.

    Cluster impurity counts double: joining strangers does more harm than splitting one person,
    and it grows with the archive.
    """
    tree = merge_tree(points, Rules.from_calls(calls), Linkage.SINGLE)
    curve = impurity_curve(tree, [(str(speaker), leaf) for leaf, speaker in enumerate(speakers)])[1:]
    worse = np.maximum(2 * curve[:, 0], curve[:, 1])
    last_merge = np.flatnonzero(worse <= worse.min() + THRESHOLD_TOLERANCE)[0]
    return float(tree[last_merge : last_merge + 2, 2].clip(points.scores(points).min()).mean())


def rescored(outcome: Outcome, scorer: Scorer) -> dict[str, float]:
    """Its measures, as a judge with `scorer` would take them. The PLDA score is left out, having no fixed scale."""
    sides = scorer.points_of(outcome.sides)
    measures = outcome.measures | {"score": float(sides.scores(sides)[0, 1]) if len(sides) == 2 else 0.0}
    return {name: value for name, value in measures.items() if name != "plda"}


def fit_odds(practices: Sequence[Practice]) -> Odds:
    measured = [outcome for own in practices for outcome in own.outcomes if outcome.measures]
    rows = [rescored(outcome, own.scorer) for own in practices for outcome in own.outcomes if outcome.measures]
    one_voice, clean = np.array([[len(o.side_of) == 1, o.confusion.is_clean] for o in measured]).T
    two_voice_rows = [row for row, single in zip(rows, one_voice, strict=True) if not single]
    names = sorted(rows[0])
    turns, right = list[dict[str, float]](), list[bool]()
    for outcome, row in compress(zip(measured, rows, strict=True), ~one_voice):
        for side, own in zip(outcome.analysis.sides, outcome.turns_right, strict=True):
            assert side.confidences is not None  # unfitted odds pass the diarizer's certainty through
            turns += turn_measures(side.spans, side.confidences.tolist(), row)
            right += own
    return Odds(
        fit_logistic(two_voice_rows, clean[~one_voice], names),
        fit_logistic(rows, one_voice, names),
        fit_logistic(turns, np.array(right), sorted(turns[0])),
    )
