"""One call, from samples to sides with voiceprints. Nothing here touches a file or another call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark.arrays import Floats, Mask
from earmark.audio.track import Track
from earmark.diarizers.channels import are_copies, cancel_echo, without_echo
from earmark.diarizers.confidence import Judge
from earmark.results import Analysis, Layout, Side
from earmark.seams import Diarizer, SpeechDetector, VoiceModel
from earmark.timeline import (
    FRAME_RATE,
    SAMPLE_RATE,
    Turn,
    activity_from_turns,
    clear_of_others,
    drop_short,
    runs,
    speech_from_turns,
)

LEAST_SPEECH = FRAME_RATE  # frames that a call needs, and that a voiceprint needs
LEAST_SIDE = 25
SHORTEST_TURN = 8
LEAST_CHANNEL_SHARE = 0.01


@dataclass(frozen=True)
class Given:
    """What the user already knows of a call. Its speakers are used only if `whole` is set."""

    turns: Sequence[Turn]
    whole: bool = False


@dataclass(frozen=True)
class Pipeline:
    detector: SpeechDetector
    diarizer: Diarizer
    judge: Judge
    voice: VoiceModel | None  # None when only the turns are wanted

    def analyse(self, channels: Floats, given: Given | None = None) -> Analysis:
        seconds = channels.shape[1] / SAMPLE_RATE
        if seconds * FRAME_RATE < LEAST_SPEECH:
            return Analysis(seconds, reason="the recording is shorter than a second")
        if given and given.whole:
            track = Track.from_samples(channels.mean(axis=0))
            activity = activity_from_turns(given.turns, track.frames)
            return Analysis(seconds, Layout.GIVEN, self._sides([track] * len(activity), activity), 1.0)
        tracks = _distinct_tracks(channels)
        known = speech_from_turns(given.turns, tracks[0].frames) if given else None
        if len(tracks) == 2:
            activity = self._split_by_channel(*tracks) & (True if known is None else known)
            talk = activity.sum(axis=1)
            if talk.min() > max(LEAST_SIDE, LEAST_CHANNEL_SHARE * talk.max()) and talk.sum() >= LEAST_SPEECH:
                return Analysis(seconds, Layout.STEREO, self._sides(tracks, activity), 1.0)
            tracks = [tracks[int(talk.argmax())]]
        return self.analyse_mono(tracks[0], self.detector.detect(tracks[0]) if known is None else known)

    def analyse_mono(self, track: Track, speech: Mask) -> Analysis:
        seconds = track.frames / FRAME_RATE
        if speech.sum() < LEAST_SPEECH:
            return Analysis(seconds, reason="it holds less than a second of speech")
        split = self.diarizer.split(track, speech)
        activity = np.array([drop_short(voice, SHORTEST_TURN) for voice in split.activity])
        verdict = self.judge.assess(track, replace(split, activity=activity))
        if verdict.one_voice:
            activity = speech[None]
        sides = self._sides([track] * len(activity), activity)
        return Analysis(seconds, Layout.MONO, sides, verdict.confidence, verdict.reason, verdict.measures)

    def _split_by_channel(self, left: Track, right: Track) -> Mask:
        on_left, on_right = self.detector.detect(left), self.detector.detect(right)
        return np.array([without_echo(left, on_left, right, on_right), without_echo(right, on_right, left, on_left)])

    def _sides(self, tracks: Sequence[Track], activity: Mask) -> tuple[Side, ...]:
        # On its own channel, a voice is clear even while the other talks.
        clear = clear_of_others(activity) if len(set(tracks)) == 1 else activity
        sides = [
            Side(
                runs(spoken),
                self.voice.voiceprint(track, usable) if self.voice and usable.sum() >= LEAST_SPEECH else None,
            )
            for track, spoken, usable in zip(tracks, activity, clear, strict=True)
            if spoken.any()
        ]
        return tuple(sorted(sides, key=lambda side: side.spans[0, 0]))


def _distinct_tracks(channels: Floats) -> list[Track]:
    if len(channels) != 2:
        return [Track.from_samples(channels.mean(axis=0))]
    tracks = [Track.from_samples(samples) for samples in channels]
    if are_copies(*tracks):
        return [tracks[int(channels.var(axis=1).argmax())]]
    return [cancel_echo(*tracks), cancel_echo(*tracks[::-1])]
