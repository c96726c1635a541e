"""Voiceprints as i-vectors."""

from dataclasses import dataclass

import numpy as np

from earmark.arrays import Floats, Mask
from earmark.audio.track import Track
from earmark.numerics.factors import FactorModel, Statistics
from earmark.numerics.features import cepstra, warp, with_deltas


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
        ivector: Floats = self.model.factors(Statistics.from_stretches(self.model.ubm, [self.front_end(mel)]))[0]
        return ivector


@dataclass(frozen=True)
class IVectors:
    """The i-vectors of one or more front ends, end to end. They make different mistakes."""

    extractors: tuple[Extractor, ...]

    def voiceprint(self, track: Track, frames: Mask) -> Floats:
        key = id(self), np.packbits(frames).tobytes()
        return track.remember(key, lambda: np.concatenate([extract(track.mel[frames]) for extract in self.extractors]))
