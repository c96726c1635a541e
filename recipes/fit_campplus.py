"""Fit src/earmark/data/campplus.npz: CAM++'s WCCN, calibration, thresholds and confidence.

    python recipes/fit_campplus.py TRAINING_SPEECH CALIBRATION_SPEECH NOISE

The arguments are as for train_builtin.py. The network itself is not changed.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from train_builtin import read_speech

from earmark.cli.terminal import progress_bar
from earmark.diarizers.confidence import Judge
from earmark.diarizers.neural import NeuralDiarizer, NeuralSpeechDetector
from earmark.diarizers.segmentation import Segmenter
from earmark.models import download, serialise
from earmark.numerics.plda import ClassStatistics, Projection, fit_wccn
from earmark.parallel import in_batches
from earmark.pipeline import Pipeline
from earmark.progress import counted
from earmark.shipped import CAMPPLUS_CALIBRATION_PATH, NetworkCalibration
from earmark.simulation.corpus import load_corpus
from earmark.simulation.phrases import load_noises
from earmark.simulation.stock import by_speaker, scratch_beside, take_stock
from earmark.training.calibration import UNFITTED, calibrate_scorer, fit_odds, plan_calibration, try_call
from earmark.training.examples import examples_of
from earmark.voice.campplus import CampPlus
from earmark.voice.scorer import Scorer

EXAMPLES = 12
SHRINKAGE = 0.7
CALLS = 200
SEED = 0


def embed_speakers(graph, noises, numbered_speakers):
    network, statistics = CampPlus(graph), []
    for number, sessions in numbered_speakers:
        tracks = examples_of(sessions, 1, EXAMPLES, noises, np.random.default_rng([SEED, number]))
        vectors = np.array([network.voiceprint(track, np.ones(track.frames, bool)) for track in tracks])
        statistics.append(ClassStatistics.from_vectors(vectors, np.zeros(len(vectors), int)))
    return statistics


def try_calls(graph, segmentation, scorer, noises, plans):
    network, segmenter = CampPlus(graph), Segmenter(segmentation)
    judge = Judge(UNFITTED, network, scorer)
    pipeline = Pipeline(NeuralSpeechDetector(segmenter), NeuralDiarizer(segmenter, network), judge, network)
    return [try_call([pipeline], plan, noises)[0] for plan in plans]


def main():
    training, calibration, noise = map(Path, sys.argv[1:])
    noises = load_noises(noise)
    with scratch_beside(CAMPPLUS_CALIBRATION_PATH) as scratch, progress_bar() as progress:
        graph, segmentation = download.campplus_graph(progress), download.fetch(download.SEGMENTATION, progress)
        speakers = list(by_speaker(take_stock(read_speech(training), scratch, None, progress)).values())
        parts = in_batches(partial(embed_speakers, graph, noises), list(enumerate(speakers)), None)
        first, *rest = counted(parts, "Embedding", len(speakers), progress)
        wccn = fit_wccn(sum(rest, first), SHRINKAGE)
        # On unit vectors, PLDA with one spread for every axis is an affine function of the cosine.
        size = len(wccn.mean)
        scorer = Scorer(wccn, Projection(np.zeros(size), np.eye(size)), np.ones(size))

        plans = plan_calibration(take_stock(load_corpus(calibration), scratch, None, progress), CALLS, SEED)
        parts = in_batches(partial(try_calls, graph, segmentation, scorer, noises), plans, None)
        outcomes = list(counted(parts, "Calibrating", len(plans), progress))
    scorer = calibrate_scorer(scorer, plans, outcomes)
    CAMPPLUS_CALIBRATION_PATH.write_bytes(serialise.to_bytes(NetworkCalibration(scorer, fit_odds(outcomes, scorer))))


if __name__ == "__main__":
    main()
