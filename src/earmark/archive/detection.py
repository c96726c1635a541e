"""Running one of the two-wire paper's detectors on recordings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from earmark.archive.records import Call
from earmark.archive.store import Store
from earmark.archive.voices import Voice
from earmark.audio.decode import read_again
from earmark.audio.encode import sample_track
from earmark.audio.source import Source
from earmark.core.arrays import Floats, Ints
from earmark.core.errors import InputError, UnreadableAudioError
from earmark.core.options import DetectorName, Norm
from earmark.core.progress import Progress
from earmark.core.results import Analysis, Layout
from earmark.detectors.paper.front_end import speech_cepstra
from earmark.detectors.paper.model import TwoWireModel
from earmark.detectors.paper.scoring import Enrolment, Panel
from earmark.diarization.pipeline import LEAST_SPEECH, side_tracks

MOST_ENROLLED_SIDES = 8

Sessions = list[tuple[int, Floats]]
"""A voice's cepstra on each occasion, with the number of the call, or 0 for a sample."""


@dataclass(frozen=True)
class Recorded:
    """A call's analysis, and the file that it came from."""

    source: Source
    digest: str
    analysis: Analysis

    @classmethod
    def from_call(cls, call: Call) -> "Recorded":
        return cls(call.recording.source, call.recording.digest, call.analysis)

    def channels(self) -> Floats | None:
        """None if the file has gone or changed."""
        try:
            return np.hstack(list(read_again(self.source, self.digest)))
        except UnreadableAudioError:
            return None


@dataclass(frozen=True)
class FrameDetector:
    model: TwoWireModel
    name: DetectorName
    norm: Norm
    by_side: bool

    def score(
        self, voices: Sequence[Enrolment], calls: Sequence[Recorded], jobs: int | None, progress: Progress
    ) -> Floats:
        """(voice, call) log-likelihood ratios; NaN for a call that cannot be read."""
        panel, scores = Panel(self.model, voices, [self.name]), np.full((len(voices), len(calls)), np.nan)
        for number, raw in enumerate(panel.score_calls(calls, self._sessions, jobs, progress)):
            if len(raw):
                one_side = self._is_split(calls[number].analysis)
                normalised = panel.normalised(raw, self.norm)[:, 0]
                ratios = self.model.calibrated(normalised, self.name, self.norm, one_side=one_side)
                scores[:, number] = logsumexp(ratios, axis=0, b=1 / len(ratios))
        return scores

    def score_left_out(
        self, voices: Sequence[Sessions], calls: Sequence[Recorded], numbers: Ints, jobs: int | None, progress: Progress
    ) -> Floats:
        """As `score`, but a call's own side is left out of the voice. If nothing is left, the call scores 0."""
        own = [(row, call) for row, voice in enumerate(voices) for call in sorted({n for n, _ in voice if n})]
        rests = {(row, call): [session for n, session in voices[row] if n != call] for row, call in own}
        rests = {key: rest for key, rest in rests.items() if rest}
        whole = [[session for _, session in voice] for voice in voices]
        scores = self.score([Enrolment(sessions) for sessions in (*whole, *rests.values())], calls, jobs, progress)
        left_out = dict(zip(rests, scores[len(voices) :], strict=True))
        for row, call in own:
            scores[row, numbers == call] = left_out[row, call][numbers == call] if (row, call) in left_out else 0
        return scores[: len(voices)]

    def _is_split(self, analysis: Analysis) -> bool:
        return self.by_side or analysis.layout is Layout.STEREO

    def _sessions(self, call: Recorded) -> list[Floats]:
        if (channels := call.channels()) is None:
            return []
        sides = side_tracks(channels, call.analysis)
        if not self._is_split(call.analysis):
            return [speech_cepstra(sides[0][0].mel)]
        return [speech_cepstra(track.mel[frames]) for track, frames in sides if frames.sum() >= LEAST_SPEECH]


def enrolled_sessions(voice: Voice, store: Store | None = None) -> Sessions:
    """A voice's sides in the archive are read from their recordings."""
    sessions = [(0, speech_cepstra(sample_track(sample.audio).mel)) for sample in voice.samples]
    for number, side, _ in voice.sides:
        if store is None or len(sessions) >= MOST_ENROLLED_SIDES:
            break
        call = Recorded.from_call(store.calls([number])[0])
        if (channels := call.channels()) is not None:
            track, frames = side_tracks(channels, call.analysis)[side]
            sessions += [(number, speech_cepstra(track.mel[frames]))] if frames.sum() >= LEAST_SPEECH else []
    if not sessions:
        raise InputError(f"this detector needs audio, and no call of '{voice.name}' can be read: enrol a sample")
    return sessions
