"""Mono and stereo calls, short and long."""

import numpy as np
import pytest
from support import EXAMPLES, RATE, der, example, example_channels, write_wav

import earmark
from earmark.audio import decode
from earmark.audio.source import Source
from earmark.core.progress import silent, warn
from earmark.core.results import Layout
from earmark.research.metrics.der import Comparison
from earmark.systems.choice import choose_system


@pytest.fixture
def analyse(model):
    pipeline = choose_system(model, None, progress=silent, notify=warn)[0].pipeline()
    return lambda channels: pipeline.analyse(np.array(channels, np.float32, ndmin=2))


def delayed(samples, seconds):
    return np.pad(samples, (round(seconds * RATE), 0))[: len(samples)]


def test_gain_and_offset_change_nothing(analyse):
    samples, _ = example(2)
    assert der(analyse(samples).turns(), analyse(samples / 30 + 0.1).turns()) < 0.005


def test_speech_is_found_in_a_recording_that_is_mostly_silence(analyse):
    samples, turns = example(2)
    start = np.pad(samples[: 10 * RATE], (0, 140 * RATE)) + np.random.default_rng(0).normal(0, 3e-4, 150 * RATE)
    spoken = [earmark.Turn(turn.start, min(turn.end, 10), turn.speaker) for turn in turns if turn.start < 10]
    assert Comparison(spoken, analyse(start).turns()).errors().missed < 0.3


@pytest.mark.parametrize("gain", [0, 0.1, 0.25])
@pytest.mark.parametrize("delay", [0, 0.19])
def test_stereo_is_split_by_channel_whatever_the_echo(analyse, gain, delay):
    (left, right), turns = example_channels(2)
    analysis = analyse([left + gain * delayed(right, delay), right + gain * delayed(left, delay)])
    assert (analysis.layout, len(analysis.sides)) == (Layout.STEREO, 2)
    assert der(turns, analysis.turns()) < 0.03


def test_no_voice_is_guessed_from_echo(analyse):
    (voice, _), _ = example_channels(2)
    echo = 0.1 * delayed(np.convolve(voice, [0.6, 0.3, -0.2], "same"), 0.12)
    assert len(analyse([echo + np.random.default_rng(1).normal(0, 3e-4, len(echo)), voice]).sides) == 1


def test_a_caller_who_says_one_word_amid_echo_is_kept(analyse):
    (agent, caller), turns = example_channels(2)
    start = round(next(turn.start for turn in turns if turn.speaker == "Michael") * RATE)
    word = caller * (np.abs(np.arange(len(caller)) - start - RATE // 2) < RATE // 2)
    analysis = analyse([agent, word + 0.1 * delayed(agent, 0.08) + np.random.default_rng(1).normal(0, 3e-4, len(word))])
    assert analysis.layout is Layout.STEREO
    assert 0.7 < analysis.sides[1].seconds < 1.5


@pytest.mark.parametrize(
    "other",
    [lambda x: x, lambda x: -x, lambda x: delayed(x, 0.03) / 3, lambda x: 0 * x],
    ids=["copy", "inverted", "late and quiet", "dead"],
)
def test_one_signal_on_two_channels_is_mono(analyse, other):
    samples, turns = example(2)
    analysis = analyse([other(samples), samples])
    assert (analysis.layout, len(analysis.sides)) == (Layout.MONO, 2)
    assert der(turns, analysis.turns()) < 0.05


@pytest.mark.parametrize("seconds", [1, 1.3, 1.7, 2.1, 3, 5.5])
def test_short_clips_end_well_with_every_diarizer(models, seconds, tmp_path):
    clip = write_wav(tmp_path / "a.wav", example(2)[0][RATE // 2 :][: round(seconds * RATE)])
    for diarizer in ("neural", "builtin", "factors", "simplified", "bic", "som"):
        result = earmark.diarize(clip, diarizer=diarizer)
        assert all(0 <= turn.start < turn.end <= seconds for turn in result.turns)
        assert result.turns or (seconds < 2 and result.status == "no-speech")


def test_the_example_calls_are_small():
    assert sum(path.stat().st_size for path in EXAMPLES.iterdir()) <= 2e6


@pytest.mark.parametrize("speakers", [None, 2])
def test_a_long_recording_is_analysed_in_parts_and_its_voices_joined(speakers, monkeypatch):
    monkeypatch.setattr(decode, "LONGEST_WHOLE", 80 * RATE)
    monkeypatch.setattr(decode, "CHUNK", 30 * RATE)
    monkeypatch.setattr(decode, "CUT_WITHIN", 3 * RATE)
    samples, turns = example(1)
    for number in (11, 7 if speakers is None else 1):  # Hazel and Emma, then perhaps Hazel and a third
        more, own = example(number)
        turns += [earmark.Turn(t.start + len(samples) / RATE, t.end + len(samples) / RATE, t.speaker) for t in own]
        samples = np.append(samples, more)
    with (source := Source.of((samples, RATE))).opened() as files:
        parts = list(decode.read_chunks(source, files))
    assert len(parts) == 3
    np.testing.assert_array_equal(np.hstack(parts), [samples])
    result = earmark.diarize((samples, RATE), model="builtin", speakers=speakers)
    assert len({turn.speaker for turn in result.turns}) == (speakers or 3)
    assert der(turns, result.turns) < 0.08
