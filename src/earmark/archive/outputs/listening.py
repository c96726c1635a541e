"""An archive's calls as audio to listen to."""

from collections.abc import Iterator

import numpy as np

from earmark.archive.records import Call, Recording
from earmark.audio.decode import read_again
from earmark.core.arrays import Floats
from earmark.core.errors import UnreadableAudioError
from earmark.core.results import Layout, Side
from earmark.core.timeline import FRAME_RATE, HOP, runs
from earmark.core.track import Track

SAMPLE_FRAMES = 8 * FRAME_RATE
PAUSE_FRAMES = 20
LOUDNESS = 1.5  # times a track's usual level


def whole_call(recording: Recording) -> Floats:
    return np.concatenate([_audible(_mixed(chunk)) for chunk in _chunks(recording)])


def voice_sample(call: Call, place: int) -> Floats:
    """A few seconds of a side's longest turns, in which nobody else speaks."""
    sides, clear = call.analysis.sides, runs(call.analysis.heard_alone()[place])
    longest = Side(clear if len(clear) else sides[place].spans, None).longest_turns(4)
    wanted, segments, done = [(round(a * FRAME_RATE) * HOP, round(b * FRAME_RATE) * HOP) for a, b in longest], [], 0
    for chunk in _chunks(call.recording):
        samples = chunk[sides[place].track] if call.analysis.layout is Layout.STEREO else _mixed(chunk)
        spans = [samples[max(start - done, 0) : max(end - done, 0)] for start, end in wanted]
        segments += [np.pad(span, (0, PAUSE_FRAMES * HOP)) for span in spans if len(span)]
        if (done := done + len(samples)) >= wanted[-1][1]:
            break
    return _audible(np.concatenate(segments)[: SAMPLE_FRAMES * HOP])


def _chunks(recording: Recording) -> Iterator[Floats]:
    try:
        yield from read_again(recording.source, recording.digest)
    except UnreadableAudioError:
        raise recording.source.gone_error() from None


def _mixed(channels: Floats) -> Floats:
    """The sum of the channels or, if they cancel because one is inverted, the louder one."""
    mixed: Floats = channels.sum(axis=0)
    return mixed if mixed.var() >= channels.var(axis=1).max() / 2 else channels[channels.var(axis=1).argmax()]


def _audible(samples: Floats) -> Floats:
    return LOUDNESS * np.pad(Track.from_samples(samples).samples, (0, len(samples) % HOP))
