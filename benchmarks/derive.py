"""Harder sets, from one that `earmark simulate` made.

    python benchmarks/derive.py short SET NEW_FOLDER
    python benchmarks/derive.py awkward SET NEW_FOLDER MUSIC

`short` keeps each call's first 40 seconds. `awkward` turns 40 calls, in equal numbers, into one voice, a transfer to
a third person, ringing and hold music from the folder MUSIC, and a recorded greeting before the conversation.
"""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.audio.decode import load_audio
from earmark.audio.encode import MU_LAW, encode
from earmark.core.timeline import SAMPLE_RATE, Turn
from earmark.formats.rttm import load_rttm, to_rttm
from earmark.research.simulation.line import telephone_line
from earmark.research.simulation.segments import faded, load_noises

SHORT_SECONDS = 40
AWKWARD_CALLS = 40


def span(turn):
    return slice(round(turn.start * SAMPLE_RATE), round(turn.end * SAMPLE_RATE))


def short(source):
    for call, turns in load_rttm(source / "reference.rttm").items():
        kept = [replace(turn, end=min(turn.end, SHORT_SECONDS)) for turn in turns if turn.start < SHORT_SECONDS - 0.1]
        yield call, load_audio(source / "calls" / f"{call}.wav")[0, : SHORT_SECONDS * SAMPLE_RATE], kept


def awkward(source, music):
    truth, tunes, rng = load_rttm(source / "reference.rttm"), load_noises(music), np.random.default_rng(0)
    rows = list(csv.DictReader((source / "sides.tsv").open(), delimiter="\t"))
    cast = {
        left["call"]: (left["speaker"], right["speaker"]) for left, right in zip(rows[::2], rows[1::2], strict=True)
    }

    def stranger(calls, known):
        """The name and speech of the most talkative left side that is nobody in `known`."""
        options = {
            call: [t for t in truth[call] if t.speaker == cast[call][0]] for call in calls if cast[call][0] not in known
        }
        call = max(options, key=lambda call: sum(turn.end - turn.start for turn in options[call]))
        channel = load_audio(source / "stereo" / f"{call}.wav")[0]
        return cast[call][0], np.concatenate([channel[span(turn)] for turn in options[call]])

    def inserted(samples, turns, at, sound):
        shift, cut = len(sound) / SAMPLE_RATE, round(at * SAMPLE_RATE)
        moved = [Turn(t.start + shift, t.end + shift, t.speaker) if t.start >= at else t for t in turns]
        return np.concatenate([samples[:cut], sound, samples[cut:]]), moved

    spare = list(cast)[AWKWARD_CALLS:]
    announcer, greeting = stranger(spare, ())
    for number, call in enumerate([call for call in cast if announcer not in cast[call]][:AWKWARD_CALLS]):
        channels, turns = load_audio(source / "stereo" / f"{call}.wav"), truth[call]
        pauses = [turn.start for n, turn in enumerate(turns) if all(early.end < turn.start for early in turns[:n])]
        middle, samples = pauses[len(pauses) // 2], channels.sum(axis=0)
        if number % 4 == 0:
            samples, turns = channels[0], [turn for turn in turns if turn.speaker == cast[call][0]]
        elif number % 4 == 1:
            name, speech = stranger(spare[number % 10 :: 10], (*cast[call], announcer))
            for n, turn in enumerate(turns):
                if turn.speaker == cast[call][1] and turn.start >= middle:
                    length = len(channels[1, span(turn)])
                    channels[1, span(turn)], speech = faded(np.resize(speech, length)), np.roll(speech, -length)
                    turns[n] = replace(turn, speaker=name)
            samples = channels.sum(axis=0)
        elif number % 4 == 2:
            tune = np.resize(np.roll(tunes[number % len(tunes)], rng.integers(1 << 20)), 25 * SAMPLE_RATE)
            time = np.arange(8 * SAMPLE_RATE) / SAMPLE_RATE
            samples, turns = inserted(samples, turns, middle, telephone_line(tune, rng))
            samples, turns = inserted(samples, turns, 0, 0.08 * np.sin(2 * np.pi * 425 * time) * (time % 4 < 1))
        else:
            opening = telephone_line(np.pad(greeting[: 7 * SAMPLE_RATE], SAMPLE_RATE // 2), rng)
            samples, turns = inserted(samples, turns, 0, opening)
            turns = [Turn(0.5, 7.5, announcer), *turns]
        yield call, samples, turns


def main():
    kind, source, folder, *music = sys.argv[1], *map(Path, sys.argv[2:])
    (folder / "calls").mkdir(parents=True)
    with (folder / "reference.rttm").open("w") as reference:
        for call, samples, turns in {"short": short, "awkward": awkward}[kind](source, *music):
            (folder / "calls" / f"{call}.wav").write_bytes(encode(samples[None].clip(-1, 1), MU_LAW))
            reference.write(to_rttm(call, turns))


if __name__ == "__main__":
    main()
