"""Voiceprints as i-vectors."""

from dataclasses import dataclass

import numpy as np

from earmark.audio.features import cepstra, warp, with_deltas
from earmark.core.arrays import Floats, Mask
from earmark.core.track import Track
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.factors import FactorModel


@dataclass(frozen=True)
class FrontEnd:
    """MFCCs `first` to `last` with deltas, either warped or with their mean removed."""

    first: int
    last: int
    warped: bool

    def __call__(self, mel: Floats) -> Floats:
        features = with_deltas(cepstra(mel, self.last + 1)[:, self.first :])
        return warp(features) if self.warped else features - features.mean(axis=0)


@dataclass(frozen=True)
class Extractor:
    front_end: FrontEnd
    model: FactorModel

    def __call__(self, mel: Floats) -> Floats:
        return self.model.factors(BaumWelchStatistics.from_segments(self.model.ubm, [self.front_end(mel)]))


@dataclass(frozen=True)
class IVectors:
    """The concatenated i-vectors of one or more front ends. Several do better than one, as their errors differ."""

    extractors: tuple[Extractor, ...]

    def voiceprint(self, track: Track, frames: Mask, *, thorough: bool = False) -> Floats:
        def extract() -> Floats:
            return np.concatenate([extractor(track.mel[frames])[0] for extractor in self.extractors])

        return track.remember((id(self), np.packbits(frames).tobytes()), extract)
