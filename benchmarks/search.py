"""The accuracy and speed of searching.

    python benchmarks/search.py accuracy SET ARCHIVE [--folds FOLDS] [--seconds N]
    python benchmarks/search.py pairs SET ARCHIVE [--folds FOLDS]
    python benchmarks/search.py detectors SET ARCHIVE

SET holds stereo/, reference.rttm and sides.tsv, and ARCHIVE was made from its calls, whole or cut short. Samples come
from itertools import compress
from SET/voices if there is one; otherwise each speaker's first long side is taken from stereo/. A call from a sample's
own session is no trial. FOLDS is as for calls.py.

`pairs` gives what `verify` would for every call's first side, alone, against every other call.

`detectors` times a search for one sample with each detector, through the command line, from start to exit.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from calls import load_folds

from earmark.archive.database import open_for_reading
from earmark.archive.records import speaker_number
from earmark.archive.voices import Voice
from earmark.audio.decode import load_audio
from earmark.audio.encode import MU_LAW, encode
from earmark.audio.source import Source
from earmark.core.errors import InputError
from earmark.core.options import DetectorName
from earmark.core.parallel import in_parallel
from earmark.core.progress import silent
from earmark.core.timeline import SAMPLE_RATE
from earmark.detectors.voiceprints import VoiceprintIndex, matches, to_rows
from earmark.formats.rttm import load_rttm
from earmark.ingest.samples import embedded, read_samples
from earmark.research.metrics.detection import measure_detection
from earmark.systems.choice import archive_system
from earmark.voice.scorer import MIN_MATCH

LONG_SECONDS = 30


def choose_samples(folder, scratch):
    """By speaker: the sample's file and session. Then the session of each (speaker, call)."""
    sides = list(csv.DictReader((folder / "sides.tsv").open(), delimiter="\t"))
    sessions, samples = {(side["speaker"], side["call"]): side["session"] for side in sides}, {}
    truth = load_rttm(folder / "reference.rttm")
    for number, side in enumerate(sides):
        speaker, session = side["speaker"], side["session"]
        if (folder / "voices").exists():
            if side["enrolled"] == "1":
                samples[speaker] = folder / "voices" / f"{speaker}.wav", session
            continue
        talk = sum(turn.end - turn.start for turn in truth[side["call"]] if turn.speaker == speaker)
        returns = any(other["speaker"] == speaker and other["session"] != session for other in sides)
        if speaker not in samples and talk >= LONG_SECONDS and returns:
            samples[speaker] = scratch / f"{speaker}.wav", session
            channel = load_audio(folder / "stereo" / f"{side['call']}.wav")[number % 2]
            samples[speaker][0].write_bytes(encode(channel[None], MU_LAW))
    return samples, sessions


def accuracy(given, scratch):
    samples, sessions = choose_samples(given.first, scratch)
    with open_for_reading(given.second) as store:
        calls, scorer, system = store.calls(), store.scorer(), archive_system(store.made_with(), silent)
    read = list(in_parallel(partial(read_sample, system), [path for path, _ in samples.values()], None))
    print(f"{read.count(None)} of {len(read)} samples were refused")
    samples, read = dict(compress(samples.items(), read)), list(filter(None, read))
    if given.seconds:
        read = [embedded(system, sample.audio[: given.seconds * SAMPLE_RATE]) for sample in read]
    fits = (
        [(fit.scorer, unseen) for fit, unseen in load_folds(given.folds)] if given.folds else [(scorer, set(samples))]
    )
    for name, change in {"default": {}, "without_segments": {"segments": ()}}.items():
        numbered = [(n, replace(c.analysis, **change), list(map(speaker_number, c.ids))) for n, c in enumerate(calls)]
        targets, others, found, wrong = [], [], [], []
        for scorer, unseen in fits:
            vectors = VoiceprintIndex(to_rows(numbered, scorer), scorer)
            for (speaker, (_, session)), sample in zip(samples.items(), read, strict=True):
                if speaker in unseen:
                    scored = vectors.score(Voice(speaker, [sample]).embedding(scorer))
                    heard = [sessions.get((speaker, calls[n].id)) for n in vectors.calls]
                    absent, target = np.array([[own is None, own not in (None, session)] for own in heard]).T
                    lowered = scored.scores - scored.penalty
                    targets += list(scored.scores[target])
                    others += list(scored.scores[absent])
                    found += list(matches(lowered)[target])
                    wrong.append(matches(lowered[absent]).any())
        figures = asdict(measure_detection(np.array(targets), np.array(others)))
        figures |= {"targets_matched": np.mean(found), "absent_voices_matched": np.mean(wrong), "voices": len(wrong)}
        print(name, json.dumps({key: round(float(value), 4) for key, value in figures.items()}))


def read_sample(system, path):
    with suppress(InputError):
        return read_samples([Source.of(path)], system, None, 1, silent)[0]


def pairs(given, scratch):
    people = defaultdict(list)
    for side in csv.DictReader((given.first / "sides.tsv").open(), delimiter="\t"):
        people[side["call"]].append(side)
    first = {call: min(sides, key=lambda side: side.get("channel", ""))["speaker"] for call, sides in people.items()}
    folder = given.first / "samples"
    for call in () if folder.exists() else first:
        (scratch / f"{call}.wav").write_bytes(encode(load_audio(given.first / "stereo" / f"{call}.wav")[:1], MU_LAW))
    with open_for_reading(given.second) as store:
        calls, scorer, system = store.calls(), store.scorer(), archive_system(store.made_with(), silent)
    paths = [(folder if folder.exists() else scratch) / f"{call}.wav" for call in first]
    samples, scores = dict(zip(first, in_parallel(partial(read_sample, system), paths, None), strict=True)), ([], [])
    for own, unseen in (
        [(fit.scorer, unseen) for fit, unseen in load_folds(given.folds)] if given.folds else [(scorer, None)]
    ):
        vectors = VoiceprintIndex(
            to_rows([(n, call.analysis, range(len(call.ids))) for n, call in enumerate(calls)], own), own
        )
        for call, sample in samples.items():
            if sample and (unseen is None or first[call] in unseen):
                for n, score in zip(
                    vectors.calls, vectors.score(Voice(call, [sample]).embedding(own)).scores, strict=True
                ):
                    if calls[n].id != call:
                        scores[all(side["speaker"] != first[call] for side in people[calls[n].id])].append(score)
    targets, others = map(np.array, scores)
    figures = asdict(measure_detection(targets, others)) | {"refused": np.mean([not s for s in samples.values()])}
    figures |= {"matches": np.mean(targets >= MIN_MATCH), "false_matches": np.mean(others >= MIN_MATCH)}
    print(json.dumps({key: round(float(value), 4) for key, value in figures.items()}))


def timed(*command):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "earmark", *command], check=True, capture_output=True, text=True)
    return time.perf_counter() - began, done.stdout.partition("\n")[0]


def detectors(given, scratch):
    (sample, _), *_ = choose_samples(given.first, scratch)[0].values()
    with open_for_reading(given.second) as store:
        audio = sum(call.analysis.seconds for call in store.calls())
    for name in DetectorName:
        seconds, _ = timed("search", given.second, sample, "--detector", name)
        print(f"{name:24}{seconds:6.1f} s{audio / seconds:8.0f} hours an hour", flush=True)


def main():
    jobs = {job.__name__: job for job in (accuracy, pairs, detectors)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("first", type=Path)
    parser.add_argument("second", type=Path)
    parser.add_argument("--folds", type=Path)
    parser.add_argument("--seconds", type=int, help="cut each sample to so much speech")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jobs[given.job](given, Path(scratch))


if __name__ == "__main__":
    main()
