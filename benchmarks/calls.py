"""Accuracy and speed on a labelled set of calls, through the command line, from start to exit.

    python benchmarks/calls.py SET [--systems campplus builtin ...] [--fits FITS --without NAME] [--keep FOLDER]

SET holds calls/, stereo/ and reference.rttm, as `earmark simulate` writes them. A system whose archive is
already in FOLDER is only scored.

The shipped scores and diarizers were fitted on several populations. For a set made from one of those, give the FITS
that the recipes wrote, as FITS/campplus, FITS/builtin and FITS/diarizers, and name the fits that never saw it. With
`--without english`, the set is also linked by each of four fits, which is scored on the readers that it never heard.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np

import earmark
from earmark.archive.database import open_for_reading
from earmark.core.options import DOUBTFUL_BELOW, Linkage
from earmark.core.timeline import mask_from_runs, to_frames
from earmark.formats.rttm import load_rttm
from earmark.link import clustering
from earmark.link.constraints import Constraints
from earmark.link.linkage import link
from earmark.link.probability import link_probabilities
from earmark.research.metrics.der import Comparison
from earmark.research.metrics.outcome import Outcome, true_sides
from earmark.research.metrics.ranking import area_under_curve
from earmark.systems.models import DIARIZERS_PATH, load_model
from earmark.voice import normalisation
from earmark.voice.scorer import MIN_MATCH

SYSTEMS = {
    "campplus": ("calls", "campplus"),
    "campplus-stereo": ("stereo", "campplus"),
    "builtin": ("calls", "builtin"),
    "builtin-stereo": ("stereo", "builtin"),
}
LONG_SECONDS = 10
SURE = 0.9
WITHOUT = {
    "": [],
    "_without_partners": [(normalisation, "MAX_PARTNERS", 0)],
    "_without_the_archive": [(normalisation, "WEIGHT", 0)],
}


class LinkedSides:
    """The sides that take part in the linking."""

    def __init__(self, calls, scorer):
        chosen = [(row, n) for row, call in enumerate(calls) for n in range(len(call.ids)) if call.is_linked(n)]
        self.embeddings = scorer.project_all([calls[row].analysis.sides[n] for row, n in chosen])
        self.constraints = Constraints.from_calls(np.array([row for row, _ in chosen]))

    def link(self, patches):
        with ExitStack() as stack:
            for target in patches:
                stack.enter_context(patch.object(*target))
            return clustering.link_speakers(self.embeddings, self.constraints)


def load_folds(folder):
    """Each fit, with the speakers that it never heard."""
    return [
        (load_model(path), set(path.with_suffix(".txt").read_text().split())) for path in sorted(folder.glob("*.npz"))
    ]


def score_linking(fits, sides, seconds, method):
    """Link the whole set with each fit, and score the speakers that it never heard."""
    errors, repeats = [], []
    long = Counter(speaker for speaker, leaf in sides if leaf is not None and seconds[leaf] >= LONG_SECONDS)
    for linked, unseen in fits:
        clusters = method(linked)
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


def check_links(clusters, sides, unseen):
    """The linked sides that count, and for each whether its person has half of the rest of its speaker."""
    people = [set() for _ in clusters]
    for speaker, leaf in sides:
        if leaf is not None:
            people[leaf].add(speaker)
    for leaf, own in enumerate(people):
        rest = [other for other in np.flatnonzero(clusters == clusters[leaf]) if other != leaf and people[other]]
        if rest and own and (unseen is None or own & unseen):
            yield leaf, np.mean([bool(own & people[other]) for other in rest]) >= 0.5


def score_probabilities(fits, sides):
    judged = []
    for linked, unseen in fits:
        links = linked.link([])
        chances = link_probabilities(linked.embeddings.shifted(links.terms), links.clusters)
        judged += [(chances[leaf], right) for leaf, right in check_links(links.clusters, sides, unseen)]
    sure = [right for chance, right in judged if chance >= SURE]
    return {"sure_links": len(sure) / max(len(judged), 1), "right_among_sure": np.mean(sure or [np.nan])}


def score_confidence(outcomes):
    confidence = np.array([outcome.analysis.confidence or 0 for outcome in outcomes])
    ok, clean = confidence >= DOUBTFUL_BELOW, np.array([outcome.confusion.is_clean for outcome in outcomes])
    turns = [
        (side.confidences, right) for o in outcomes for side, right in zip(o.analysis.sides, o.turns_right, strict=True)
    ]
    return {
        "ok": ok.mean(),
        "ok_and_clean": clean[ok].mean(),
        "call_auc": area_under_curve(confidence, clean) or np.nan,
        "turn_auc": area_under_curve(*map(np.concatenate, zip(*turns, strict=True))) or np.nan,
    }


def short_turns_found(analysis, reference):
    """For each true turn under a second: whether at least half of it has the right speaker."""
    labels, sides = Comparison(reference, analysis.turns()).label_of_speaker(), analysis.sides_by_label()
    for turn in (own for own in reference if own.end - own.start < 1):
        start, end, side = to_frames(turn.start), to_frames(turn.end), sides.get(labels[turn.speaker])
        yield bool(side) and mask_from_runs(side.spans, end)[start:].mean() >= 0.5


def with_diarizers(path, scratch):
    """The environment in which a command runs a copy of the package, with these diarizers for the shipped ones."""
    package = shutil.copytree(DIARIZERS_PATH.parents[1], scratch / "earmark")
    shutil.copy(path, package / "data" / DIARIZERS_PATH.name)
    return os.environ | {"PYTHONPATH": str(scratch)}


def measure(folder, layout, model, archive, folds, environment):
    began, fresh, reference = time.perf_counter(), not archive.exists(), folder / "reference.rttm"
    command = ["run", folder / layout, "-o", archive, "--model", model]
    subprocess.run([sys.executable, "-m", "earmark", *command], check=True, stdout=sys.stderr, env=environment)
    elapsed = time.perf_counter() - began
    with open_for_reading(archive) as store:
        calls, scorer = store.calls(), store.scorer()
    truth, scores = load_rttm(reference), earmark.evaluate(archive, reference)
    outcomes = [Outcome.from_analysis(call.analysis, truth[call.id]) for call in calls]
    sides, linked = true_sides(outcomes), LinkedSides(calls, scorer)
    fits = [(LinkedSides(calls, fit.scorer), unseen) for fit, unseen in folds] or [(linked, None)]
    methods = {f"linking{name}": lambda own, out=out: own.link(out).clusters for name, out in WITHOUT.items()}
    methods["linking_at_one_threshold"] = lambda own: link(own.embeddings, own.constraints, Linkage.AVERAGE, MIN_MATCH)
    rates = {
        "der": scores.der,
        "der_nothing_forgiven": earmark.evaluate(archive, reference, collar=0).der,
        "confusion": scores.confusion,
        "clean_calls": scores.clean_calls,
        "short_turns": np.mean([hit for call in calls for hit in short_turns_found(call.analysis, truth[call.id])]),
        "voices_right": np.mean([len(o.analysis.sides) == len(o.side_of) for o in outcomes]),
        # Cluster impurity, speaker impurity, and the share of long repeat sides that were linked.
        **{
            name: score_linking(fits, sides, 1 / linked.embeddings.inverse_duration, method)
            for name, method in methods.items()
        },
        **score_probabilities(fits, sides),
        **score_confidence(outcomes),
    }
    speed = round(sum(call.analysis.seconds for call in calls) / elapsed) if fresh else None
    return {name: np.round(100 * np.array(rate), 2).tolist() for name, rate in rates.items()} | {
        "hours_per_hour": speed
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--fits", type=Path)
    parser.add_argument("--without", choices=["accented", "amharic", "english"])
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the archives")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        environment = given.fits and with_diarizers(given.fits / "diarizers" / f"{given.without}.npz", Path(scratch))
        for name in given.systems:
            (layout, model), archive = SYSTEMS[name], (given.keep or Path(scratch)) / name
            folds = load_folds(given.fits / model / "readers") if given.without == "english" else []
            model = given.fits / model / f"{given.without}.npz" if given.fits else model
            print(name, json.dumps(measure(given.set, layout, model, archive, folds, environment)), flush=True)


if __name__ == "__main__":
    main()
