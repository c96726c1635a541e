"""One call in many forms, mono and stereo."""

import numpy as np
import pytest
import soxr
from support import EXAMPLES, RATE, der, example, example_channels, write_wav

import earmark
from earmark.audio.decode import load_audio
from earmark.audio.encode import Codec, encode
from earmark.errors import UnreadableAudioError
from earmark.progress import silent, warn
from earmark.results import Layout
from earmark.scoring.der import Comparison
from earmark.systems import choose_system

TONE = (np.sin(np.arange(2 * RATE) * 2 * np.pi * 440 / RATE) / 4).astype(np.float32)


@pytest.fixture
def analyse(model):
    pipeline = choose_system(model, None, progress=silent, notify=warn)[0].pipeline()
    return lambda channels: pipeline.analyse(np.array(channels, np.float32, ndmin=2))


def delayed(samples, seconds):
    return np.pad(samples, (round(seconds * RATE), 0))[: len(samples)]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", Codec("pcm_s24le", "wav")),
        ("a.WAV", Codec("pcm_alaw", "wav")),
        ("a.flac", Codec("flac", "flac")),
        ("a.ul", Codec("pcm_mulaw", "mulaw")),
        ("a.al", Codec("pcm_alaw", "alaw")),
        ("a.sln", Codec("pcm_s16le", "s16le")),
    ],
)
def test_formats_decode_to_the_same_samples(name, codec, tmp_path):
    (tmp_path / name).write_bytes(encode(TONE[None], codec))
    np.testing.assert_allclose(load_audio(tmp_path / name), [TONE], atol=0.01)


@pytest.mark.parametrize("rate", [11025, 44100])
def test_other_rates_and_two_channels_keep_their_timing(rate, tmp_path):
    tone = soxr.resample(TONE, RATE, rate)
    tone[0] = np.nan
    decoded = load_audio(write_wav(tmp_path / "a.wav", [tone, -tone / 2], rate))
    np.testing.assert_allclose(decoded[:, 100:-100], [TONE[100:-100], -TONE[100:-100] / 2], atol=0.005)


def test_a_playlist_opens_no_other_file(tmp_path):
    write_wav(tmp_path / "other.wav", TONE)
    (tmp_path / "a.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(UnreadableAudioError):
        load_audio(tmp_path / "a.wav")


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
