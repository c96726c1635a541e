"""A random telephone line: room, background noise, handset, band limits, level and codec."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy import fft, signal

from earmark.audio.decode import load_audio
from earmark.audio.encode import MU_LAW, Codec, encode
from earmark.audio.source import Source
from earmark.core.arrays import Floats
from earmark.core.timeline import SAMPLE_RATE

HANDSET_TAPS = 256
CODECS = (
    MU_LAW,
    Codec("pcm_alaw", "wav"),
    Codec("g726", "wav", 24000),
    Codec("g726", "wav", 32000),
    Codec("libopus", "ogg", 7000),
    Codec("libopus", "ogg", 10000),
)


def at_speed(samples: Floats, speed: float) -> Floats:
    """Play faster or slower, which also moves pitch and formants: in effect, another person."""
    resampled: Floats = samples if speed == 1 else soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE)
    return resampled


def telephone_line(speech: Floats, rng: np.random.Generator, noises: Sequence[Floats] = ()) -> Floats:
    """`speech` as the far end hears it. Levels are set against its samples that are not zero."""
    talking = speech != 0
    if rng.random() < 0.3:
        speech = in_a_room(speech, rng)
    noise = background(len(speech), rng, noises)
    mixed = speech / _rms(speech[talking]) + noise * _decibels(-rng.uniform(12, 45))
    heard = signal.oaconvolve(mixed, _handset(rng), "same")
    heard *= _decibels(rng.normal(-26, 4)) / _rms(heard[talking])
    return through_codec(heard.clip(-0.99, 0.99), CODECS[rng.integers(len(CODECS))])


def through_codec(samples: Floats, codec: Codec) -> Floats:
    decoded = load_audio(Source("line", contents=(encode(samples[None], codec),)))[0, : len(samples)]
    return np.pad(decoded, (0, len(samples) - len(decoded)))


def background(length: int, rng: np.random.Generator, noises: Sequence[Floats] = ()) -> Floats:
    """Noise of unit power: a segment of one of `noises`, or hiss with a random spectrum."""
    if noises and rng.random() < 0.7:
        source = noises[int(rng.integers(len(noises)))]
    else:
        spectrum = fft.rfft(rng.standard_normal(1 << 16, np.float32))
        slope = np.linspace(0.02, 1, len(spectrum), dtype=np.float32) ** -rng.uniform(0, 1)
        source = fft.irfft(spectrum * slope * _random_colour(len(spectrum), 5, rng))
    noise = np.resize(np.roll(source, rng.integers(len(source))), length)
    return noise / _rms(noise)


def in_a_room(speech: Floats, rng: np.random.Generator) -> Floats:
    decay = rng.uniform(0.1, 0.6) * SAMPLE_RATE
    taps = np.arange(int(decay))
    response = rng.standard_normal(len(taps)) * _decibels(-60) ** (taps / decay)
    response *= _decibels(-rng.uniform(2, 14)) / np.linalg.norm(response)
    response[0] = 1
    heard: Floats = signal.oaconvolve(speech, np.asarray(response, np.float32))[: len(speech)]
    return heard


def _handset(rng: np.random.Generator) -> Floats:
    hertz = np.linspace(1, SAMPLE_RATE / 2, HANDSET_TAPS + 1)
    low, high, order = rng.uniform(60, 350), rng.uniform(3100, 3950), rng.integers(2, 6)
    band = ((1 + (low / hertz) ** (2 * order)) * (1 + (hertz / high) ** (10 * order))) ** -0.5
    gains = band * _random_colour(len(hertz), 4, rng)
    return np.asarray(signal.firwin2(HANDSET_TAPS + 1, np.linspace(0, 1, len(hertz)), gains), np.float32)


def _random_colour(bins: int, spread_db: float, rng: np.random.Generator) -> Floats:
    knots = rng.normal(0, spread_db, rng.integers(4, 11))
    gains = 10 ** (np.interp(np.linspace(0, len(knots) - 1, bins), np.arange(len(knots)), knots) / 20)
    return np.asarray(gains, np.float32)


def _decibels(level: float) -> float:
    return float(10 ** (level / 20))


def _rms(samples: Floats) -> float:
    return float(np.sqrt(np.mean(samples**2))) + 1e-9
