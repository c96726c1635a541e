"""How many voices a call has: one, three, six, a greeting, or those of a call that was saved twice."""

import shutil
from dataclasses import replace
from unittest.mock import Mock, patch

import numpy as np
import pytest
from support import (
    EXAMPLES,
    RATE,
    VOICES,
    calls_of,
    copy_calls,
    count_voices,
    der,
    example,
    example_channels,
    one_after_another,
    rows,
    write_wav,
)

import earmark
from earmark.audio.decode import load_mono
from earmark.audio.encode import sample_track, to_pcm
from earmark.core.errors import InputError
from earmark.core.progress import silent
from earmark.core.timeline import Turn, activity_from_turns
from earmark.core.track import Track
from earmark.ingest.samples import embedded
from earmark.numerics.logistic import Logistic
from earmark.research.simulation.line import telephone_line
from earmark.systems.choice import choose_system


def test_one_voice_is_left_whole_unless_two_are_forced(model):
    assert count_voices(earmark.diarize(VOICES / "George.opus", model=model)) == 1
    assert count_voices(earmark.diarize(VOICES / "George.opus", model=model, speakers=2)) == 2
    assert count_voices(earmark.diarize(EXAMPLES / "call01.opus", model=model, speakers=1)) == 1
    with pytest.raises(InputError, match="1 to 10"):
        earmark.diarize(EXAMPLES / "call01.opus", model=model, speakers=11)


def test_a_transfer_has_three_voices(models, tmp_path):
    samples, turns = one_after_another(example(1), example(4))  # Emma, with Hazel and then with George
    path = write_wav(tmp_path / "transfer.wav", samples)
    counted = earmark.diarize(path)
    assert count_voices(counted) == 3
    assert der(turns, counted.turns) < 0.06
    assert count_voices(earmark.diarize(path, speakers=2)) == 2
    assert count_voices(earmark.diarize(path, speakers=3, model="builtin")) == 3


def test_a_conference_has_all_its_six_voices(models):
    first_of_each = {name: number for number in range(12, 0, -1) for name in {t.speaker for t in example(number)[1]}}
    pieces = []
    for name, number in first_of_each.items():
        samples, turns = example(number)
        own = [samples[round(t.start * RATE) : round(t.end * RATE)] for t in turns if t.speaker == name]
        pieces += [(lap, name, np.pad(piece, (0, RATE // 2))) for lap, piece in enumerate(own)]
    call = np.zeros(0), []
    for _, name, piece in sorted(pieces, key=lambda own: own[:2]):
        call = one_after_another(call, (piece, [Turn(0, len(piece) / RATE - 0.5, name)]))
    result = earmark.diarize((call[0], RATE))
    assert count_voices(result) == 6
    assert der(call[1], result.turns) < 0.04


def test_two_clusters_are_one_person_if_their_voiceprints_say_so(models):
    pipeline = choose_system("campplus", None, progress=silent, notify=print)[0].pipeline()
    (samples, truth), diarizer = example(1), pipeline.diarizer
    track = Track.from_samples(samples)
    people = activity_from_turns(truth, track.frames)
    early = people[0].cumsum() < people[0].sum() / 2
    assert diarizer.comparer.likeness(track, people, 1) == 0
    assert diarizer.comparer.likeness(track, np.array([people[0] & early, people[1], people[0] & ~early]), 2) > 4

    # This verdict is just for two voices, unless their voiceprints are alike.
    unsure = replace(diarizer.weights, verdict=Logistic({"pair": -4, "likeness": 1}, 2))
    for likeness, voices in ((0, 2), (5, 1)):
        comparer = Mock(likeness=Mock(return_value=likeness))
        split = replace(diarizer, weights=unsure, comparer=comparer).split(track, people.any(axis=0))
        assert len(split.activity) == voices


def test_no_stage_changes_the_arrays_that_it_is_given(model):
    class Frozen:
        """A diarizer whose results cannot be written to."""

        def split(self, *arguments):
            split = pipeline.diarizer.split(*arguments)
            split.activity.flags.writeable = split.certainty.flags.writeable = False
            return split

    pipeline = replace(choose_system(model, None, progress=silent, notify=print)[0].pipeline(), speakers=3)
    track = Track.from_samples(one_after_another(example(1), example(4))[0])
    for array in (track.samples, track.mel, track.level):
        array.flags.writeable = False
    speech = pipeline.detector.detect(track)
    speech.flags.writeable = False
    assert len(replace(pipeline, diarizer=Frozen()).analyse_mono(track, speech).sides) == 3


TOO_WIDE = pytest.mark.xfail(strict=True, reason="only 54.6% of what is marked in this call is overlap")


@pytest.mark.parametrize("number", [pytest.param(1, marks=TOO_WIDE), 2, 4, 5])
def test_speech_that_overlaps_is_given_to_both_voices(models, number):
    channels, truth = example_channels(number)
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
    assert count_voices(result) == 3
    assert der(turns, result.turns) < 0.06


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


def test_a_sample_embeds_more_of_a_voice_than_a_call_does(models):
    system, _ = choose_system("campplus", None, progress=silent, notify=print)
    audio = np.resize(np.frombuffer(to_pcm(load_mono(VOICES / "Emma.opus")), "<i2"), 70 * RATE)
    voice, track = system.pipeline().voice, sample_track(audio)
    with patch.object(voice, "_run", wraps=voice._run) as run:
        quick = voice.voiceprint(track, np.ones(track.frames, bool))
        assert run.call_count == 5
        thorough = embedded(system, audio).voiceprint
        assert run.call_count == 5 + 8
    assert quick @ thorough > 0.95
