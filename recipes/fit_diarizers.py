"""Fit src/earmark/data/diarizers.npz: the verifier, and the weights of the `neural` and `builtin` diarizers.

    python recipes/fit_diarizers.py DATA CACHE [--folds FOLDER]

DATA holds speech/, noise/, music/ and sounds/, as docs/model-card.md lists them. CACHE keeps the simulated calls for
another run. FOLDER gets the same fit several times over, each without one population.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from rough_material import POPULATIONS, gather, material, networks
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from earmark.cli.terminal import progress_bar
from earmark.core.parallel import in_parallel, on_one_thread
from earmark.core.progress import counted
from earmark.core.timeline import FRAME_RATE
from earmark.diarization.clustering import eliminate
from earmark.diarization.diarizer import CHANNEL_PRIOR, EMBEDDED_SEGMENTS, ClusteringDiarizer, DiarizerWeights
from earmark.diarization.graph import one_hot
from earmark.diarization.observations import observe
from earmark.diarization.pipeline import Pipeline
from earmark.diarization.resegmentation import HmmWeights, Resegmenter
from earmark.diarization.segments import cut_segments
from earmark.diarization.verdict import SideComparer, verdict_measures
from earmark.formats import model_file
from earmark.numerics.logistic import Logistic, fit_log_odds, fit_logistic
from earmark.numerics.perceptron import Perceptron, fit_perceptron
from earmark.numerics.plda import ClassStatistics, Projection, shrunk, whitener
from earmark.research.metrics.outcome import Outcome
from earmark.research.training.calibration import UNFITTED, fit_confidence
from earmark.speech.neural import NeuralSpeechDetector
from earmark.speech.verifier import VoiceVerifier
from earmark.systems.models import (
    DIARIZERS_PATH,
    DiarizerModels,
    load_builtin,
    load_builtin_factors,
    load_campplus_calibration,
)

TESTED = ("english", "accented", "amharic")  # the benchmarks are made from these
TRAINING = tuple(name for name in POPULATIONS if name not in TESTED)
# Each population's confidence is learnt from a fit that lacks it, as a user's will be.
FOLDS = {name: (name,) for name in TESTED} | {"training": TRAINING}
KINDS = ("campplus", "builtin")
FIRST_HMM = HmmWeights(0.15, 0.3, 0.3, 2e-4, 0.25, 0.15, 0.03)
FIRST_VERDICT = Logistic({"redundancy": 1}, 0)
UNSURE_ODDS = (-6, 3)  # the verdict is fitted only where the counter leaves it something to decide
HMM_CALLS = 240
SHARED_CHANNELS = 16  # one call of several voices in this many stands for a channel


def fit_verifier(folders):
    """It learns from none of the TESTED populations."""
    (segmenter, network), rng, embeddings, is_voice = networks(), np.random.default_rng(0), [], []
    for name in (*TRAINING, "sounds"):
        for call in material(folders)[name]:
            segmentation = segmenter.segment(call.track)
            if call.turns:
                segments = cut_segments(segmentation, NeuralSpeechDetector(segmenter).detect(call.track)).frames[:8]
            else:  # the segmenter is fooled too seldom, so the spans that come nearest to fooling it are taken
                odds = uniform_filter1d(segmentation.speech, FRAME_RATE)[FRAME_RATE:-FRAME_RATE]
                middles = FRAME_RATE + rng.choice(len(odds), 4, p=softmax(odds.astype(float) / 2))
                segments = [
                    middle + np.arange(-reach, reach)
                    for middle, reach in zip(middles, rng.integers(20, FRAME_RATE, 4), strict=True)
                ]
            embeddings += list(network.embed(call.track, segments)) if segments else []
            is_voice += [bool(call.turns)] * len(segments)
    direction, bias = fit_log_odds(np.array(embeddings), np.array(is_voice), balanced=True, penalty=300)
    return Perceptron((direction[:, None],), (np.array([bias]),))


class Example:
    """A call as one kind of diarizer observes it, with the truth of each segment."""

    def __init__(self, call, detector):
        self.call, self.track, self.truth = call, call.track, call.truth
        self.speech, segmentation = detector.detect(self.track), detector.segmenter.segment(self.track)
        self.seen = observe(self.track, self.speech, segmentation) if self.speech.sum() >= FRAME_RATE else None
        if self.seen and len(self.seen.segments) > 1:
            self.shares = self.seen.segments.means(self.truth.T)  # (segment, true voice)
            self.voices = self.shares.argmax(axis=1)
            self.pure = (self.shares.max(axis=1) > 0.5) & (self.shares.sum(axis=1) - self.shares.max(axis=1) < 0.15)
        else:
            self.seen = None

    def redundant(self, labels):
        """For each cluster but the largest: whether it is mostly no speech, or mostly a larger cluster's person."""
        heard = np.column_stack([self.shares, (1 - self.shares.sum(axis=1)).clip(0) / 2])
        owners = ((one_hot(labels).T * self.seen.segments.lengths) @ heard).argmax(axis=1).tolist()
        return np.array([owners[n] in (*owners[:n], len(self.truth)) for n in range(1, len(owners))])


def fit_projection(examples, vectors, shrinkage, power):
    """LDA within calls, where the line tells voices apart too. Each axis is weighted by its share of voice."""
    parts, between = [], []
    for example, own in zip(examples, vectors, strict=True):
        if (chosen := example.pure & (example.seen.segments.lengths > 60)).any():
            parts.append(voices := ClassStatistics.from_vectors(own[chosen], example.voices[chosen]))
            between += [np.cov(voices.means[voices.counts > 2].T)] if (voices.counts > 2).sum() > 1 else []
    wccn = whitener(shrunk(sum(parts[1:], parts[0]).within_covariance, shrinkage))
    spreads, axes = np.linalg.eigh(wccn.T @ np.mean(between, axis=0) @ wccn)
    matrix = wccn @ axes * (spreads.clip(0) / (1 + spreads)) ** power
    return Projection(np.concatenate(vectors).mean(axis=0).astype(np.float32), matrix.astype(np.float32))


def fit_assignment(diarizer, examples):
    """A conditional logit: each segment should pick its own voice, given the true voices of the others."""
    terms, picked, lengths = [], [], []
    for example in (own for own in examples if len(own.truth) > 1):
        graph, spoken = (
            diarizer.graph(example.track, example.seen, EMBEDDED_SEGMENTS[-1]),
            example.shares.max(axis=1) > 0.5,
        )
        own = graph.assignment_terms((example.shares > 0.5).astype(np.float32) * example.pure[:, None])[spoken]
        terms.append(np.pad(own, ((0, 0), (0, 6 - own.shape[1]), (0, 0)), constant_values=np.nan))
        picked.append(example.voices[spoken])
        lengths.append(example.seen.segments.lengths[spoken])
    terms, picked, lengths = map(np.concatenate, (terms, picked, lengths))

    def loss(weights):
        chances = np.exp(log_softmax(np.nan_to_num(terms @ weights, nan=-1e9), axis=1))
        # The floor keeps the few segments that are wrongly labelled from ruling the fit.
        return (
            -np.average(np.log(chances[np.arange(len(picked)), picked] + 1e-3), weights=lengths)
            + 1e-5 * weights @ weights
        )

    return minimize(loss, np.ones(terms.shape[2])).x.astype(np.float32)


def fit_counter(diarizer, examples, guide):
    """By imitation. In every other call it learns from the partitions that `guide`, an earlier counter, leads to.

    In the rest, it follows the truth.
    """
    features, redundant = [], []
    for number, example in enumerate(examples):
        graph = diarizer.graph(example.track, example.seen, EMBEDDED_SEGMENTS[number % len(EMBEDDED_SEGMENTS)])

        def judge(labels, example=example, graph=graph, guide=guide if number % 2 else None):
            rows, truth = graph.redundancy_features(labels), example.redundant(labels)
            if 0 <= labels.max() + 1 - len(example.truth) < 3 or labels.max() % 4 == 3:  # the rest teach little
                features.append(rows)
                redundant.append(truth)
            return guide.log_odds(rows)[:, 0] if guide else 10 * truth + rows[:, 0]

        list(eliminate(graph, judge))
    return fit_perceptron(np.concatenate(features), np.concatenate(redundant), (64,), 40, 0, 0.3)


def verdict_trials(diarizer, example):
    """The partitions with the right count and with one more: the measures of each, and whether it has too many."""
    track, seen, voices = example.track, example.seen, len(example.truth)
    clustering, resegmenter = (
        diarizer.cluster(track, seen),
        Resegmenter(track, np.flatnonzero(example.speech), seen.segmentation),
    )
    for own in clustering.partitions:
        if 0 <= own.voices - voices < 2 and UNSURE_ODDS[0] < own.redundancy < UNSURE_ODDS[1]:
            activity = diarizer.resegment(resegmenter, seen, clustering.graph, own).activity
            likeness = diarizer.comparer.likeness(track, activity, own.weakest) if diarizer.comparer else 0
            yield verdict_measures(own, seen.overlap, likeness), own.voices > voices


def fit_verdict(trials):
    rows, redundant = zip(*trials, strict=True)
    return fit_logistic(rows, np.array(redundant), sorted(rows[0]))


def confidence_trials(diarizer, example):
    pipeline = Pipeline(None, diarizer, UNFITTED, None, None, voiceprints=False)
    outcome = Outcome.from_analysis(pipeline.analyse_mono(example.track, example.speech), example.call.turns)
    yield outcome, outcome.measures


def channel_trials(diarizer, example):
    if len(example.truth) == 1 or example.track.frames % SHARED_CHANNELS == 0:
        yield from confidence_trials(replace(diarizer, prior=CHANNEL_PRIOR), example)


def fit_hmm(diarizer, examples):
    """The weights that give the least log loss on the frames in which one person speaks."""
    trials = []
    for example in [own for own in examples if len(own.truth) > 1][:: max(len(examples) // HMM_CALLS * 3 // 4, 1)]:
        clustering, frames = diarizer.cluster(example.track, example.seen), np.flatnonzero(example.speech)
        labels = clustering.partitions[clustering.choose(len(example.truth))].labels
        if labels.any() and not example.redundant(labels).any():
            evidence = Resegmenter(example.track, frames, example.seen.segmentation).evidence(
                clustering.graph, labels, FIRST_HMM
            )
            truth = example.truth[((one_hot(labels).T * example.seen.segments.lengths) @ example.shares).argmax(axis=1)]
            trials.append((evidence, (truth & (example.truth.sum(axis=0) == 1))[:, frames].T))

    def loss(logs):
        weights = HmmWeights(*np.exp(logs).tolist())
        chances = np.concatenate([evidence.posteriors(weights)[right] for evidence, right in trials])
        return -np.log(chances + 0.02).mean() + 1e-4 * ((logs - start) ** 2).sum()

    start = np.log(list(vars(FIRST_HMM).values()))
    return HmmWeights(*np.exp(minimize(loss, start, method="L-BFGS-B", options={"maxiter": 8, "eps": 1e-2}).x).tolist())


def fit_kind(folders, verifier, kind):
    """The weights of one kind of diarizer for each fold, and for all the populations under None."""
    segmenter, network = networks()
    detector = NeuralSpeechDetector(segmenter, VoiceVerifier(network.embed, verifier) if kind == "campplus" else None)
    examples = {name: [Example(call, detector) for call in material(folders)[name]] for name in POPULATIONS}
    examples = {name: [own for own in every if own.seen] for name, every in examples.items()}
    comparers = {
        "campplus": SideComparer(network, load_campplus_calibration().scorer),
        "builtin": SideComparer(load_builtin().voice, load_builtin().scorer),
    }
    blank = ClusteringDiarizer(
        None, load_builtin_factors(), segmenter, None if kind == "builtin" else network, comparers.get(kind)
    )

    def fit(without, first, projected=kind == "campplus"):
        own = [example for name, every in examples.items() if name not in without for example in every]
        factors = fit_projection(own, [blank.segment_factors(e.track, e.seen.segments) for e in own], 0.3, 1)
        voices, embeddings = fit_projection(own, [e.seen.voices for e in own], 0.4, 0.5), None
        if projected:
            embeddings = fit_projection(own, [network.embed(e.track, e.seen.segments.frames) for e in own], 0.4, 0.5)
        weights = replace(first, factors=factors, voices=voices, embeddings=embeddings)
        weights = replace(weights, assignment=fit_assignment(replace(blank, weights=weights), own))
        return replace(weights, counter=fit_counter(replace(blank, weights=weights), own, first.counter))

    def held_out(attempt):
        """By fold: what `attempt` gives for each example, with a diarizer that was fitted without its population."""
        return {
            fold: [
                row
                for name in names
                for own in examples[name]
                for row in attempt(replace(blank, weights=fits[fold]), own)
            ]
            for fold, names in FOLDS.items()
        }

    def others(rows, without):
        return [row for fold in FOLDS if fold != without for row in rows[fold]]

    # The HMM has few weights, so one fit that saw no benchmark serves every fold. So does its counter, as a guide.
    first = fit(TESTED, DiarizerWeights(None, None, None, None, None, FIRST_VERDICT, None, UNFITTED, UNFITTED))
    first = replace(first, hmm=fit_hmm(replace(blank, weights=first), [e for name in TRAINING for e in examples[name]]))
    fits = {fold: fit(without, first) for fold, without in (FOLDS | {None: ()}).items()}
    for name, trial, fitting in (
        ("verdict", verdict_trials, fit_verdict),
        ("regressions", confidence_trials, fit_confidence),
        ("channel_regressions", channel_trials, fit_confidence),
    ):
        trials = held_out(trial)
        fits = {fold: replace(weights, **{name: fitting(others(trials, fold))}) for fold, weights in fits.items()}
    # Another network's embeddings get no projection. CAM++'s, without theirs, stand in for them.
    return fits | ({"other network": fit((), fits[None], projected=False)} if kind == "campplus" else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "cache", "--folds"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    folders = given.data, given.cache
    with progress_bar() as progress, on_one_thread():
        given.cache.mkdir(parents=True, exist_ok=True)
        gather(*folders, progress)
        verifier = fit_verifier(folders)
        fitting = in_parallel(partial(fit_kind, folders, verifier), KINDS, None)
        campplus, builtin = counted(fitting, "Fitting", len(KINDS), progress)
    targets = {None: DIARIZERS_PATH} | {fold: given.folds / f"{fold}.npz" for fold in TESTED if given.folds}
    for fold, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        models = DiarizerModels(verifier, campplus[fold], campplus["other network"], builtin[fold])
        target.write_bytes(model_file.to_bytes(models))


if __name__ == "__main__":
    main()
