"""Voiceprints as i-vectors."""

from dataclasses import dataclass

import numpy as np

from earmark.audio.features import cepstra, warp, with_deltas
from earmark.core.arrays import Floats, Mask
from earmark.core.seams import SegmentEmbeddings
from earmark.core.track import Track
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.factors import FactorModel
from earmark.voice.segments import cut_segments

SEGMENT_FRAMES = 700  # an i-vector needs more speech than a network does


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

    def __call__(self, mel: Floats, segments: list[slice]) -> Floats:
        features = self.front_end(mel)
        return self.model.factors(
            BaumWelchStatistics.from_segments(self.model.ubm, [features[segment] for segment in segments])
        )


@dataclass(frozen=True)
class IVectors:
    """The concatenated i-vectors of one or more front ends. Several do better than one, as their errors differ."""

    extractors: tuple[Extractor, ...]

    def voiceprint(self, track: Track, frames: Mask) -> Floats:
        key = id(self), np.packbits(frames).tobytes()
        voiceprint: Floats = track.remember(key, lambda: self._extract(track.mel[frames], [slice(None)]))[0]
        return voiceprint

    def segment_embeddings(self, track: Track, frames: Mask) -> SegmentEmbeddings:
        def compute() -> SegmentEmbeddings:
            spoken = np.flatnonzero(frames)
            segments = cut_segments(np.arange(len(spoken)), SEGMENT_FRAMES)
            vectors = self._extract(track.mel[frames], [slice(segment[0], segment[-1] + 1) for segment in segments])
            return SegmentEmbeddings([spoken[segment] for segment in segments], vectors)

        return track.remember((id(self), "excerpts", np.packbits(frames).tobytes()), compute)

    def _extract(self, mel: Floats, segments: list[slice]) -> Floats:
        return np.hstack([extract(mel, segments) for extract in self.extractors])
