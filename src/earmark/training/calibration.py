"""Fitting what turns scores into decisions, on simulated calls between speakers not trained on."""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from earmark.arrays import Floats, Ints, Mask
from earmark.audio.track import Track
from earmark.detectors.voiceprints import Vectors, to_rows
from earmark.diarizers.confidence import Odds, turn_measures
from earmark.errors import InputError
from earmark.linking.linkage import merge_tree
from earmark.linking.rules import Rules
from earmark.linking.stopping import Stopping
from earmark.linking.trust import link_with_care
from earmark.numerics.logistic import Logistic, fit_log_odds, fit_logistic
from earmark.options import Linkage
from earmark.pipeline import Pipeline
from earmark.scoring.impurity import impurities, impurity_curve
from earmark.scoring.outcome import Outcome
from earmark.simulation.calls import CallPlan, Excerpt, plan_practice_calls
from earmark.simulation.conversation import Conversation
from earmark.simulation.stock import Speech, by_speaker, total_seconds
from earmark.voice.scorer import CAUTION, RARITY, Calibration, Points, Scorer

UNFITTED = Odds(Logistic({}, 0), Logistic({}, -1), Logistic({"certainty": 1}, 0))
LEAST_CROSS_SESSION_PAIRS = 50
PRIOR = 0.01
RIDGE = 1e-4  # keeps the fit finite where the speakers are told apart perfectly
STIFFNESS = np.array([0.3, 0.3, 1, 10])  # of scale, offset, lift and damping
RARE_SHARES = np.array([0.1, 0.05, 0.02, 0.01])
CAUTIONS: list[float] = [CAUTION / 2**halvings for halvings in range(5)]
CAUTION_TOLERANCE = 0.02
STRETCH_VOICES = 300
BRIEF_SECONDS = 18
THRESHOLD_TOLERANCE = 0.015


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
    fair = calls[:, None] != calls
    # Two calls cut from one session match too well, so they count only if there is nothing better.
    if (fair & same & ~same_session).sum() >= 2 * LEAST_CROSS_SESSION_PAIRS:
        fair &= ~(same & same_session)
    return same, fair


def calibrate_scorer(scorer: Scorer, plans: Sequence[CallPlan], outcomes: Sequence[Outcome]) -> Scorer:
    """Make a scorer give log-likelihood ratios, and set where linking stops."""
    pairs = [(plan, outcome) for plan, outcome in zip(plans, outcomes, strict=True) if len(plan.sides) == 2]
    excerpts, calls = [excerpt for plan, _ in pairs for excerpt in plan.sides], np.arange(len(pairs)).repeat(2)
    places = [outcome.side_of.get(excerpt.speech.speaker) for plan, outcome in pairs for excerpt in plan.sides]
    heard = np.flatnonzero([place is not None for place in places])
    speakers = [excerpts[side].voice for side in heard]
    if not 1 < len(set(speakers)) < len(speakers):
        raise InputError("too few calibration speakers were heard twice: give more speech for each")
    sides = [pairs[side // 2][1].sides[places[side] or 0] for side in heard]
    same, fair = (table[heard] for table in fair_pairs(excerpts, calls))
    points = scorer.points_of(sides)
    raw = points.raw_scores(points).astype(float)
    scorer = replace(scorer, calibration=fit_calibration(raw, points.shortness, same[:, heard], fair[:, heard]))
    points = scorer.points_of(sides)

    vectors = Vectors(to_rows(((n, outcome.analysis, (0, 1)) for n, (_, outcome) in enumerate(pairs)), scorer), scorer)
    voices = np.argsort(points.shortness, kind="stable")[:STRETCH_VOICES]
    scores = np.array([vectors.stretch_scores(points[voice : voice + 1]) for voice in voices])
    cut = [number for number, (_, outcome) in enumerate(pairs) if outcome.analysis.stretches]
    targets, counted = (table[voices].reshape(len(voices), -1, 2)[:, cut] for table in (same, fair))
    tried = np.asarray(counted.all(axis=2))
    (scale,), offset = fit_log_odds(scores[tried][:, None], targets[tried].sum(axis=1) > 0, balanced=True)

    average, single = (fit_threshold(points, calls[heard], speakers, linkage) for linkage in Linkage)
    strangers = np.quantile(points.scores(points)[fair[:, heard] & ~same[:, heard]], 1 - RARE_SHARES)
    rarity = min(float((-np.log(RARE_SHARES) - strangers).mean()), RARITY)
    longer = points.shortness <= np.median(points.shortness)
    caution = _fit_caution(points[longer], calls[heard][longer], np.array(speakers)[longer].tolist(), average, rarity)
    scorer = replace(scorer, threshold=average, single_threshold=single, caution=caution, rarity=rarity)
    return replace(scorer, stretch_scale=max(float(scale), 1e-6), stretch_offset=offset)


def _fit_caution(points: Points, calls: Ints, speakers: Sequence[str], floor: float, rarity: float) -> float:
    """The most that splits few more people than none would. A weak model cannot afford what a strong one can."""
    rules, trusted = Rules.from_calls(calls), np.ones(len(calls), bool)
    split = [
        impurities(speakers, link_with_care(points, rules, trusted, Stopping(floor, c, rarity)).tolist())[1]
        for c in CAUTIONS
    ]
    return next(
        caution for caution, share in zip(CAUTIONS, split, strict=True) if share <= split[-1] + CAUTION_TOLERANCE
    )


def fit_calibration(
    raw: Floats, shortness: Floats, same: Mask, fair: Mask, start: Calibration | None = None, pull: float = 0
) -> Calibration:
    """The least cross-entropy over the fair pairs, at a low prior: it is the rare high scores that decide.

    `pull` draws the result towards `start`, for when the pairs are few.
    """
    pairs = np.triu(fair)
    ends = float(np.median(raw[pairs & ~same])), float(np.median(np.diag(raw)))
    raw, shortness, same = raw[pairs], (shortness[:, None] + shortness)[pairs], same[pairs]
    weights, signs = np.where(same, PRIOR / same.sum(), (1 - PRIOR) / (~same).sum()) / PRIOR, np.where(same, -1, 1)
    guess = np.array(astuple(start)[2:] if start else (8, -3, 0, 0), float)

    def cost(parameters: Floats) -> float:
        odds = Calibration(*ends, *parameters)(raw, shortness) + logit(PRIOR)
        return float(weights @ np.logaddexp(0, signs * odds) + (RIDGE + pull * STIFFNESS) @ (parameters - guess) ** 2)

    best = minimize(cost, guess, bounds=[(0.1, None), (None, None), (0, None), (0, None)])
    return Calibration(*ends, *best.x.tolist())


def fit_threshold(points: Points, calls: Ints, speakers: Sequence[str], linkage: Linkage) -> float:
    """The strictest threshold at which the worse of the two impurities is near its least.

    Cluster impurity counts double: joining strangers does more harm than splitting one person,
    and it grows with the archive.
    """
    tree = merge_tree(points, Rules.from_calls(calls), linkage)
    curve = impurity_curve(tree, [(speaker, leaf) for leaf, speaker in enumerate(speakers)])[1:]
    worse = np.maximum(2 * curve[:, 0], curve[:, 1])
    last_merge = np.flatnonzero(worse <= worse.min() + THRESHOLD_TOLERANCE)[0]
    return float(tree[last_merge : last_merge + 2, 2].clip(points.scores(points).min()).mean())


def rescored(outcome: Outcome, scorer: Scorer) -> dict[str, float]:
    """Its measures, as a judge with `scorer` would take them. The raw score is left out, having no fixed scale."""
    sides = scorer.points_of(outcome.sides)
    measures = outcome.measures | {"score": float(sides.scores(sides)[0, 1]) if len(sides) == 2 else 0.0}
    return {name: value for name, value in measures.items() if name != "plda"}


def fit_odds(outcomes: Sequence[Outcome], scorer: Scorer) -> Odds:
    measured = [outcome for outcome in outcomes if outcome.measures]
    rows = [rescored(outcome, scorer) for outcome in measured]
    one_voice, clean = np.array([[len(o.side_of) == 1, o.confusion.is_clean] for o in measured]).T
    two_voice_rows = [row for row, single in zip(rows, one_voice, strict=True) if not single]
    names = sorted(rows[0])
    turns, right = list[dict[str, float]](), list[bool]()
    for outcome in (outcome for outcome, single in zip(measured, one_voice, strict=True) if not single):
        for side, own in zip(outcome.analysis.sides, outcome.turns_right, strict=True):
            assert side.confidences is not None  # unfitted odds pass the diarizer's certainty through
            turns += turn_measures(side.spans, side.confidences.tolist(), rescored(outcome, scorer))
            right += own
    return Odds(
        fit_logistic(two_voice_rows, clean[~one_voice], names),
        fit_logistic(rows, one_voice, names),
        fit_logistic(turns, np.array(right), sorted(turns[0])),
    )
