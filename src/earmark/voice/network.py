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
from earmark.core.timeline import SAMPLE_RATE, widen
from earmark.core.track import Track
from earmark.networks.runtime import Network
from earmark.numerics.plda import unit

WIDEBAND_RATE = 16000
BANDS = 80
QUIET_SHARE = 0.35
SEGMENT_FRAMES = 400
# For each ten minutes of speech. The cost grows with them, and the gain from more is small.
MAX_SEGMENTS, MAX_THOROUGH_SEGMENTS = 5, 8
LONG_SPEECH_FRAMES = 60_000


class SpeakerNetwork:
    """A network on 80 mean-normalised Kaldi filterbanks.

    They come as (1, frame, band) or, like our CAM++, (1, 1, band, frame).
    """

    def __init__(self, graph: Path) -> None:
        self._network, self._name = Network(graph), str(graph)
        shapes, metadata = self._network.input_shapes, self._network.metadata
        self._frames_first = len(shapes[0]) == 3
        if len(shapes) != 1 or len(shapes[0]) not in (3, 4) or shapes[0][2] != BANDS:
            raise ModelError(f"{graph} does not take (batch, frames, {BANDS}) filterbanks, as WeSpeaker's networks do")
        # WeSpeaker trains on a Hamming window and 16-bit values; 3D-Speaker on Povey's and values within 1.
        self._wespeaker = self._network.input_name == "feats"
        self._rate = SAMPLE_RATE if metadata.get("sample_rate") == str(SAMPLE_RATE) else WIDEBAND_RATE

    def voiceprint(self, track: Track, frames: Mask, *, thorough: bool = False) -> Floats:
        # The quietest frames are left out, since pauses within turns describe the line and not the person.
        loud = np.flatnonzero(frames & widen(track.level >= np.quantile(track.level[frames], QUIET_SHARE), 3))

        def compute() -> Floats:
            # The mean of four-second embeddings tells voices apart better than one embedding of it all.
            banks = [self._fbank(track)[segment] for segment in _cut_segments(loud, thorough)]
            mean = np.concatenate(banks).mean(axis=0)
            embeddings = np.array(on_lent_cores(self._run, [fbank - mean for fbank in banks]))
            return unit(np.array([len(fbank) for fbank in banks]) @ embeddings).astype(np.float32)

        return track.remember((self._name, "voiceprint", thorough, loud.tobytes()), compute)

    def embed(self, track: Track, segments: Sequence[Ints]) -> Floats:
        """The unit-length embedding of each segment. A segment's frames need not be consecutive."""
        keys = [(self._name, own.tobytes()) for own in segments]
        if not all(map(track.knows, keys)):
            self._fbank(track)  # once, before the threads start

        def compute(frames: Ints) -> Floats:
            fbank = self._fbank(track)[frames]
            return self._run(fbank - fbank.mean(axis=0))

        return np.array(
            on_lent_cores(lambda n: track.remember(keys[n], partial(compute, segments[n])), range(len(keys)))
        )

    def _fbank(self, track: Track) -> Filterbank:
        def compute() -> Filterbank:
            samples = track.samples * 2**15 if self._wespeaker else track.samples
            samples = soxr.resample(samples, SAMPLE_RATE, self._rate)
            return Filterbank(samples, BANDS, self._rate, hamming=self._wespeaker)

        return track.remember((self._name, "filterbank"), compute)

    def _run(self, fbank: Floats) -> Floats:
        return unit(
            self._network(np.ascontiguousarray(fbank[None] if self._frames_first else fbank.T[None, None])).ravel()
        )


def _cut_segments(frames: Ints, thorough: bool) -> list[Ints]:
    """The segments of a side that are embedded, spread evenly from its first to its last."""
    segments = np.array_split(frames, max(1, round(len(frames) / SEGMENT_FRAMES)))
    most = (MAX_THOROUGH_SEGMENTS if thorough else MAX_SEGMENTS) * -(-len(frames) // LONG_SPEECH_FRAMES)
    return [segments[n] for n in np.linspace(0, len(segments) - 1, min(len(segments), most)).round().astype(int)]
