"""Fitting what turns scores into decisions, on simulated calls between speakers not trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from earmark.arrays import Floats, Ints
from earmark.audio.track import Track
from earmark.diarizers.confidence import Odds
from earmark.errors import InputError
from earmark.linking.linkage import merge_tree
from earmark.numerics.logistic import Logistic, fit_log_odds, fit_logistic
from earmark.options import Linkage
from earmark.pipeline import Pipeline
from earmark.scoring.impurity import impurity_curve
from earmark.scoring.outcome import Outcome
from earmark.simulation.calls import CallPlan, plan_practice_calls
from earmark.simulation.stock import Speech, by_speaker, total_seconds
from earmark.voice.scorer import Points, Scorer

UNFITTED = Odds(Logistic({}, 0), Logistic({}, -1))
LEAST_CROSS_SESSION_PAIRS = 50
THRESHOLD_TOLERANCE = 0.015


def plan_calibration(stock: Sequence[Speech], count: int, seed: int) -> list[CallPlan]:
    """`count` calls, then a fifth as many with one voice, such as voicemail."""
    speech_of_speaker = total_seconds(stock) / len(by_speaker(stock))
    typical = float(np.clip(speech_of_speaker / 2, 20, 100))  # short enough for each speaker to call several times
    plans = plan_practice_calls(stock, count, typical, np.random.default_rng(seed))
    return plans + [CallPlan(plan.sides[:1], plan.seed + 1) for plan in plans[::5]]


def try_call(pipelines: Sequence[Pipeline], plan: CallPlan, noises: Sequence[Floats]) -> list[Outcome]:
    call = plan.perform(noises)
    track = Track.from_samples(call.summed[0])
    speech = pipelines[0].detector.detect(track)
    return [Outcome.from_analysis(pipeline.analyse_mono(track, speech), call.turns) for pipeline in pipelines]


def calibrate_scorer(scorer: Scorer, plans: Sequence[CallPlan], outcomes: Sequence[Outcome]) -> Scorer:
    """Make an uncalibrated scorer give log-likelihood ratios, and set where linking stops."""
    sides = [
        (number, f"{excerpt.speech.speaker} {excerpt.speed}", excerpt.speech.session, outcome.voiceprints[side])
        for number, (plan, outcome) in enumerate(zip(plans, outcomes, strict=True))
        for excerpt in plan.sides
        if len(plan.sides) == 2 and (side := outcome.side_of.get(excerpt.speech.speaker)) is not None
    ]
    if not 1 < len({speaker for _, speaker, *_ in sides}) < len(sides):
        raise InputError("too few calibration speakers were heard twice: give more speech for each")
    calls, speakers, sessions, voiceprints = map(np.array, zip(*sides, strict=True))
    points, pairs = scorer.points(voiceprints), calls[:, None] < calls
    same, same_session = (np.equal.outer(names, names) for names in (speakers, sessions))
    # Two calls cut from one session match too well, so they count only if there is nothing better.
    if (pairs & same & ~same_session).sum() >= LEAST_CROSS_SESSION_PAIRS:
        pairs &= ~(same & same_session)
    (scale,), offset = fit_log_odds(points.scores(points)[pairs][:, None], same[pairs], balanced=True)
    scorer = replace(scorer, scale=max(float(scale), 1e-6), offset=offset)
    average, single = (
        fit_threshold(scorer.points(voiceprints), calls, speakers.tolist(), linkage) for linkage in Linkage
    )
    return replace(scorer, threshold=average, single_threshold=single)


def fit_threshold(points: Points, calls: Ints, speakers: Sequence[str], linkage: Linkage) -> float:
    """The strictest threshold at which the worse of the two impurities is near its least.

    Cluster impurity counts double: joining strangers does more harm than splitting one person,
    and it grows with the archive.
    """
    tree = merge_tree(points, calls, linkage)
    curve = impurity_curve(tree, [(speaker, leaf) for leaf, speaker in enumerate(speakers)])[1:]
    worse = np.maximum(2 * curve[:, 0], curve[:, 1])
    last_merge = np.flatnonzero(worse <= worse.min() + THRESHOLD_TOLERANCE)[0]
    return float(tree[last_merge : last_merge + 2, 2].clip(points.scores(points).min()).mean())


def fit_odds(outcomes: Sequence[Outcome], scorer: Scorer) -> Odds:
    """`outcomes` were measured before `scorer` was calibrated."""
    measured = [outcome for outcome in outcomes if outcome.measures]
    rows = [o.measures | {"plda": o.measures["plda"] * scorer.scale + scorer.offset} for o in measured]
    one_voice, clean = np.array([[len(o.side_of) == 1, o.confusion.is_clean] for o in measured]).T
    two_voice_rows = [row for row, single in zip(rows, one_voice, strict=True) if not single]
    names = sorted(rows[0])
    return Odds(fit_logistic(two_voice_rows, clean[~one_voice], names), fit_logistic(rows, one_voice, names))
