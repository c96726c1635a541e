"""Voiceprints from a speaker network: CAM++, or one in ONNX from WeSpeaker or sherpa-onnx."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import soxr

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.errors import ModelError
from earmark.core.filterbank import Filterbank
from earmark.core.parallel import on_lent_cores
from earmark.core.seams import SegmentEmbeddings
from earmark.core.timeline import SAMPLE_RATE, widen
from earmark.core.track import Track
from earmark.networks.runtime import Network
from earmark.numerics.plda import unit
from earmark.voice.segments import cut_segments

WIDEBAND_RATE = 16000
BANDS = 80
QUIET_SHARE = 0.35
SEGMENT_FRAMES = 400


class SpeakerNetwork:
    """A network on 80 mean-normalised Kaldi filterbanks.

    They come as (1, frame, band) or, like our CAM++, (1, 1, band, frame).
    """

    def __init__(self, graph: Path) -> None:
        self._network = Network(graph)
        shapes, metadata = self._network.input_shapes, self._network.metadata
        self._frames_first = len(shapes[0]) == 3
        if len(shapes) != 1 or len(shapes[0]) not in (3, 4) or shapes[0][2] != BANDS:
            raise ModelError(f"{graph} does not take (batch, frames, {BANDS}) filterbanks, as WeSpeaker's networks do")
        # WeSpeaker trains on a Hamming window and 16-bit values; 3D-Speaker on Povey's and values within 1.
        self._wespeaker = self._network.input_name == "feats"
        self._rate = SAMPLE_RATE if metadata.get("sample_rate") == str(SAMPLE_RATE) else WIDEBAND_RATE

    def voiceprint(self, track: Track, frames: Mask) -> Floats:
        # The mean of four-second embeddings tells voices apart better than one embedding of it all.
        embedded = self.segment_embeddings(track, frames)
        return unit(embedded.seconds @ embedded.vectors).astype(np.float32)

    def segment_embeddings(self, track: Track, frames: Mask) -> SegmentEmbeddings:
        # The quietest frames are left out, since pauses within turns describe the line and not the person.
        loud = np.flatnonzero(frames & widen(track.level >= np.quantile(track.level[frames], QUIET_SHARE), 3))

        def compute() -> SegmentEmbeddings:
            segments = cut_segments(loud, SEGMENT_FRAMES)
            banks = [self._fbank(track)[segment] for segment in segments]
            mean = np.concatenate(banks).mean(axis=0)
            return SegmentEmbeddings(segments, np.array(on_lent_cores(self._run, [fbank - mean for fbank in banks])))

        return track.remember((self, "excerpts", loud.tobytes()), compute)

    def embed(self, track: Track, segments: Sequence[Ints]) -> Floats:
        """The unit-length embedding of each segment. A segment's frames need not be consecutive."""
        bank = self._fbank(track)

        def compute(frames: Ints) -> Floats:
            fbank = bank[frames]
            return self._run(fbank - fbank.mean(axis=0))

        return np.array(
            on_lent_cores(lambda own: track.remember((self, own.tobytes()), partial(compute, own)), segments)
        )

    def _fbank(self, track: Track) -> Filterbank:
        def compute() -> Filterbank:
            samples = soxr.resample(track.samples, SAMPLE_RATE, self._rate) * (2**15 if self._wespeaker else 1)
            return Filterbank(samples, BANDS, self._rate, hamming=self._wespeaker)

        return track.remember(self, compute)

    def _run(self, fbank: Floats) -> Floats:
        return unit(
            self._network(np.ascontiguousarray(fbank[None] if self._frames_first else fbank.T[None, None])).ravel()
        )
