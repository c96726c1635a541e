"""Fit src/earmark/data/campplus.npz: CAM++'s back end, calibration, thresholds and confidence.

    python recipes/fit_campplus.py TRAINING_SPEECH CALIBRATION_SPEECH NOISE [FOLDS]

The arguments are as for train_builtin.py. The network itself is not changed. The folder FOLDS
gets the same fit several times over, each without some calibration speakers, for benchmarks/calls.py.
"""

import sys
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path

import numpy as np

from earmark.cli.terminal import progress_bar
from earmark.diarizers.confidence import Judge
from earmark.diarizers.neural import NeuralDiarizer
from earmark.diarizers.neural_speech import NeuralSpeechDetector
from earmark.diarizers.segmentation import Segmenter
from earmark.files import scratch_beside
from earmark.models import download, serialise
from earmark.numerics.plda import ClassStatistics, Projection, shrunk, whitener
from earmark.parallel import in_batches
from earmark.pipeline import Pipeline
from earmark.progress import counted
from earmark.shipped import CAMPPLUS_CALIBRATION_PATH, NetworkCalibration
from earmark.simulation.corpus import load_corpus
from earmark.simulation.phrases import load_noises
from earmark.simulation.stock import by_speaker, take_stock
from earmark.training.calibration import UNFITTED, calibrate_scorer, fit_odds, plan_calibration, try_call
from earmark.training.examples import examples_of
from earmark.voice.network import SpeakerNetwork
from earmark.voice.scorer import Scorer

EXAMPLES = 12
SHRINKAGE = 0.6
BETWEEN_SHARE = 0.1  # the directions in which voices differ most, such as gender, count a little less
FOLDS = 4
CALLS = 200
SEED = 0


def is_fitted_on(speaker):
    """LibriSpeech's readers, but for a third, who are kept for benchmarks/crowd.py."""
    return speaker.startswith("libri") and int(speaker.removeprefix("libri")) % 3 > 0


def embed_speakers(graph, noises, numbered_speakers):
    network, statistics = SpeakerNetwork(graph), []
    for number, sessions in numbered_speakers:
        tracks = examples_of(sessions, 1, EXAMPLES, noises, np.random.default_rng([SEED, number]))
        vectors = np.array([network.voiceprint(track, np.ones(track.frames, bool)) for track in tracks])
        statistics.append(ClassStatistics.from_vectors(vectors, np.zeros(len(vectors), int)))
    return statistics


def try_calls(graph, segmentation, scorer, noises, plans):
    network, segmenter = SpeakerNetwork(graph), Segmenter(segmentation)
    judge = Judge(UNFITTED, network, scorer)
    pipeline = Pipeline(NeuralSpeechDetector(segmenter), NeuralDiarizer(segmenter, network), judge, network)
    return [try_call([pipeline], plan.perform(noises))[0] for plan in plans]


def back_end(*groups):
    """WCCN, with each group of speakers counting the same."""
    within, between = (
        np.mean([matrix / np.trace(matrix) for matrix in matrices], axis=0)
        for matrices in zip(*((group.within_covariance, group.between_covariance) for group in groups), strict=True)
    )
    matrix = whitener(shrunk(within, SHRINKAGE) + BETWEEN_SHARE * between)
    return Scorer.from_whitening(Projection(np.mean([group.mean for group in groups], axis=0), matrix))


def fit(trained, plans, outcomes):
    """The calibration speakers have several sessions each, which the back end learns much from.

    So that they do not flatter it, everything else is fitted before they are added.
    """
    scorer = calibrate_scorer(back_end(trained), plans, outcomes)
    sides = [
        (excerpt.voice, outcome.sides[side])
        for plan, outcome in zip(plans, outcomes, strict=True)
        for excerpt in plan.sides
        if outcome.confusion.is_clean and (side := outcome.side_of.get(excerpt.speech.speaker)) is not None
    ]
    voices, vectors = zip(*((voice, side.voiceprint) for voice, side in sides if side.seconds > 4), strict=True)
    whitening = back_end(trained, ClassStatistics.from_vectors(np.array(vectors), np.array(voices))).whitening
    return NetworkCalibration(replace(scorer, whitening=whitening), fit_odds(outcomes, scorer))


def write_folds(trained, plans, outcomes, folder):
    speakers = sorted({side.speech.speaker for plan in plans for side in plan.sides})
    folder.mkdir(exist_ok=True)
    for fold in range(FOLDS):
        unseen = speakers[fold::FOLDS]
        kept = [n for n, plan in enumerate(plans) if not any(side.speech.speaker in unseen for side in plan.sides)]
        fitted = fit(trained, [plans[n] for n in kept], [outcomes[n] for n in kept])
        (folder / f"{fold}.npz").write_bytes(serialise.to_bytes(fitted))
        (folder / f"{fold}.txt").write_text("\n".join(unseen))


def main():
    training, calibration, noise, *folds = map(Path, sys.argv[1:])
    noises = load_noises(noise)
    sessions = [session for session in load_corpus(training) if is_fitted_on(session.speaker)]
    with scratch_beside(CAMPPLUS_CALIBRATION_PATH) as scratch, progress_bar() as progress:
        graph, segmentation = download.campplus_graph(progress), download.segmentation_graph(progress)
        speakers = list(by_speaker(take_stock(sessions, scratch, None, progress)).values())
        parts = in_batches(partial(embed_speakers, graph, noises), list(enumerate(speakers)), None)
        trained = reduce(add, counted(parts, "Embedding", len(speakers), progress))
        plans = plan_calibration(take_stock(load_corpus(calibration), scratch, None, progress), CALLS, SEED)
        parts = in_batches(partial(try_calls, graph, segmentation, back_end(trained), noises), plans, None)
        outcomes = list(counted(parts, "Calibrating", len(plans), progress))
    CAMPPLUS_CALIBRATION_PATH.write_bytes(serialise.to_bytes(fit(trained, plans, outcomes)))
    for folder in folds:
        write_folds(trained, plans, outcomes, folder)


if __name__ == "__main__":
    main()
