"""Any file that FFmpeg can read, as samples at the telephone rate."""

from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soxr

from earmark.arrays import Floats
from earmark.errors import UnreadableAudioError
from earmark.timeline import SAMPLE_RATE

MOST_CHANNELS = 8
CHUNK_SAMPLES = 1 << 16

# Files without a header, at the rates that Asterisk means. FFmpeg would guess 44.1 kHz for some.
HEADERLESS = {
    ".ulaw": ("mulaw", 8000),
    ".ul": ("mulaw", 8000),
    ".alaw": ("alaw", 8000),
    ".al": ("alaw", 8000),
    ".sln": ("s16le", 8000),
    ".sln16": ("s16le", 16000),
}


def load_mono(path: Path) -> Floats:
    mono: Floats = load_audio(path).mean(axis=0)
    return mono


def load_audio(path: Path) -> Floats:
    """(channel, sample) at 8 kHz. Wideband files are narrowed, so that all calls compare alike."""
    try:
        if not path.stat().st_size:
            raise ValueError("the file is empty")
        with path.open("rb") as file:
            return decode(file, HEADERLESS.get(path.suffix.lower()))
    except av.FFmpegError as error:
        raise UnreadableAudioError(path, f"not audio that FFmpeg can decode ({error.strerror})") from error
    except OSError as error:
        raise UnreadableAudioError(path, f"cannot read it ({error.strerror})") from error
    except ValueError as error:
        raise UnreadableAudioError(path, str(error)) from error


def decode(file: BinaryIO, headerless: tuple[str, int] | None = None) -> Floats:
    # With no protocol allowed, a playlist that poses as audio cannot open anything else.
    options = {"protocol_whitelist": "none"} | ({"sample_rate": str(headerless[1])} if headerless else {})
    encoding = headerless[0] if headerless else None
    with av.open(file, "r", encoding, container_options=options, metadata_errors="ignore") as container:
        return _decode_first_stream(container)


def _decode_first_stream(container: av.container.InputContainer) -> Floats:
    if not container.streams.audio:
        raise ValueError("it holds no audio")
    stream = container.streams.audio[0]
    if stream.codec_context is None or not stream.codec_context.sample_rate:
        raise ValueError("its audio is in a format that FFmpeg cannot decode")
    channels, rate = stream.codec_context.channels, stream.codec_context.sample_rate
    if channels > MOST_CHANNELS:
        raise ValueError(f"it has {channels} channels, and the limit is {MOST_CHANNELS}")
    to_float = av.AudioResampler("flt", frame_size=CHUNK_SAMPLES)
    to_rate = soxr.ResampleStream(rate, SAMPLE_RATE, channels)
    chunks = []

    def keep(frame: av.AudioFrame | None) -> None:
        for converted in to_float.resample(frame):
            chunk = np.nan_to_num(converted.to_ndarray().reshape(-1, channels), posinf=0, neginf=0)
            chunks.append(chunk if rate == SAMPLE_RATE else to_rate.resample_chunk(chunk))

    for frame in container.decode(stream):
        frame.pts = None
        keep(frame)
    keep(None)
    chunks.append(to_rate.resample_chunk(np.zeros((0, channels), np.float32), last=True))
    return np.ascontiguousarray(np.concatenate(chunks).T)
