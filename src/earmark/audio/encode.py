"""Samples at the telephone rate, as the bytes of an audio file."""

import io
import wave
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import av
import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.timeline import SAMPLE_RATE
from earmark.core.track import Track


@dataclass(frozen=True)
class Codec:
    name: str
    container: str
    bit_rate: int | None = None


MU_LAW = Codec("pcm_mulaw", "wav")
OPUS_OPTIONS = {"application": "voip", "compression_level": "0"}


def to_pcm(samples: Floats) -> bytes:
    return np.rint(samples * 32768).clip(-32768, 32767).astype("<i2").tobytes()


def wav_writer(target: Path | IO[bytes], rate: int = SAMPLE_RATE, channels: int = 1) -> wave.Wave_write:
    """A 16-bit WAV writer, for the bytes that `to_pcm` gives."""
    writer = wave.open(str(target) if isinstance(target, Path) else target, "wb")  # noqa: SIM115
    writer.setparams((channels, 2, rate, 0, "NONE", ""))
    return writer


def encode(channels: Floats, codec: Codec) -> bytes:
    """Encode (channel, sample). The same samples always give the same bytes."""
    layout = "mono" if len(channels) == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(channels, np.float32), "fltp", layout)
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    file = io.BytesIO()
    with av.open(file, "w", codec.container, container_options={"fflags": "+bitexact"}) as container:
        options = OPUS_OPTIONS if codec.name == "libopus" else None
        stream = container.add_stream(codec.name, SAMPLE_RATE, options, layout=layout, bit_rate=codec.bit_rate or 0)
        assert isinstance(stream, av.AudioStream)
        container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


FULL_SCALE = 16384  # of an enrolment sample. A track's loud speech is at 0.1, so this leaves room for its peaks


def sample_track(audio: Ints) -> Track:
    return Track.from_samples(audio.astype(np.float32) / FULL_SCALE)
