"""Accuracy and speed on a labelled set of calls, through the command line, from start to exit.

    python benchmarks/calls.py SET [--systems campplus builtin ...] [--folds FOLDS] [--keep FOLDER]

SET holds calls/, stereo/ and reference.rttm, as `earmark simulate` writes them. A system whose archive is
already in FOLDER is only scored.

CAM++'s back end, thresholds and confidence were fitted on LibriSpeech's dev speakers. For a set made from those,
give the FOLDS that recipes/fit_campplus.py wrote: each speaker is then scored by a fit that never heard them.
For the built-in model, only the threshold is fitted again, on the set's other speakers.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import earmark
from earmark.archive.database import open_for_reading
from earmark.linking.linkage import link
from earmark.linking.rules import Rules
from earmark.linking.stopping import Stopping
from earmark.linking.trust import link_with_care
from earmark.options import DOUBTFUL_BELOW, Linkage
from earmark.rttm import load_rttm
from earmark.scoring.outcome import Outcome, true_sides
from earmark.scoring.ranking import area_under_curve
from earmark.shipped import load_model
from earmark.training.calibration import fit_threshold, rescored

SYSTEMS = {
    "campplus": ("calls", "campplus"),
    "campplus-stereo": ("stereo", "campplus"),
    "builtin": ("calls", "builtin"),
    "builtin-stereo": ("stereo", "builtin"),
}
REFITS = 4
LONG_SECONDS = 10


class LinkedSides:
    """The sides that take part in the linking."""

    def __init__(self, calls, scorer):
        chosen = [(row, n) for row, call in enumerate(calls) for n in range(len(call.ids)) if call.is_linked(n)]
        self.points = scorer.points_of([calls[row].analysis.sides[n] for row, n in chosen])
        self.calls = np.array([row for row, _ in chosen])
        self.rules = Rules.from_calls(self.calls)
        self.trusted = np.array([call.status == "ok" for call in calls])[self.calls]


def load_folds(folder):
    """Each fit, with the speakers that it never heard."""
    return [
        (load_model(path), set(path.with_suffix(".txt").read_text().split())) for path in sorted(folder.glob("*.npz"))
    ]


def refitted_thresholds(linked, sides, stopping):
    speakers = sorted(dict(sides))
    for fold in range(REFITS):
        unseen = set(speakers[fold::REFITS])
        names, leaves = zip(*((s, leaf) for s, leaf in sides if s not in unseen and leaf is not None), strict=True)
        chosen = np.array(leaves)
        floor = fit_threshold(linked.points[chosen], linked.calls[chosen], names, Linkage.AVERAGE)
        yield linked, replace(stopping, floor=floor), unseen


def score_linking(fits, sides, seconds, method):
    """Link the whole set with each fit, and score the speakers that it never heard."""
    errors, repeats = [], []
    long = Counter(speaker for speaker, leaf in sides if leaf is not None and seconds[leaf] >= LONG_SECONDS)
    for linked, stopping, unseen in fits:
        clusters = method(linked, stopping)
        pairs = [(speaker, -1 - n if leaf is None else clusters[leaf]) for n, (speaker, leaf) in enumerate(sides)]
        counts = Counter(pairs)
        commonest_last = sorted(counts, key=counts.get)
        main_cluster, main_speaker = dict(commonest_last), {label: speaker for speaker, label in commonest_last}
        for (speaker, label), (_, leaf) in zip(pairs, sides, strict=True):
            if unseen is None or speaker in unseen:
                errors.append((main_speaker[label] != speaker, main_cluster[speaker] != label))
                if leaf is not None and seconds[leaf] >= LONG_SECONDS and long[speaker] > 1:
                    repeats.append(counts[speaker, label] > 1)
    return [*np.mean(errors, axis=0), np.mean(repeats or [np.nan])]


def score_confidence(outcomes, folds):
    """With folds, a two-voice call is judged again by the fit that never heard its first speaker."""
    confidence = []
    for outcome in outcomes:
        fit = next((fit for fit, unseen in folds if min(outcome.side_of) in unseen), None)
        if fit and outcome.measures and len(outcome.analysis.sides) == 2:
            measures = rescored(outcome, fit.scorer)
            confidence.append((1 - fit.odds.one_voice.probability(measures)) * fit.odds.clean.probability(measures))
        else:
            confidence.append(outcome.analysis.confidence or 0)
    ok, clean = np.array(confidence) >= DOUBTFUL_BELOW, np.array([outcome.confusion.is_clean for outcome in outcomes])
    turns = [
        (side.confidences, right) for o in outcomes for side, right in zip(o.analysis.sides, o.turns_right, strict=True)
    ]
    return {
        "ok": ok.mean(),
        "ok_and_clean": clean[ok].mean(),
        "call_auc": area_under_curve(np.array(confidence), clean) or np.nan,
        "turn_auc": area_under_curve(*map(np.concatenate, zip(*turns, strict=True))) or np.nan,
    }


def measure(folder, layout, model, archive, folds):
    began, fresh, reference = time.perf_counter(), not archive.exists(), folder / "reference.rttm"
    command = ["run", folder / layout, "-o", archive, "--model", model]
    subprocess.run([sys.executable, "-m", "earmark", *command], check=True, stdout=sys.stderr)
    elapsed = time.perf_counter() - began
    with open_for_reading(archive) as store:
        calls, scorer = store.calls(), store.scorer()
    truth, scores = load_rttm(reference), earmark.evaluate(archive, reference)
    outcomes = [Outcome.from_analysis(call.analysis, truth[call.id]) for call in calls]
    sides, linked = true_sides(outcomes), LinkedSides(calls, scorer)
    if folds is None:
        fits = [(linked, Stopping.of(scorer), None)]
    elif model == "builtin":
        fits = list(refitted_thresholds(linked, sides, Stopping.of(scorer)))
    else:
        fits = [(LinkedSides(calls, fit.scorer), Stopping.of(fit.scorer), unseen) for fit, unseen in folds]
    methods = {
        "linking": lambda own, rule: link_with_care(own.points, own.rules, own.trusted, rule),
        "linking_all_trusted": lambda own, rule: link_with_care(own.points, own.rules, own.trusted | True, rule),
        "linking_no_crowding": lambda own, rule: link_with_care(
            own.points, own.rules, own.trusted, replace(rule, rarity=-99)
        ),
        "linking_one_threshold": lambda own, rule: link(own.points, own.rules, Linkage.AVERAGE, rule.floor),
    }
    rates = {
        "der": scores.der,
        "der_nothing_forgiven": earmark.evaluate(archive, reference, collar=0).der,
        "confusion": scores.confusion,
        "clean_calls": scores.clean_calls,
        "voices_right": np.mean([len(o.analysis.sides) == len(o.side_of) for o in outcomes]),
        # Cluster impurity, speaker impurity, and the share of long repeat sides that were linked.
        **{name: score_linking(fits, sides, 1 / linked.points.shortness, method) for name, method in methods.items()},
        **score_confidence(outcomes, folds if folds and model == "campplus" else []),
    }
    speed = round(sum(call.analysis.seconds for call in calls) / elapsed) if fresh else None
    return {name: np.round(100 * np.array(rate), 2).tolist() for name, rate in rates.items()} | {
        "hours_per_hour": speed
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--folds", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the archives")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.systems:
            archive, folds = (given.keep or Path(scratch)) / name, given.folds and load_folds(given.folds)
            print(name, json.dumps(measure(given.set, *SYSTEMS[name], archive, folds)), flush=True)


if __name__ == "__main__":
    main()
