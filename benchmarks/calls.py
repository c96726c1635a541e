"""Accuracy and speed on a labelled set of calls, through the command line, from start to exit.

    python benchmarks/calls.py SET [--systems campplus builtin ...] [--keep FOLDER]

SET holds calls/, stereo/ and reference.rttm, as `earmark simulate` writes them.

The shipped thresholds and confidence were fitted on LibriSpeech's dev speakers. So that a set made
from those speakers does not flatter them, the "held_out" figures fit both again, each time without
the speakers being scored.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import earmark
from earmark.archive.speakers import LinkedSides
from earmark.archive.store import open_for_reading
from earmark.linking.linkage import link
from earmark.options import Linkage
from earmark.rttm import load_rttm
from earmark.scoring.outcome import Outcome
from earmark.scoring.ranking import area_under_curve, predict_clean_held_out
from earmark.training.calibration import fit_threshold

SYSTEMS = {
    "campplus": ("calls", "campplus"),
    "campplus-stereo": ("stereo", "campplus"),
    "builtin": ("calls", "builtin"),
    "builtin-stereo": ("stereo", "builtin"),
}
FOLDS = 5


def held_out_impurities(calls, outcomes, scorer):
    """Link the whole set at a threshold fitted without a fifth of the speakers, and score that fifth."""
    linked = LinkedSides.from_calls(calls, scorer)
    firsts = np.cumsum([0, *(len(outcome.voiceprints) for outcome in outcomes)])
    sides = [
        (speaker, None if side is None else first + side)
        for outcome, first in zip(outcomes, firsts, strict=False)
        for speaker, side in outcome.side_of.items()
    ]
    fold_of = {speaker: number % FOLDS for number, speaker in enumerate(sorted(dict(sides)))}
    errors = np.zeros(2)
    for fold in range(FOLDS):
        names, leaves = zip(*((s, leaf) for s, leaf in sides if fold_of[s] != fold and leaf is not None), strict=True)
        chosen = np.array(leaves)
        threshold = fit_threshold(linked.points[chosen], linked.calls[chosen], names, Linkage.AVERAGE)
        clusters = link(linked.points, linked.calls, Linkage.AVERAGE, threshold)
        labels = [-1 - number if leaf is None else clusters[leaf] for number, (_, leaf) in enumerate(sides)]
        # A side is in error if it is not with its cluster's main speaker, or in its speaker's main cluster.
        pairs = [(speaker, label) for (speaker, _), label in zip(sides, labels, strict=True)]
        commonest_first = sorted(pairs, key=pairs.count)
        main_cluster, main_speaker = dict(commonest_first), {label: speaker for speaker, label in commonest_first}
        errors += np.sum([(main_speaker[c] != s, main_cluster[s] != c) for s, c in pairs if fold_of[s] == fold], axis=0)
    return errors / len(sides)


def held_out_auc(outcomes):
    names = next((sorted(outcome.measures) for outcome in outcomes if outcome.measures), None)
    clean = np.array([outcome.confusion.is_clean for outcome in outcomes])
    return names and area_under_curve(predict_clean_held_out(outcomes, names), clean)


def measure(folder, layout, model, archive):
    began = time.perf_counter()
    command = ["run", folder / layout, "-o", archive, "--model", model]
    subprocess.run([sys.executable, "-m", "earmark", *command], check=True, stdout=sys.stderr)
    elapsed, reference = time.perf_counter() - began, folder / "reference.rttm"
    with open_for_reading(archive) as store:
        calls, scorer = store.calls(), store.scorer()
    truth, scores = load_rttm(reference), earmark.evaluate(archive, reference)
    outcomes = [Outcome.from_analysis(call.analysis, truth[call.id]) for call in calls]
    rates = {
        "der": scores.der,
        "der_nothing_forgiven": earmark.evaluate(archive, reference, collar=0).der,
        "confusion": scores.confusion,
        "clean_calls": scores.clean_calls,
        "equal_impurity": scores.equal_impurity,
        "shipped_impurities": [scores.cluster_impurity, scores.speaker_impurity],
        "held_out_impurities": held_out_impurities(calls, outcomes, scorer),
    }
    auc = held_out_auc(outcomes)
    return {name: np.round(100 * np.array(rate), 2).tolist() for name, rate in rates.items()} | {
        "held_out_auc": auc and round(auc, 3),
        "hours_per_hour": round(sum(call.analysis.seconds for call in calls) / elapsed),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the archives")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.systems:
            print(
                name, json.dumps(measure(given.set, *SYSTEMS[name], (given.keep or Path(scratch)) / name)), flush=True
            )


if __name__ == "__main__":
    main()
