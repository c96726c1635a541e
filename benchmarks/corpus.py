"""What an export can be trusted for, by the true speakers, and how fast it is.

    python benchmarks/corpus.py splits|filter|redaction|speed SET ARCHIVE

ARCHIVE is a run on SET/calls. A person is in train if they are the main speaker of any one utterance there.
"""

import csv
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import earmark
from earmark.audio.decode import load_mono
from earmark.core.timeline import SAMPLE_RATE
from earmark.formats.rttm import load_rttm

SEEDS, PEOPLE = 10, 5


def spoken(turns, start, end):
    """Each true speaker's seconds in that span."""
    seconds = Counter()
    for turn in turns:
        seconds[turn.speaker] += max(0, min(end, turn.end) - max(start, turn.start))
    return +seconds


def utterances(corpus, part, truth):
    """Each one's label, and its true speakers' seconds."""
    with (corpus / "calls.csv").open(encoding="utf-8") as file:
        calls = {row["id"]: row["call"] for row in csv.DictReader(file)}
    with gzip.open(corpus / "lhotse" / part / "supervisions.jsonl.gz") as file:
        for own in map(json.loads, file):
            turns = truth[calls[own["recording_id"]]]
            yield own["speaker"], spoken(turns, own["start"], own["start"] + own["duration"])


def splits(folder, archive, truth, scratch):
    leaks, shares, kept, whole = [], [], [], earmark.export(archive, scratch / "all", formats="lhotse").seconds
    for seed in range(SEEDS):
        done = earmark.export(archive, corpus := scratch / str(seed), formats="lhotse", split="80/10/10", seed=seed)
        trained = {max(own, key=own.get) for _, own in utterances(corpus, "train", truth) if own}
        tested = sum((own for _, own in utterances(corpus, "test", truth)), Counter())
        leaks.append(sum(tested[person] for person in trained) / tested.total())
        kept.append(done.seconds / whole)
        shares.append([seconds / done.seconds for _, seconds in done.parts.values()])
    print("leak by seed", np.round(100 * np.array(leaks), 1), f"mean {np.mean(leaks):.2%}, kept {np.mean(kept):.0%}")
    print("shares from", np.min(shares, axis=0).round(3), "to", np.max(shares, axis=0).round(3))


def filtered(folder, archive, truth, scratch):
    """A speaker's true person is the one with most of their speech."""
    totals = []
    for least in (0, 0.9):
        earmark.export(archive, corpus := scratch / str(least), formats="lhotse", min_confidence=least)
        people = defaultdict(Counter)
        for label, seconds in utterances(corpus, "", truth):
            people[label] += seconds
        totals.append(sum(own.total() for own in people.values()))
        right = sum(max(own.values(), default=0) for own in people.values())
        print(f"from {least}: right {right / totals[-1]:.2%}, kept {totals[-1] / totals[0]:.1%}")


def redaction(folder, archive, truth, scratch):
    """Some people who call more than once, each named by the speaker that has most of their speech."""
    labels = defaultdict(Counter)
    for turn in earmark.open(archive).turns():
        for person, seconds in spoken(truth[turn["call"]], turn["start"], turn["end"]).items():
            labels[person][turn["speaker"]] += seconds
    calls = {person: [call for call in truth if spoken(truth[call], 0, np.inf)[person]] for person in sorted(labels)}
    for person in np.random.default_rng(0).permutation([own for own in calls if len(calls[own]) > 1])[:PEOPLE]:
        label, heard = labels[person].most_common(1)[0][0], {True: [], False: []}
        done = earmark.export(archive, corpus := scratch / person, redact=label)
        for call in calls[person]:
            audio = load_mono(corpus / "redacted" / f"{call}.wav")
            frames = np.abs(audio[: len(audio) // 80 * 80]).reshape(-1, 80).max(axis=1) > 0
            for turn in truth[call]:
                heard[turn.speaker == person] += list(frames[round(turn.start * 100) : round(turn.end * 100)])
        first = max(calls[person], key=lambda call: spoken(truth[call], 0, np.inf)[person])
        audio = load_mono(folder / "calls" / f"{first}.wav")
        own = [turn for turn in truth[first] if turn.speaker == person]
        sample = np.concatenate([audio[round(t.start * SAMPLE_RATE) : round(t.end * SAMPLE_RATE)] for t in own])
        assert is_found((sample, SAMPLE_RATE), folder / "calls" / f"{first}.wav")
        found = [is_found((sample, SAMPLE_RATE), corpus / "redacted" / f"{call}.wav") for call in calls[person]]
        print(
            f"{person}: silent {1 - np.mean(heard[True]):.2%}, others kept {np.mean(heard[False]):.0%},",
            f"found in {sum(found)} of {len(found)} calls, {len(done.listen)} calls to hear",
        )


def is_found(sample, path):
    try:
        return earmark.verify(sample, path, side="A").match
    except earmark.EarmarkError as error:
        if not str(error).startswith(str(path)):  # only a call with no speech left counts as not found
            raise
        return False


def speed(folder, archive, truth, scratch):
    seconds = sum(call["seconds"] for call in earmark.open(archive).calls())
    for number, options in enumerate([[], ["--format", "kaldi"], ["--original", "--split", "80/10/10"]]):
        began = time.perf_counter()
        command = [sys.executable, "-m", "earmark", "export", archive, "-o", scratch / str(number), *options]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        print(options, f"{seconds / (time.perf_counter() - began):.0f} times real time, {usage.ru_maxrss // 1024} MB")


if __name__ == "__main__":
    measure = {"splits": splits, "filter": filtered, "redaction": redaction, "speed": speed}[sys.argv[1]]
    folder, archive = map(Path, sys.argv[2:])
    with tempfile.TemporaryDirectory() as scratch:
        measure(folder, archive, load_rttm(folder / "reference.rttm"), Path(scratch))
