"""Hits and false alerts of a watch list over ten nights, and the time from a call's landing to its alert.

    python benchmarks/alerts.py nights SET ARCHIVE [--lists 10] [--generated 0]
    python benchmarks/alerts.py latency SET LARGE_ARCHIVE

`nights` replays ARCHIVE, a run on SET/calls, into a new archive in ten parts. Each list has ten people, each enrolled
from their side of a call that is then left out. Where SET has several sessions of a person, only the other sessions
count as hits. `--generated` adds that many voices who never call. `latency` changes LARGE_ARCHIVE.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from voices import World

import earmark
from earmark.archive import voices
from earmark.archive.database import open_for_reading, open_for_writing
from earmark.archive.publish import publish
from earmark.archive.records import Repair, Sample
from earmark.audio.decode import load_mono
from earmark.audio.encode import to_pcm, wav_writer
from earmark.core.timeline import SAMPLE_RATE
from earmark.formats.rttm import load_rttm
from earmark.research.metrics.outcome import Outcome

NIGHTS, WATCHED, ENROLLED_SECONDS, GENERATED_SECONDS = 10, 10, 10, 20


def sessions_of(folder):
    """By speaker and call."""
    sessions = defaultdict(dict)
    with (folder / "sides.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            sessions[row["speaker"]][row["call"]] = row["session"]
    return sessions


def enrol(store, name, voiceprint, seconds):
    number = voices.add_name(store, name)
    voices.add_samples(store, number, [Sample(np.zeros(round(seconds * SAMPLE_RATE), np.int16), voiceprint)])
    voices.set_watched(store, number, watched=True)


_world = cache(World)


def one_list(given, calls, sides, sessions, rng):
    by_session = any(len(set(own.values())) > 1 for own in sessions.values())
    usable = [own for own in sides if len(set(sessions[own].values()) if by_session else sessions[own]) > 1]
    enrolled = {
        str(own): sides[own][rng.integers(len(sides[own]))] for own in rng.choice(usable, WATCHED, replace=False)
    }
    left_out = {call for call, _ in enrolled.values()}
    rest = [calls[n] for n in rng.permutation(len(calls)) if calls[n].id not in left_out]
    with tempfile.TemporaryDirectory() as scratch:
        with open_for_writing(archive := Path(scratch)) as store:
            store.configure((world := _world(given.archive)).settings, world.scorer)
            with store.changing():
                for name, (_, side) in enrolled.items():
                    enrol(store, name, side.voiceprint, side.seconds)
                made = world.voiceprints(np.arange(given.generated), rng) if given.generated else [[]]
                for number, voiceprint in enumerate(np.concatenate(list(made))):
                    enrol(store, f"generated {number}", voiceprint, GENERATED_SECONDS)
            for night in np.array_split(np.arange(len(rest)), NIGHTS):
                with store.changing(voices=True):
                    for number in night:
                        store.replace_call(rest[number].recording, rest[number].analysis, Repair.TRIED)
                publish(store)
        alerts = {(alert.voice, alert.call) for alert in earmark.alerts(archive)}
    heard = {(name, call) for name in enrolled for call in sessions[name].keys() - left_out}
    targets = {
        (name, call)
        for name, call in heard
        if not by_session or sessions[name][call] != sessions[name][enrolled[name][0]]
    }
    return Counter(calls=len(rest), targets=len(targets), hits=len(targets & alerts), false=len(alerts - heard))


def nights(given):
    truth, sessions, sides = load_rttm(given.set / "reference.rttm"), sessions_of(given.set), defaultdict(list)
    with open_for_reading(given.archive) as store:
        calls = store.calls()
    for call in calls:
        for speaker, place in Outcome.from_analysis(call.analysis, truth[call.id]).side_of.items():
            if place is not None and call.analysis.sides[place].seconds >= ENROLLED_SECONDS:
                sides[speaker].append((call.id, call.analysis.sides[place]))
    total = sum(
        (one_list(given, calls, sides, sessions, np.random.default_rng(n)) for n in range(given.lists)), Counter()
    )
    rates = {
        "hit_rate": total["hits"] / total["targets"],
        "false_per_thousand_calls": 1000 * total["false"] / total["calls"],
    }
    print(json.dumps(dict(total) | {name: round(rate, 3) for name, rate in rates.items()}))


def latency(given):
    calls = sorted((given.set / "calls").iterdir())[:4]
    with tempfile.TemporaryDirectory() as name:
        (inbox := Path(name) / "inbox").mkdir()
        for number, call in enumerate(calls):
            earmark.enroll(
                given.archive, f"Watched {number}", given.set / "samples" / call.name, alert=True, notify=print
            )
        command = [sys.executable, "-m", "earmark", "run", inbox, "-o", given.archive, "--watch", "--format", "json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
            run.stdout.readline()
            for call in calls:
                with wav_writer(Path(name) / call.name) as writer:
                    writer.writeframes(to_pcm(load_mono(call)[: 60 * SAMPLE_RATE]))
                began = time.perf_counter()
                shutil.copy(Path(name) / call.name, inbox)
                summary = json.loads(run.stdout.readline())
                print(
                    f"{time.perf_counter() - began:.1f} s to {len(summary['alerts'])} alerts, of {summary['statuses']}"
                )
            run.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["nights", "latency"])
    parser.add_argument("set", type=Path)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--lists", type=int, default=10)
    parser.add_argument("--generated", type=int, default=0)
    given = parser.parse_args()
    {"nights": nights, "latency": latency}[given.what](given)


if __name__ == "__main__":
    main()
