"""One call, from samples to sides with voiceprints. Nothing here touches a file or another call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark.audio.fingerprint import fingerprint
from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.results import Analysis, Layout, Side
from earmark.core.seams import Diarizer, SpeechDetector, Split, VoiceModel
from earmark.core.timeline import (
    FRAME_RATE,
    SAMPLE_RATE,
    Turn,
    activity_from_turns,
    clear_of_others,
    mask_from_runs,
    runs,
    speech_from_turns,
)
from earmark.core.track import Track
from earmark.diarization.confidence import ConfidenceRegressions, weakest_point
from earmark.diarization.joining import join_across_channels, with_sides
from earmark.speech.echo import distinct_tracks, without_echo
from earmark.speech.pauses import bridge_pauses
from earmark.voice.scorer import Scorer

MIN_SPEECH = FRAME_RATE  # frames that a call needs, and that a voiceprint needs
MIN_SIDE = 25
MIN_CHANNEL_SHARE = 0.01
SEGMENTS_BELOW = 0.5
SHORTEST_SEGMENT, LONGEST_SEGMENT = 80, 350  # frames
MAX_SEGMENTS = 24


@dataclass(frozen=True)
class Given:
    """What the user already knows of a call. Its speakers are used only if `whole` is set."""

    turns: Sequence[Turn]
    whole: bool = False
    layout: Layout = Layout.GIVEN
    tracks: Sequence[int] = ()  # unless the layout is mixed down, each speaker's. The speakers are then "0000" and on


@dataclass(frozen=True)
class Pipeline:
    detector: SpeechDetector
    diarizer: Diarizer
    regressions: ConfidenceRegressions
    voice: VoiceModel
    scorer: Scorer
    # For a channel of a stereo call, each is tried unless the one before found one voice. With none, it is one side.
    channel_diarizers: Sequence[tuple[Diarizer, ConfidenceRegressions]] = ()
    voiceprints: bool = True  # False when only the turns are wanted
    speakers: int | None = None  # in each call, if the user knows
    segments_below: float = SEGMENTS_BELOW  # the confidence under which single turns get voiceprints too

    def analyse(self, channels: Floats, given: Given | None = None, *, seeds: Sequence[Ints] = ()) -> Analysis:
        """Find the speech in (channel, sample) audio, diarize it, and give each side a voiceprint.

        `seeds` holds some (start, end) spans of each voice, and the split then starts from these.
        """
        seconds = channels.shape[1] / SAMPLE_RATE
        if seconds * FRAME_RATE < MIN_SPEECH:
            return Analysis(seconds, reason="the recording is shorter than a second")
        if given and not given.turns:
            return Analysis(seconds, reason="no speech is given for it")
        if given and given.whole:
            return with_sides(Analysis(seconds, given.layout, confidence=1.0), self._given_sides(channels, given))
        tracks, live = distinct_tracks(channels), 0
        known = speech_from_turns(given.turns, tracks[0].frames) if given else None
        if len(tracks) == 2:
            activity = self._split_by_channel(*tracks) & (True if known is None else known)
            talk = activity.sum(axis=1)
            if talk.min() > max(MIN_SIDE, MIN_CHANNEL_SHARE * talk.max()) and talk.sum() >= MIN_SPEECH:
                return self._analyse_stereo(tracks, activity, seconds)
            live = int(talk.argmax())
        speech = self.detector.detect(tracks[live]) if known is None else known
        analysis = self.analyse_mono(tracks[live], speech, seeds=seeds, exact=known is not None)
        return replace(analysis, sides=tuple(replace(side, track=live) for side in analysis.sides))

    def analyse_mono(self, track: Track, speech: Mask, *, seeds: Sequence[Ints] = (), exact: bool = False) -> Analysis:
        """As `analyse`, for one track whose speech has been found. If that is `exact`, no turn bridges a pause."""
        seconds = track.frames / FRAME_RATE
        if speech.sum() < MIN_SPEECH:
            return Analysis(seconds, reason="it holds less than a second of speech")

        def bridged(activity: Mask) -> Mask:
            return activity if exact else np.array([bridge_pauses(track, voice) for voice in activity])

        if self.speakers == 1:
            return Analysis(seconds, Layout.MONO, self._sides(track, bridged(speech[None])), 1.0)
        seeded = np.array([mask_from_runs(spans, track.frames) for spans in seeds]) if seeds else None
        split = self.diarizer.split(track, speech, self.speakers, seeded)
        split = replace(split, activity=bridged(split.activity))
        confidence, sides = self.regressions.rate_call(split), self._rated_sides(track, split, self.regressions)
        segments = self._segments(track, split.activity) if confidence < self.segments_below else ()
        analysis = Analysis(seconds, Layout.MONO, (), confidence, weakest_point(split), split.measures, segments)
        return with_sides(analysis, sides)

    def _given_sides(self, channels: Floats, given: Given) -> list[Side]:
        tracks, sides = _tracks(channels, given.layout), []
        on = [min(given.tracks[int(t.speaker)], len(tracks) - 1) if given.tracks else 0 for t in given.turns]
        for number in sorted(set(on)):
            turns = [turn for turn, own in zip(given.turns, on, strict=True) if own == number]
            activity = activity_from_turns(turns, tracks[number].frames)
            sides += [replace(side, track=number) for side in self._sides(tracks[number], activity)]
        return sides

    def _analyse_stereo(self, tracks: Sequence[Track], activity: Mask, seconds: float) -> Analysis:
        """Each channel is diarized alone. The call is clean if both are."""
        channels = [self._analyse_channel(*own, None) for own in zip(tracks, activity, strict=True)]
        if not self.voiceprints and len(channels[0].sides) + len(channels[1].sides) > 2:
            return replace(self, voiceprints=True)._analyse_stereo(tracks, activity, seconds)  # joining needs them
        sides = join_across_channels(channels[0].sides, channels[1].sides, self.scorer)
        if self.speakers and len(sides) != max(self.speakers, 2):
            plainer = min((0, 1), key=lambda n: (len(channels[n].sides), -(channels[n].confidence or 0)))
            kept = max(min(len(channels[plainer].sides), self.speakers // 2), 1)
            counts = [kept if n == plainer else max(self.speakers - kept, 1) for n in (0, 1)]
            channels = [self._analyse_channel(*own) for own in zip(tracks, activity, counts, strict=True)]
            sides = [replace(side, track=n) for n, channel in enumerate(channels) for side in channel.sides]
        weakest = min(channels, key=lambda channel: channel.confidence or 0)
        confidence = float(np.prod([channel.confidence or 0 for channel in channels]))
        return with_sides(Analysis(seconds, Layout.STEREO, (), confidence, f"on one channel, {weakest.reason}"), sides)

    def _analyse_channel(self, track: Track, speech: Mask, voices: int | None) -> Analysis:
        if voices == 1 or not self.channel_diarizers:
            return Analysis(sides=self._sides(track, speech[None]), confidence=1.0)
        for diarizer, regressions in self.channel_diarizers:
            split = diarizer.split(track, speech, voices)
            confidence = regressions.rate_call(split)
            if len(split.activity) == 1:
                break
        sides = self._rated_sides(track, split, regressions)
        return Analysis(sides=sides, confidence=confidence, reason=weakest_point(split))

    def _split_by_channel(self, left: Track, right: Track) -> Mask:
        on_left, on_right = map(self.detector.detect, (left, right))
        own = without_echo(left, on_left, right, on_right), without_echo(right, on_right, left, on_left)
        return np.array(list(map(bridge_pauses, (left, right), own, strict=True)))

    def _rated_sides(self, track: Track, split: Split, regressions: ConfidenceRegressions) -> tuple[Side, ...]:
        sides = self._sides(track, split.activity)
        return tuple(replace(side, confidences=regressions.rate_turns(side.spans, split)) for side in sides)

    def _sides(self, track: Track, activity: Mask) -> tuple[Side, ...]:
        return tuple(
            Side(
                runs(spoken),
                self.voice.voiceprint(track, clear) if self.voiceprints and clear.sum() >= MIN_SPEECH else None,
                fingerprint=fingerprint(track.mel, spoken),
            )
            for spoken, clear in zip(activity, clear_of_others(activity), strict=True)
            if spoken.any()
        )

    def _segments(self, track: Track, activity: Mask) -> tuple[Side, ...]:
        """Single turns from all over the call, each with its own voiceprint.

        Search and repair use them if the split is bad.
        """
        spans = []
        for start, end in sorted(span for voice in clear_of_others(activity) for span in runs(voice).tolist()):
            edges = np.linspace(start, end, 1 - (start - end) // LONGEST_SEGMENT).astype(int)
            spans += list(np.column_stack([edges[:-1], edges[1:]])) if end - start >= SHORTEST_SEGMENT else []
        if not (spans and self.voiceprints):
            return ()
        chosen = [max(near, key=np.ptp)[None] for near in np.array_split(spans, min(len(spans), MAX_SEGMENTS))]
        return tuple(Side(span, self.voice.voiceprint(track, mask_from_runs(span, track.frames))) for span in chosen)


def _tracks(channels: Floats, layout: Layout | None) -> list[Track]:
    return [Track.from_samples(channels.mean(axis=0))] if layout and layout.is_mixed_down else distinct_tracks(channels)


def side_tracks(channels: Floats, analysis: Analysis) -> list[tuple[Track, Mask]]:
    """For each side of an earlier analysis of `channels`: its track, and the frames in which it speaks alone there."""
    tracks = _tracks(channels, analysis.layout)
    activity = np.array([mask_from_runs(side.spans, tracks[0].frames) for side in analysis.sides])
    own = np.array([side.track for side in analysis.sides])
    for track in set(own.tolist()):
        activity[own == track] = clear_of_others(activity[own == track])
    return [(tracks[side.track], frames) for side, frames in zip(analysis.sides, activity, strict=True)]
