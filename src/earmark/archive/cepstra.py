"""Reading samples and stored calls again as MFCCs, for the detectors that score frames."""

import numpy as np

from earmark.archive.records import Call, Sample
from earmark.audio.decode import read_again
from earmark.audio.encode import sample_track
from earmark.audio.source import Source
from earmark.core.arrays import Floats, Mask
from earmark.core.detector import CallCepstra
from earmark.core.errors import UnreadableAudioError
from earmark.core.results import Analysis, Layout
from earmark.core.track import Track
from earmark.detectors.paper.front_end import speech_cepstra
from earmark.diarization.pipeline import MIN_SPEECH, side_tracks


def sample_cepstra(sample: Sample) -> Floats:
    return speech_cepstra(sample_track(sample.audio).mel)


def side_cepstra(call: Call, side: int) -> Floats | None:
    """None if the recording has gone or changed, or the side is too brief."""
    if not (sides := _side_tracks(call.recording.source, call.recording.digest, call.analysis)):
        return None
    track, frames = sides[side]
    return speech_cepstra(track.mel[frames]) if frames.sum() >= MIN_SPEECH else None


def call_cepstra(source: Source, digest: str, analysis: Analysis, *, by_side: bool) -> CallCepstra | None:
    """A stereo call is always taken side by side. None if the recording has gone or changed."""
    if not (sides := _side_tracks(source, digest, analysis)):
        return None
    if not (by_side or analysis.layout is Layout.STEREO):
        return CallCepstra([speech_cepstra(sides[0][0].mel)], by_side=False)
    sessions = [speech_cepstra(track.mel[frames]) for track, frames in sides if frames.sum() >= MIN_SPEECH]
    return CallCepstra(sessions, by_side=True)


def _side_tracks(source: Source, digest: str, analysis: Analysis) -> list[tuple[Track, Mask]]:
    try:
        return side_tracks(np.hstack(list(read_again(source, digest))), analysis)
    except UnreadableAudioError:
        return []
