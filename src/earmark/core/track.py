"""One channel of a call, with the features that several stages share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from earmark.core.arrays import Floats, Mask
from earmark.core.filterbank import level, log_mel
from earmark.core.timeline import HOP

LOUD_LEVEL = 0.1
LOUD_QUANTILE = 0.98

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Track:
    samples: Floats
    _results: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def from_samples(cls, samples: Floats) -> Track:
        """Remove any offset and set the level, so that a recording's gain changes nothing."""
        frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
        if not frames.size:
            return cls(frames.ravel())
        return cls((frames.ravel() - frames.mean()) * _gain(frames))

    def speech_mel(self, speech: Mask) -> Floats:
        """The log mel energies of the `speech` frames, with the gain set from those frames alone."""
        gain = _gain(self.samples.reshape(-1, HOP)[speech])
        return self.mel[speech] + np.float32(2 * np.log(gain))

    def remember(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Cache a slow result on the track, so that stages which know nothing of each other can share it."""
        if key not in self._results:
            self._results[key] = compute()
        result: Result = self._results[key]
        return result

    def knows(self, key: Hashable) -> bool:
        return key in self._results

    @property
    def frames(self) -> int:
        return len(self.samples) // HOP

    @cached_property
    def mel(self) -> Floats:
        return log_mel(self.samples)

    @cached_property
    def level(self) -> Floats:
        return level(self.mel)


def _gain(frames: Floats) -> np.float32:
    power = frames.var(axis=1)
    loud = np.quantile(power[power >= 1e-6 * power.max()], LOUD_QUANTILE) ** 0.5
    return np.float32(LOUD_LEVEL / np.maximum(loud, 1e-6))
