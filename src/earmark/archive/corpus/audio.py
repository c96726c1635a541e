"""A call's audio for a corpus: whole tracks for the manifests, clips, and redacted calls."""

import wave
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.archive.records import Recording
from earmark.audio.decode import read_again, read_original
from earmark.audio.encode import to_pcm, wav_writer
from earmark.core.arrays import Floats
from earmark.core.errors import UnreadableAudioError
from earmark.core.results import Layout
from earmark.core.timeline import SAMPLE_RATE, Seconds, Turn, mask_from_runs
from earmark.speech.echo import distinct_tracks

ALL_CHANNELS = -1  # as a track: the recording itself


@dataclass(frozen=True)
class Cut:
    path: Path
    track: int
    start: Seconds = 0
    end: Seconds = 1e9
    only: Sequence[Turn] | None = None  # all else is silenced

    def silenced(self, samples: Floats, offset: int, rate: int) -> Floats:
        """`samples` are (channel, sample), and begin `offset` samples into the call."""
        if self.only is None:
            return samples
        spans = np.rint(rate * np.array([[turn.start, turn.end] for turn in self.only])).astype(int)
        return samples * mask_from_runs(spans - offset, samples.shape[1])


@dataclass(frozen=True)
class CutList:
    recording: Recording
    layout: Layout | None
    cuts: Sequence[Cut]
    original: bool  # at the recording's own rate and level, and not as it was analysed


def write_cuts(order: CutList) -> tuple[int, int] | None:
    """Returns the number of samples in a track and their rate, or None if the recording has gone or changed."""
    done, rate, writers = 0, 0, dict[Path, wave.Wave_write]()
    for folder in {cut.path.parent for cut in order.cuts}:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with ExitStack() as stack:
            for tracks, rate in _original_tracks(order) if order.original else _analysed_tracks(order):
                length = tracks[0].shape[1]
                for cut in order.cuts:
                    start, end = (round(at * rate) - done for at in (cut.start, cut.end))
                    if start < length and end > 0:
                        samples = cut.silenced(tracks[cut.track], done, rate)[:, max(start, 0) : end]
                        if cut.path not in writers:
                            writers[cut.path] = stack.enter_context(wav_writer(cut.path, rate, len(samples)))
                        writers[cut.path].writeframes(to_pcm(samples.T))
                        if end <= length:
                            writers[cut.path].close()  # a long call has more clips than a process may have open files
                done += length
    except UnreadableAudioError:
        return None
    return (done, rate) if done else None


def _analysed_tracks(order: CutList) -> Iterator[tuple[list[Floats], int]]:
    for chunk in read_again(order.recording.source, order.recording.digest):
        tracks = distinct_tracks(chunk.mean(axis=0)[None] if order.layout and order.layout.is_mixed_down else chunk)
        padded = [np.pad(track.samples, (0, chunk.shape[1] - len(track.samples)))[None] for track in tracks]
        yield [padded[0], padded[-1], chunk], SAMPLE_RATE


def _original_tracks(order: CutList) -> Iterator[tuple[list[Floats], int]]:
    source, digest = order.recording.source, order.recording.digest
    channels = [0, 1]
    for number, (block, rate) in enumerate(read_original(source, digest)):
        if len(block) != 2 or (order.layout and order.layout.is_mixed_down):
            mixed = block.mean(axis=0, keepdims=True)
            yield [mixed, mixed, block], rate
            continue
        if not number and order.layout is Layout.MONO:  # if the channels were copies, the louder one was track 0
            chunk = next(read_again(source, digest))
            channels[0] = int(chunk.var(axis=1).argmax()) * (len(distinct_tracks(chunk)) == 1)
        yield [block[channels[0]][None], block[channels[1]][None], block], rate
