"""A session's speech, as segments with the pauses between them cut out."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d

from earmark.audio.decode import load_mono
from earmark.audio.discover import find_recordings
from earmark.core.arrays import Floats, Mask
from earmark.core.errors import InputError
from earmark.core.timeline import HOP, SAMPLE_RATE, Seconds, drop_short, fill_gaps, runs, widen
from earmark.research.simulation.corpus import Session

SHORTEST_PAUSE = 25  # frames
FADE = 80  # samples


def load_segments(session: Session) -> Iterator[Floats]:
    for path, clips in groupby(session.clips, key=lambda clip: clip.path):
        recording = load_mono(path)
        for clip in clips:
            samples = recording[round(clip.start * SAMPLE_RATE) : round(min(clip.end * SAMPLE_RATE, len(recording)))]
            yield from (samples[start:end] for start, end in runs(find_speech(samples)) * HOP)


def load_noises(folder: Path | None) -> list[Floats]:
    noises = [load_mono(path)[: 60 * SAMPLE_RATE] for path in find_recordings([folder] if folder else []).ids]
    if folder and not (noises := [noise for noise in noises if noise.any()]):
        raise InputError(f"no noise recordings in {folder}")
    return noises


def find_speech(samples: Floats) -> Mask:
    """The frames of a clean recording that hold speech, by their power alone."""
    if len(samples) < HOP:
        return np.zeros(0, bool)
    level = 10 * np.log10(_frame_powers(samples) + 1e-12)
    quiet, loud = np.quantile(level, [0.05, 0.95])
    speech = level > np.clip(quiet + 8, loud - 35, loud - 20).clip(-90)
    return widen(drop_short(fill_gaps(speech, SHORTEST_PAUSE), 15), 2)


def cut_near(segment: Floats, seconds: Seconds) -> int:
    """The sample at which to end `segment` after about `seconds`: its quietest spot there, or its end."""
    first, last = (round(share * seconds * SAMPLE_RATE / HOP) for share in (0.7, 1.3))
    if (last + SHORTEST_PAUSE) * HOP >= len(segment):
        return len(segment)
    return (first + int(uniform_filter1d(_frame_powers(segment[first * HOP : (last + 1) * HOP]), 3).argmin())) * HOP


def faded(samples: Floats) -> Floats:
    """The samples with a short fade at each end, which removes the clicks that cutting leaves."""
    ramp = np.minimum(np.arange(1, len(samples) + 1, dtype=np.float32) / FADE, 1)
    return samples * ramp * ramp[::-1]


def _frame_powers(samples: Floats) -> Floats:
    powers: Floats = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    return powers
