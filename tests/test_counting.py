"""Calls as they really are: one voice, three, tones, music, greetings and duplicates."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import EXAMPLES, RATE, VOICES, calls_of, copy_calls, der, example, example_channels, rows, write_wav

import earmark
from earmark.audio.decode import load_mono
from earmark.core.errors import InputError
from earmark.core.progress import silent
from earmark.core.timeline import Turn, activity_from_turns
from earmark.core.track import Track
from earmark.research.simulation.line import telephone_line
from earmark.systems.choice import choose_system


def one_after_another(first, second):
    shift = len(first[0].T) / RATE
    later = [Turn(turn.start + shift, turn.end + shift, turn.speaker) for turn in second[1]]
    return np.concatenate([first[0], second[0]], axis=-1), first[1] + later


def voices(result):
    return len({turn.speaker for turn in result.turns})


def tune(seconds):
    """Held chords with a few harmonics."""
    rng, time = np.random.default_rng(0), np.arange(RATE // 2) / RATE
    notes = 262 * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 12], (2 * seconds, 3)) / 12)
    chords = [sum(np.sin(2 * np.pi * n * pitch * time) / n for pitch in own for n in (1, 2, 3)) for own in notes]
    return 0.02 * (np.array(chords) * np.exp(-2 * time)).ravel()


def test_one_voice_is_left_whole_unless_two_are_forced(model):
    assert voices(earmark.diarize(VOICES / "George.opus", model=model)) == 1
    assert voices(earmark.diarize(VOICES / "George.opus", model=model, speakers=2)) == 2
    assert voices(earmark.diarize(EXAMPLES / "call01.opus", model=model, speakers=1)) == 1
    with pytest.raises(InputError, match="1 to 6"):
        earmark.diarize(EXAMPLES / "call01.opus", model=model, speakers=9)


def test_a_transfer_has_three_voices(models, tmp_path):
    samples, turns = one_after_another(example(1), example(4))  # Emma, with Hazel and then with George
    path = write_wav(tmp_path / "transfer.wav", samples)
    counted = earmark.diarize(path)
    assert voices(counted) == 3
    assert der(turns, counted.turns) < 0.06
    assert voices(earmark.diarize(path, speakers=2)) == 2
    assert voices(earmark.diarize(path, speakers=3, model="builtin")) == 3


def test_no_stage_changes_the_arrays_that_it_is_given(model):
    class Frozen:
        """A diarizer whose results cannot be written to."""

        def split(self, track, speech):
            return frozen(pipeline.diarizer.split(track, speech))

        def resplit(self, track, speech, seeds):
            return frozen(pipeline.refiner.resplit(track, speech, seeds))

        def split_off_rare(self, track, speech):
            return frozen(pipeline.refiner.split_off_rare(track, speech))

    def frozen(split):
        split.activity.flags.writeable = split.certainty.flags.writeable = False
        return split

    pipeline = replace(choose_system(model, None, progress=silent, notify=print)[0].pipeline(), speakers=3)
    track = Track.from_samples(one_after_another(example(1), example(4))[0])
    for array in (track.samples, track.mel, track.level):
        array.flags.writeable = False
    speech = pipeline.detector.detect(track)
    speech.flags.writeable = False
    assert len(replace(pipeline, diarizer=Frozen(), refiner=Frozen()).analyse_mono(track, speech).sides) == 3


def test_speech_that_overlaps_is_given_to_both_voices(models):
    channels, truth = example_channels(1)
    channels[1] = np.roll(channels[1], -round(3 * RATE))  # the second voice now starts before the first has ended
    second = max(turn.speaker for turn in truth)
    truth = [Turn(t.start - 3, t.end - 3, second) if t.speaker == second else t for t in truth]
    found = earmark.diarize((channels.sum(axis=0), RATE)).turns
    true_overlap, marked = (activity_from_turns(turns, channels.shape[1] // 80).all(axis=0) for turns in (truth, found))
    assert true_overlap.sum() > 300
    assert marked[true_overlap].mean() > 0.55
    assert true_overlap[marked].mean() > 0.55


def test_two_people_may_take_turns_on_one_channel(models, tmp_path):
    channels, turns = one_after_another(example_channels(1), example_channels(4))
    result = earmark.diarize(write_wav(tmp_path / "stereo.wav", channels))
    assert voices(result) == 3
    assert der(turns, result.turns) < 0.06


def test_ringing_beeps_and_music_get_no_turns(model, tmp_path):
    time = np.arange(9 * RATE) / RATE
    ringing = 0.05 * (np.sin(2 * np.pi * 440 * time) + np.sin(2 * np.pi * 480 * time)) * (time % 3 < 2)
    beeps = 0.1 * np.sin(2 * np.pi * 425 * time[: 4 * RATE]) * (time[: 4 * RATE] % 0.5 < 0.25)
    waiting = np.concatenate([ringing, beeps, tune(10), np.zeros(RATE)])
    waiting += np.random.default_rng(0).normal(0, 3e-4, len(waiting))
    samples, _ = one_after_another((waiting, []), example(2))
    assert min(t.start for t in earmark.diarize(write_wav(tmp_path / "a.wav", samples), model=model).turns) > 23.5
    assert earmark.diarize(write_wav(tmp_path / "b.wav", waiting), model=model).status == "no-speech"


def test_a_greeting_and_a_duplicate_are_marked(models, tmp_path):
    calls, greeting = tmp_path / "calls", load_mono(VOICES / "Emma.opus")[: 8 * RATE]
    for number in (2, 3, 5):
        opening = telephone_line(np.pad(greeting, (number * 999, RATE)), np.random.default_rng(number))
        write_wav(calls / f"call{number}.wav", np.concatenate([opening, example(number)[0]]))
    shutil.copy(calls / "call2.wav", calls / "copy.wav")
    write_wav(calls / "recoded.wav", telephone_line(load_mono(calls / "call3.wav"), np.random.default_rng(0)))
    earmark.run(calls, tmp_path / "out", jobs=1)
    duplicates = {call: row["duplicate_of"] for call, row in calls_of(tmp_path / "out").items()}
    assert duplicates == {"call2": "", "call3": "", "call5": "", "copy": "call2", "recoded": "call3"}
    # Hazel opens two of these calls with the very same words, and is no recording.
    assert all((row["recording"] == "1") == (row["side"] == "1") for row in rows(tmp_path / "out/sides.csv"))
    assert [row["calls"] for row in rows(tmp_path / "out/speakers.csv") if row["recording"] == "1"] == ["5"]


def test_a_forced_count_holds_until_it_is_lifted(tmp_path):
    calls = copy_calls(tmp_path / "calls", 1)
    for speakers, read, found in ((1, 1, "1"), (None, 0, "1"), (0, 1, "2")):
        assert earmark.run(calls, tmp_path / "out", model="builtin", speakers=speakers).read == read
        assert calls_of(tmp_path / "out")["call01"]["speakers"] == found
