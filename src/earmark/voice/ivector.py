"""Voiceprints as i-vectors."""

from dataclasses import dataclass

import numpy as np

from earmark.audio.features import cepstra, warp, with_deltas
from earmark.core.arrays import Floats, Mask
from earmark.core.seams import Excerpts
from earmark.core.track import Track
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.factors import FactorModel
from earmark.voice.segments import cut_excerpts

EXCERPT_FRAMES = 700  # an i-vector needs more speech than a network does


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

    def __call__(self, mel: Floats, parts: list[slice]) -> Floats:
        features = self.front_end(mel)
        return self.model.factors(BaumWelchStatistics.from_segments(self.model.ubm, [features[part] for part in parts]))


@dataclass(frozen=True)
class IVectors:
    """The i-vectors of one or more front ends, end to end. They make different mistakes."""

    extractors: tuple[Extractor, ...]

    def voiceprint(self, track: Track, frames: Mask) -> Floats:
        key = id(self), np.packbits(frames).tobytes()
        voiceprint: Floats = track.remember(key, lambda: self._extract(track.mel[frames], [slice(None)]))[0]
        return voiceprint

    def excerpts(self, track: Track, frames: Mask) -> Excerpts:
        def compute() -> Excerpts:
            spoken = np.flatnonzero(frames)
            parts = cut_excerpts(np.arange(len(spoken)), EXCERPT_FRAMES)
            vectors = self._extract(track.mel[frames], [slice(part[0], part[-1] + 1) for part in parts])
            return Excerpts([spoken[part] for part in parts], vectors)

        return track.remember((id(self), "excerpts", np.packbits(frames).tobytes()), compute)

    def _extract(self, mel: Floats, parts: list[slice]) -> Floats:
        return np.hstack([extract(mel, parts) for extract in self.extractors])
