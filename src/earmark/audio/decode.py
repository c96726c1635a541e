"""Any file that FFmpeg can read, as samples at the telephone rate."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, groupby, zip_longest
from typing import IO, cast

import av
import numpy as np
import soxr

from earmark.audio.headerless import RawLayout, layout_of
from earmark.audio.source import Audio, Source, digest_of
from earmark.core.arrays import Floats
from earmark.core.errors import UnreadableAudioError
from earmark.core.timeline import HOP, SAMPLE_RATE, Seconds

MAX_CHANNELS = 8
MIN_RATE, MAX_RATE = 4000, 384_000
MAX_HOURS = 24
FEW_PACKETS, BAD_SHARE = 10, 0.05  # how many packets may fail to decode: a number, plus a share of the good ones
LARGEST_SAMPLE = 2.0**31  # some programs save floats on the scale of integers
LONGEST_WHOLE, CHUNK = 12 * 60 * SAMPLE_RATE, 3 * 60 * SAMPLE_RATE  # a longer recording is analysed in chunks
CUT_WITHIN = 15 * SAMPLE_RATE
BLOCK = 1 << 16

# The size of packets is an option of WAV's demuxer alone, and a file's format is not known before it is opened.
warnings.filterwarnings("ignore", ".*'max_size'", av.error.UnusedOptionWarning)


def load_mono(audio: Audio) -> Floats:
    mono: Floats = load_audio(audio).mean(axis=0)
    return mono


def load_audio(audio: Audio) -> Floats:
    """(channel, sample) at 8 kHz. Wideband files are narrowed, so that all calls compare alike."""
    source = Source.of(audio)
    with source.opened() as files:
        return np.hstack(list(read_blocks(source, files)))


def read_chunks(source: Source, files: Sequence[IO[bytes]]) -> Iterator[Floats]:
    """`load_audio` in chunks of a few minutes, cut where it is quiet, so that any length fits in memory."""
    blocks, held, most = [], 0, LONGEST_WHOLE
    for block in read_blocks(source, files):
        blocks.append(block)
        held += block.shape[1]
        while held > most:
            whole, most = np.hstack(blocks), 3 * CHUNK // 2
            loudness = whole[:, CHUNK : CHUNK + CUT_WITHIN].reshape(len(whole), -1, 30 * HOP).var(axis=2).sum(axis=0)
            cut = CHUNK + int(loudness.argmin()) * 30 * HOP + 15 * HOP
            blocks, held = [whole[:, cut:]], held - cut
            yield whole[:, :cut]
    yield np.hstack(blocks)


def read_again(source: Source, digest: str) -> Iterator[Floats]:
    """`read_chunks` of a recording that was read before. It is refused if its content no longer has `digest`."""
    with _unchanged(source, digest) as files:
        yield from read_chunks(source, files)


def read_original(source: Source, digest: str) -> Iterator[tuple[Floats, int]]:
    """As `read_again`, but in blocks at the recording's own rate, which comes with each."""
    with _unchanged(source, digest) as files:
        with _container(cast(IO[bytes], _Cursor(files[0])), layout_of(source)) as container:
            stream = _streams(container)[0]
            rate = next((frame.sample_rate for frame in _frames(container, stream, 0)), SAMPLE_RATE)
        yield from ((block, rate) for block in read_blocks(source, files, rate))


@contextmanager
def _unchanged(source: Source, digest: str) -> Iterator[list[IO[bytes]]]:
    with source.opened() as files:
        if digest_of(files) != digest:
            raise UnreadableAudioError(source.path, "it has changed")
        yield files


def read_blocks(source: Source, files: Sequence[IO[bytes]], rate: int = SAMPLE_RATE) -> Iterator[Floats]:
    """The audio as (channel, sample) blocks. There is at least one, and all but the last have the same length."""
    try:
        with ExitStack() as stack:
            tracks = [track for file in files for track in _tracks(file, layout_of(source), rate, stack)]
            yield from tracks[0] if len(tracks) == 1 else _side_by_side(tracks)
    except av.FFmpegError as error:
        raise UnreadableAudioError(source.path, f"not audio that FFmpeg can decode ({error.strerror})") from error
    except OSError as error:
        raise UnreadableAudioError(source.path, f"cannot read it ({error.strerror})") from error
    except ValueError as error:
        raise UnreadableAudioError(source.path, str(error)) from error


def stated_length(source: Source) -> Seconds | None:
    """What the header says, or the size implies, of a file with one channel."""
    with (
        suppress(av.FFmpegError, OSError, ValueError, UnreadableAudioError),
        source.opened() as (file,),
        _container(file, layout_of(source)) as container,
    ):
        if [stream.codec_context.channels for stream in _streams(container)] == [1]:
            return (container.duration or 0) / av.time_base
    return None


def _side_by_side(streams: Sequence[Iterator[Floats]]) -> Iterator[Floats]:
    for blocks in zip_longest(*streams, fillvalue=np.zeros((1, 0), np.float32)):
        length = max(block.shape[1] for block in blocks)
        yield np.array([np.pad(block.mean(axis=0), (0, length - block.shape[1])) for block in blocks])


def _container(file: IO[bytes], layout: RawLayout | None) -> av.container.InputContainer:
    file.seek(0)
    if not file.read(1):
        raise ValueError("the file is empty")
    file.seek(0)
    # With no protocol allowed, a playlist that poses as audio cannot open anything else.
    options = {"protocol_whitelist": "none", "max_size": str(BLOCK)} | (layout.options if layout else {})
    return av.open(file, "r", layout.encoding if layout else None, container_options=options)


def _streams(container: av.container.InputContainer) -> list[av.AudioStream]:
    """The audio tracks that FFmpeg has a decoder for. A phone's video may also have its sound in a spatial codec."""
    if not container.streams.audio:
        raise ValueError("it holds no audio")
    if streams := [stream for stream in container.streams.audio if stream.codec_context is not None]:
        return streams
    if container.format.name == "nistsphere":
        raise ValueError("FFmpeg cannot decode this SPHERE coding, such as shortened mu-law: convert it with sph2pipe")
    raise ValueError("its audio is in a format that FFmpeg cannot decode")


class _Cursor(io.RawIOBase):
    """A read position of its own in a file that others read too."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._at, self.name = file, 0, getattr(file, "name", "")

    def read(self, size: int = -1) -> bytes:
        self._file.seek(self._at)
        data, self._at = self._file.read(size), self._file.tell()
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._at)
        self._at = self._file.seek(offset, whence)
        return self._at

    def seekable(self) -> bool:
        return True

    readable = seekable


def _tracks(file: IO[bytes], layout: RawLayout | None, rate: int, stack: ExitStack) -> list[Iterator[Floats]]:
    """The blocks of each audio track. Each has its own demuxer, since the tracks may lie far apart in the file."""

    def opened() -> av.container.InputContainer:
        return stack.enter_context(_container(cast(IO[bytes], _Cursor(file)), layout))

    streams = _streams(first := opened())
    if len(streams) > MAX_CHANNELS:
        raise ValueError(f"it has {len(streams)} audio tracks, and the limit is {MAX_CHANNELS}")
    # One track may begin later than another, and only its first packet is sure to say so.
    firsts = (next(opened().demux(streams=stream.index)) for stream in streams)
    starts = [float((own.pts or 0) * (own.time_base or 0)) for own in firsts] if len(streams) > 1 else [0]
    containers = [first, *(opened() for _ in streams[1:])]
    return [_blocks(own, _streams(own)[n], starts[n] - min(starts), rate) for n, own in enumerate(containers)]


def _check_limits(channels: int, rate: int, seconds: Seconds) -> None:
    if channels > MAX_CHANNELS:
        raise ValueError(f"it has {channels} channels, and the limit is {MAX_CHANNELS}")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise ValueError(f"its rate is {rate:,} Hz, and the limits are {MIN_RATE:,} and {MAX_RATE:,}")
    if seconds > MAX_HOURS * 3600:
        raise ValueError(f"it is longer than the limit of {MAX_HOURS} hours: cut it into several files")


def _blocks(
    container: av.container.InputContainer, stream: av.AudioStream, start: Seconds, new_rate: int
) -> Iterator[Floats]:
    codec, frames = stream.codec_context, _frames(container, stream, start)
    first = next(frames, None)
    # A header can be wrong about these; the first frame cannot.
    channels, rate = (first.layout.nb_channels, first.sample_rate) if first else (codec.channels, codec.sample_rate)
    # An unfinished WAV header can claim any length, so the length is capped by what the file's size allows.
    stated = (container.duration or 0) / av.time_base
    _check_limits(channels, rate, min(stated, 8 * (container.size or 0) / codec.bit_rate) if codec.bit_rate else stated)
    pending, heard = np.zeros((0, channels), np.float32), 0
    # Files that were joined end to end may change their rate or their channels midway.
    forms = groupby(chain([first], frames) if first else (), lambda f: (f.layout.name, f.format.name, f.sample_rate))
    for (*_, rate), alike in forms:
        for samples in _resampled(alike, rate, new_rate, channels):
            heard += len(samples)
            _check_limits(channels, rate, heard / new_rate)
            pending = np.vstack([pending, samples])
            while len(pending) > BLOCK:
                block, pending = np.split(pending, [BLOCK])
                yield np.ascontiguousarray(block.T)
    yield np.ascontiguousarray(pending.T)


def _resampled(frames: Iterable[av.AudioFrame], rate: int, new_rate: int, channels: int) -> Iterator[Floats]:
    """Frames of one form, as (sample, channel)."""
    _check_limits(channels, rate, 0)
    to_float, to_rate = av.AudioResampler("flt", frame_size=BLOCK), soxr.ResampleStream(rate, new_rate, channels)
    for converted in chain.from_iterable(map(to_float.resample, chain(frames, [None]))):
        samples = np.asarray(converted.to_ndarray(), np.float32).reshape(converted.samples, -1)
        samples = np.where(np.abs(samples) <= LARGEST_SAMPLE, samples, 0)
        if samples.shape[1] != channels:
            samples = samples.mean(axis=1, keepdims=True).repeat(channels, axis=1)
        yield samples if rate == new_rate else to_rate.resample_chunk(samples)
    yield to_rate.resample_chunk(np.zeros((0, channels), np.float32), last=True)


def _frames(container: av.container.InputContainer, stream: av.AudioStream, start: Seconds) -> Iterator[av.AudioFrame]:
    """The decoded frames, after `start` of silence. A packet that cannot be decoded becomes silence too, to keep time.

    Such packets come from a file that was cut off, from a stray tag, and from the pauses in AMR, whose discontinuous
    transmission FFmpeg does not decode.
    """
    damage, good, bad, owed = None, 0, 0, start
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError as error:
                damage, bad, frames = error, bad + 1, []
                owed += float((packet.duration or 0) * (stream.time_base or 0))
            if damage and bad > FEW_PACKETS + BAD_SHARE * good and not stream.codec_context.name.startswith("amr"):
                raise ValueError(f"it is damaged ({damage.strerror})")
            for frame in frames:
                assert isinstance(frame, av.AudioFrame)
                yield from _silence(frame, min(owed, MAX_HOURS * 3600))
                frame.pts, good, owed = None, good + 1, 0
                yield frame
    except (av.error.InvalidDataError, av.error.EOFError) as error:
        damage = error
    if damage and not good:
        raise damage


def _silence(like: av.AudioFrame, seconds: Seconds) -> Iterator[av.AudioFrame]:
    for left in range(round(seconds * like.sample_rate), 0, -BLOCK):
        frame = av.AudioFrame(like.format, like.layout, min(left, BLOCK))
        frame.sample_rate = like.sample_rate
        for plane in frame.planes:
            plane.update(bytes([128 * like.format.name.startswith("u8")]) * plane.buffer_size)
        yield frame
