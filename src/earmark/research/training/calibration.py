"""Fitting the score calibration and the confidence model, on simulated calls between speakers not trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.errors import InputError
from earmark.core.options import Linkage
from earmark.core.track import Track
from earmark.detectors.voiceprints import VoiceprintIndex, to_rows
from earmark.diarization.confidence import ConfidenceRegressions, turn_measures
from earmark.diarization.pipeline import Pipeline
from earmark.link.constraints import Constraints
from earmark.link.linkage import merge_tree
from earmark.numerics.logistic import Logistic, fit_log_odds, fit_logistic
from earmark.research.metrics.impurity import impurity_curve
from earmark.research.metrics.outcome import Outcome
from earmark.research.simulation.calls import CallPlan, SessionSegment, plan_training_calls
from earmark.research.simulation.conversation import Conversation
from earmark.research.simulation.decoded import DecodedSession, by_speaker, total_seconds
from earmark.research.training.trials import Trials, fit_calibration
from earmark.voice.scorer import Calibration, ProjectedEmbeddings, Scorer

UNFITTED = ConfidenceRegressions(Logistic({}, 0), Logistic({"certainty": 1}, 0))
FIRST_GUESS = Calibration(scale=9, offset=-3, duration_weight=1)
MIN_CROSS_SESSION_PAIRS = 50
SEGMENT_VOICES = 300
BRIEF_SECONDS = 18
MAX_CONFUSED = 0.2
THRESHOLD_TOLERANCE = 0.015


@dataclass(frozen=True)
class SimulatedPopulation:
    """Simulated calls within one population, as they were analysed, and a scorer that was not fitted on it."""

    plans: Sequence[CallPlan]
    outcomes: Sequence[Outcome]
    scorer: Scorer
    weight: float = 1

    def recalibrated(self, calibration: Calibration) -> SimulatedPopulation:
        return replace(self, scorer=replace(self.scorer, calibration=calibration))


def plan_calibration(decoded: Sequence[DecodedSession], count: int, seed: int) -> list[CallPlan]:
    """`count` calls, and as many brief ones."""
    speech_of_speaker = total_seconds(decoded) / len(by_speaker(decoded))
    typical = float(np.clip(speech_of_speaker / 2, 20, 100))  # short enough for each speaker to call several times
    rng = np.random.default_rng(seed)
    return [plan for seconds in (typical, BRIEF_SECONDS) for plan in plan_training_calls(decoded, count, seconds, rng)]


def try_call(pipelines: Sequence[Pipeline], call: Conversation) -> list[Outcome]:
    """Run each pipeline on a call. All use the first one's speech detector, and only the first embeds segments."""
    track = Track.from_samples(call.summed[0])
    speech = pipelines[0].detector.detect(track)
    ready = [
        replace(pipeline, regressions=UNFITTED, speakers=2, segments_below=0 if n else math.inf)
        for n, pipeline in enumerate(pipelines)
    ]
    return [Outcome.from_analysis(pipeline.analyse_mono(track, speech), call.turns) for pipeline in ready]


def fair_pairs(segments: Sequence[SessionSegment], calls: Ints) -> tuple[Mask, Mask]:
    """For each pair of sides: whether they are one voice, and whether the pair is a fair trial."""
    same, same_session = (
        np.equal.outer(names, names) for names in ([e.voice for e in segments], [e.speech.session for e in segments])
    )
    starts, ends = np.array([(segment.start, segment.end) for segment in segments]).T
    same_words = same & same_session & (starts[:, None] < ends) & (ends[:, None] > starts)
    fair = calls[:, None] != calls
    # Target trials within one session are too easy, above all with the same words. They are used only if others are
    # few.
    for too_easy in (same & same_session, same_words):
        if (fair & same & ~too_easy).sum() >= 2 * MIN_CROSS_SESSION_PAIRS:
            return same, fair & ~too_easy
    return same, fair


def calibrate_scorer(scorer: Scorer, populations: Sequence[SimulatedPopulation]) -> Scorer:
    """Make a scorer give log-likelihood ratios in all these populations."""
    tried = [_PopulationTrials(population) for population in populations]
    calibration = fit_calibration(
        [replace(own.trials.measured(p.scorer), weight=p.weight) for own, p in zip(tried, populations, strict=True)],
        FIRST_GUESS,
    )
    segments, thresholds = [], []
    for own, population in zip(tried, populations, strict=True):
        held_out, trials = population.recalibrated(calibration).scorer, own.trials
        segments.append(own.segment_trials(held_out))
        thresholds.append(fit_threshold(held_out.project_all(trials.sides), trials.calls, trials.speakers))
    scores, targets = map(np.concatenate, zip(*segments, strict=True))
    (scale,), offset = fit_log_odds(scores[:, None], targets, balanced=True)
    return replace(
        scorer,
        calibration=calibration,
        segment_scale=max(float(scale), 1e-6),
        segment_offset=offset,
        single_threshold=float(np.median(thresholds)),
    )


class _PopulationTrials:
    """The trials among the sides of a population's calls."""

    def __init__(self, population: SimulatedPopulation) -> None:
        # Where the split failed, a side's label is wrong, and one person would be tried as two.
        pairs = [
            (plan, outcome)
            for plan, outcome in zip(population.plans, population.outcomes, strict=True)
            if _is_split(outcome)
        ]
        segments, calls = [segment for plan, _ in pairs for segment in plan.sides], np.arange(len(pairs)).repeat(2)
        places = [outcome.side_of.get(segment.speech.speaker) for plan, outcome in pairs for segment in plan.sides]
        heard = np.flatnonzero([place is not None for place in places])
        self._analyses = [outcome.analysis for _, outcome in pairs]
        self._same, self._fair = (table[heard] for table in fair_pairs(segments, calls))
        sides = [pairs[side // 2][1].sides[places[side] or 0] for side in heard]
        speakers = np.unique([segments[side].voice for side in heard], return_inverse=True)[1]
        self.trials = Trials(sides, speakers, calls[heard], self._fair[:, heard])
        if not self.trials.usable:
            raise InputError("too few calibration speakers were heard twice: give more speech for each")

    def segment_trials(self, scorer: Scorer) -> tuple[Floats, Mask]:
        """The longest sides against the calls' segments: the scores, and whether each is a target trial."""
        embeddings = scorer.project_all(self.trials.sides)
        vectors = VoiceprintIndex(
            to_rows(((n, analysis, (0, 1)) for n, analysis in enumerate(self._analyses)), scorer), scorer
        )
        voices = np.argsort(embeddings.inverse_duration, kind="stable")[:SEGMENT_VOICES]
        scores = np.array([vectors.segment_scores(embeddings[voice : voice + 1]) for voice in voices])
        cut = [number for number, analysis in enumerate(self._analyses) if analysis.segments]
        targets, fair = (table[voices].reshape(len(voices), -1, 2)[:, cut] for table in (self._same, self._fair))
        tried = np.asarray(fair.all(axis=2))
        return scores[tried], targets[tried].sum(axis=1) > 0


def _is_split(outcome: Outcome) -> bool:
    return (
        len(outcome.analysis.sides) == len(set(outcome.side_of.values())) == 2
        and outcome.confusion.rate_confused < MAX_CONFUSED
    )


def fit_threshold(embeddings: ProjectedEmbeddings, calls: Ints, speakers: Ints) -> float:
    """For single linkage: the strictest threshold at which the worse of the two impurities is near its least.

    Cluster impurity counts double: joining strangers does more harm than splitting one person,
    and it grows with the archive.
    """
    tree = merge_tree(embeddings, Constraints.from_calls(calls), Linkage.SINGLE)
    curve = impurity_curve(tree, [(str(speaker), leaf) for leaf, speaker in enumerate(speakers)])[1:]
    worse = np.maximum(2 * curve[:, 0], curve[:, 1])
    last_merge = np.flatnonzero(worse <= worse.min() + THRESHOLD_TOLERANCE)[0]
    return float(tree[last_merge : last_merge + 2, 2].clip(embeddings.scores(embeddings).min()).mean())


def rescored(outcome: Outcome, scorer: Scorer) -> dict[str, float]:
    """The call's measures. The papers' diarizers have the score between the sides, which is taken again by `scorer`.

    PLDA's is left out, having no fixed scale.
    """
    measures = {name: value for name, value in outcome.measures.items() if name != "plda"}
    if "score" in measures:
        sides = scorer.project_all(outcome.sides)
        measures["score"] = float(sides.scores(sides)[0, 1]) if len(sides) == 2 else 0.0
    return measures


def fit_confidence(outcomes: Sequence[tuple[Outcome, dict[str, float]]]) -> ConfidenceRegressions:
    """From calls that were analysed with UNFITTED, each with its measures."""
    turns, right = list[dict[str, float]](), list[bool]()
    for outcome, measures in outcomes:
        for side, own in zip(outcome.analysis.sides, outcome.turns_right, strict=True):
            assert side.confidences is not None  # UNFITTED leaves the diarizer's own certainty here
            turns += turn_measures(side.spans, side.confidences.tolist(), measures)
            right += own
    rows, clean = (
        [measures for _, measures in outcomes],
        np.array([outcome.confusion.is_clean for outcome, _ in outcomes]),
    )
    return ConfidenceRegressions(
        fit_logistic(rows, clean, sorted(rows[0])), fit_logistic(turns, np.array(right), sorted(turns[0]))
    )


def measured(populations: Sequence[SimulatedPopulation]) -> list[tuple[Outcome, dict[str, float]]]:
    """What `fit_confidence` takes."""
    return [(call, rescored(call, own.scorer)) for own in populations for call in own.outcomes if call.measures]
