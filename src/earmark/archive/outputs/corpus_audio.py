"""A call's audio for a corpus: whole tracks for the manifests, and clips."""

import wave
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from earmark.archive.records import Recording
from earmark.audio.decode import read_again
from earmark.audio.encode import to_pcm, wav_writer
from earmark.core.arrays import Floats
from earmark.core.errors import UnreadableAudioError
from earmark.core.timeline import SAMPLE_RATE, Seconds, Turn, mask_from_runs
from earmark.speech.echo import distinct_tracks


@dataclass(frozen=True)
class Cut:
    path: Path
    track: int
    start: Seconds = 0
    end: Seconds = 1e9
    only: tuple[Turn, ...] = field(default=(), compare=False)  # if there are any, all else is silenced

    def silenced(self, samples: Floats, offset: int) -> Floats:
        """`samples` begin `offset` samples into the call."""
        if not self.only:
            return samples
        spans = np.rint([[turn.start * SAMPLE_RATE, turn.end * SAMPLE_RATE] for turn in self.only]).astype(int)
        return samples * mask_from_runs((spans - offset).clip(0), len(samples))


@dataclass(frozen=True)
class CutList:
    recording: Recording
    mixed_down: bool
    cuts: Sequence[Cut]


def write_cuts(order: CutList) -> int | None:
    """Write the cuts. Returns the number of samples in a track, or None if the recording has gone or changed."""
    done, writers = 0, dict[Cut, wave.Wave_write]()
    try:
        with ExitStack() as stack:
            for tracks in _tracks(order):
                for cut in order.cuts:
                    start, end = (round(at * SAMPLE_RATE) - done for at in (cut.start, cut.end))
                    if start < len(tracks[0]) and end > 0:
                        cut.path.parent.mkdir(parents=True, exist_ok=True)
                        writer = writers[cut] = writers.get(cut) or stack.enter_context(wav_writer(cut.path))
                        samples = cut.silenced(tracks[min(cut.track, len(tracks) - 1)], done)
                        writer.writeframes(to_pcm(samples[max(start, 0) : end]))
                        if end <= len(tracks[0]):
                            writer.close()  # a long call has more clips than a process may have open files
                done += len(tracks[0])
    except UnreadableAudioError:
        return None
    return done or None


def _tracks(order: CutList) -> Iterator[list[Floats]]:
    for chunk in read_again(order.recording.source, order.recording.digest):
        tracks = distinct_tracks(chunk.mean(axis=0)[None] if order.mixed_down else chunk)
        yield [np.pad(track.samples, (0, chunk.shape[1] - len(track.samples))) for track in tracks]
