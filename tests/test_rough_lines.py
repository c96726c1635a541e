"""Calls on rough lines: quiet sides, sounds, music, echo, and channels that do not hold one person each."""

import numpy as np
import pytest
from scipy.signal import fftconvolve
from support import RATE, VOICES, calls_of, count_voices, der, example, example_channels, one_after_another, write_wav

import earmark
from earmark.audio.decode import load_mono
from earmark.core.timeline import Turn
from earmark.research.simulation.line import telephone_line
from earmark.research.simulation.rough import random_events


def tune(seconds):
    """Held chords with a few harmonics."""
    rng, time = np.random.default_rng(0), np.arange(RATE // 2) / RATE
    notes = 262 * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 12], (2 * seconds, 3)) / 12)
    chords = [sum(np.sin(2 * np.pi * n * pitch * time) / n for pitch in own for n in (1, 2, 3)) for own in notes]
    return 0.02 * (np.array(chords) * np.exp(-2 * time)).ravel()


def waiting():
    """24 s of ringing, beeps and music."""
    time = np.arange(9 * RATE) / RATE
    ringing = 0.05 * (np.sin(2 * np.pi * 440 * time) + np.sin(2 * np.pi * 480 * time)) * (time % 3 < 2)
    beeps = 0.1 * np.sin(2 * np.pi * 425 * time[: 4 * RATE]) * (time[: 4 * RATE] % 0.5 < 0.25)
    sound = np.concatenate([ringing, beeps, tune(10), np.zeros(RATE)])
    return sound + np.random.default_rng(0).normal(0, 3e-4, len(sound))


def across_a_room(samples, decibels, delay=0.0, reverberation=0.5):
    """As it is heard far from its source, where nearly all of the sound is reflected."""
    time = np.arange(round(reverberation * RATE)) / RATE
    response = np.random.default_rng(1).normal(size=len(time)) * 10 ** (-3 * time / reverberation)
    response[0] = np.linalg.norm(response)
    heard = np.pad(fftconvolve(samples, response), (round(delay * RATE), 0))[: len(samples)]
    return heard * samples.std() / heard.std() * 10 ** (decibels / 20)


def assert_right(samples, truth):
    result = earmark.diarize((samples, RATE))
    assert count_voices(result) == len({turn.speaker for turn in truth})
    assert der(truth, result.turns) < 0.04
    return result


def test_ringing_beeps_and_music_get_no_turns(model):
    samples, _ = one_after_another((waiting(), []), example(2))
    assert min(turn.start for turn in earmark.diarize((samples, RATE), model=model).turns) > 23.5
    assert earmark.diarize((waiting(), RATE), model=model).status == "no-speech"


def test_nor_do_they_on_one_channel(models):
    hold = np.array([waiting(), np.random.default_rng(2).normal(0, 3e-4, len(waiting()))])
    assert_right(*one_after_another(one_after_another(example_channels(1), (hold, [])), example_channels(11)))


@pytest.mark.parametrize("seed", range(4))
def test_knocks_and_rustles_alone_get_no_speaker(models, seed):
    rng = np.random.default_rng(seed)
    sounds = telephone_line(sum(random_events(20 * RATE, rng, []) for _ in range(4)), rng)
    assert earmark.diarize((sounds, RATE)).status == "no-speech"


@pytest.mark.parametrize("number", [4, 5, 11])
def test_a_side_18_db_down_keeps_its_turns(models, number):
    (loud, quiet), truth = example_channels(number)
    assert_right(loud + quiet * loud.std() / quiet.std() * 10 ** (-18 / 20), truth)


def test_a_distant_television_gets_no_turns(models):
    samples, truth = example(5)
    programme = np.resize(load_mono(VOICES / "Emma.opus"), len(samples))
    assert "Emma" not in {turn.speaker for turn in truth}
    assert_right(samples + across_a_room(programme * samples.std() / programme.std(), -18), truth)


@pytest.mark.parametrize("near_level", [1, 0.4], ids=["louder than it", "quieter than it"])
def test_a_loudspeakers_echo_gets_no_turns(models, near_level):
    (near, far), truth = example_channels(5)
    near *= near_level * far.std() / near.std()
    assert_right(np.array([near + across_a_room(far, -6, 0.12, 0.8), far]), truth)


@pytest.mark.parametrize("decibels", [-15, -9])
def test_two_microphones_in_one_room_give_two_voices(models, decibels):
    channels, truth = example_channels(5)
    assert_right(channels + [across_a_room(other, decibels, 0.005, 0.3) for other in channels[::-1]], truth)


def test_people_who_change_channels_are_still_two(models, tmp_path):
    channels, truth = example_channels(1)
    middle = round((sorted(truth)[len(truth) // 2].start - 0.05) * RATE)
    swapped = np.hstack([channels[:, :middle], channels[::-1, middle:]])
    assert_right(swapped, truth)
    earmark.run(write_wav(tmp_path / "a.wav", swapped), tmp_path / "out", jobs=1)
    assert calls_of(tmp_path / "out")["a"]["layout"] == "mixed"


def test_a_stereo_call_is_less_sure_with_two_people_on_a_channel(models):
    plain = assert_right(*example_channels(1))
    shared = assert_right(*one_after_another(example_channels(1), example_channels(4)))
    assert shared.confidence < plain.confidence < 1


@pytest.mark.parametrize("number", [1, 2, 3])
def test_one_channel_alone_is_one_voice(models, number):
    channels, truth = example_channels(number)
    for channel, name in zip(channels, sorted({turn.speaker for turn in truth}), strict=True):
        assert_right(channel, [Turn(turn.start, turn.end, name) for turn in truth if turn.speaker == name])
