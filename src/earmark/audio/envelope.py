"""A recording's loudness over time, by which its sound is known again in any file.

A checksum of the samples would not do: containers trim a codec's delay differently, and decoders round differently.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark.core.arrays import Floats
from earmark.core.timeline import SAMPLE_RATE

BLOCK, BLOCKS_PER_STEP = SAMPLE_RATE // 40, 10  # so there are four steps to a second
WINDOW = np.hanning(4 * BLOCKS_PER_STEP + 1)  # smooth enough to be shifted by part of a step
SILENT_POWER = 1e-12
LAGS = np.linspace(-0.8, 0.8, 17)  # in steps, for a codec's delay
TOLERANCE, TOLERANCE_OF_PEAK = 0.15, 0.02  # shares of the amplitude nearby, and of the highest
QUIET = 0.05  # of the highest amplitude
UNFINISHED_STEPS = 3  # at the end of a recording, the window reaches past the sound


class Relation(Enum):
    """Of one recording to an earlier one."""

    SAME = auto()
    LONGER = auto()  # it begins with all of the earlier one, as when that was still being written
    PART = auto()  # it is the beginning of the earlier one, or one of its channels
    OTHER = auto()


@dataclass(frozen=True)
class Envelope:
    """Of one channel."""

    levels: bytes  # at each step, the square root of the amplitude, with 255 for the highest

    @property
    def amplitudes(self) -> Floats:
        return (np.frombuffer(self.levels, np.uint8) / 255) ** 2

    def moments(self) -> tuple[float, float]:
        """The mean and the deviation of the energy's place in time, in steps. An index can look these up."""
        steps, power = np.arange(len(self.levels)), self.amplitudes**2
        centre = float(np.average(steps, weights=power))
        return centre, float(np.average((steps - centre) ** 2, weights=power) ** 0.5)

    def distance(self, other: Envelope) -> int:
        """A quick, rough measure, for ranking."""
        steps = max(len(self.levels), len(other.levels))
        own, theirs = (np.frombuffer(one.levels.ljust(steps, b"\0"), np.uint8) for one in (self, other))
        return int(np.abs(own.astype(int) - theirs).sum())

    def matches(self, other: Envelope) -> bool:
        return self._agrees(other, max(len(self.levels), len(other.levels)))

    def begins(self, other: Envelope) -> bool:
        """Whether `other` is this one with more sound after it."""
        end, other_end = (np.flatnonzero(own.amplitudes > QUIET)[-1] for own in (self, other))
        return bool(end < other_end) and self._agrees(other, max(end - UNFINISHED_STEPS, 1))

    def _agrees(self, other: Envelope, steps: int) -> bool:
        """Whether the first `steps` are alike, at some gain and lag."""
        from scipy.ndimage import maximum_filter1d, shift  # slow to import, and a search loads this module

        own, theirs = (np.pad(one.amplitudes, (0, steps)) for one in (self, other))
        own = own[:steps]
        allowed = TOLERANCE * maximum_filter1d(own, 3) + TOLERANCE_OF_PEAK
        for lag in sorted(LAGS, key=abs):
            moved = shift(theirs, lag, mode="nearest")[:steps]
            # The first steps are passed over, since a lag moves sound across the start.
            if (np.abs(moved * own.sum() / moved.sum().clip(1e-9) - own) <= allowed)[2:].all():
                return True
        return False


Sound = Sequence[Envelope]
"""A recording's channels, less the silent ones."""


class EnvelopeMeter:
    """Measures the audio that passes through it."""

    def __init__(self) -> None:
        self._powers: list[Floats] = []
        self._rest: Floats | None = None
        self.samples = 0

    def passing(self, chunks: Iterable[Floats]) -> Iterator[Floats]:
        for chunk in chunks:
            self.samples += chunk.shape[1]
            joined = chunk if self._rest is None else np.hstack([self._rest, chunk])
            whole, self._rest = np.split(joined, [joined.shape[1] // BLOCK * BLOCK], axis=1)
            self._powers.append(whole.reshape(len(whole), whole.shape[1] // BLOCK, BLOCK).var(axis=2))
            yield chunk

    def sound(self) -> tuple[Envelope, ...]:
        powers = np.pad(np.hstack(self._powers), ((0, 0), (len(WINDOW) // 2, len(WINDOW))))
        smooth = sliding_window_view(powers, len(WINDOW), axis=1)[:, ::BLOCKS_PER_STEP] @ WINDOW
        levels = [255 * (own / own.max()) ** 0.25 for own in smooth if own.max() > SILENT_POWER]
        return tuple(Envelope(np.rint(own).astype(np.uint8).tobytes()) for own in levels)


def relation(new: Sound, old: Sound) -> Relation:
    if is_within(new, old) and is_within(old, new):
        return Relation.SAME
    return Relation.LONGER if _is_part(old, new) else Relation.PART if _is_part(new, old) else Relation.OTHER


def is_within(some: Sound, others: Sound) -> bool:
    """Whether each channel of `some` is a channel of `others`."""
    return all(any(own.matches(other) for other in others) for own in some)


def _is_part(some: Sound, others: Sound) -> bool:
    return all(any(own.begins(other) or own.matches(other) for other in others) for own in some)
