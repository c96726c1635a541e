"""One call, from samples to sides with voiceprints. Nothing here touches a file or another call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark.audio.fingerprint import fingerprint
from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.results import Analysis, Layout, Side
from earmark.core.seams import Diarizer, Refiner, SpeechDetector, Split, VoiceModel
from earmark.core.timeline import (
    FRAME_RATE,
    SAMPLE_RATE,
    Turn,
    activity_from_turns,
    clear_of_others,
    drop_short,
    mask_from_runs,
    runs,
    speech_from_turns,
)
from earmark.core.track import Track
from earmark.diarization.confidence import ConfidenceModel, Verdict
from earmark.diarization.counting import SUSPECT_BELOW, VoiceCounter
from earmark.speech.echo import distinct_tracks, without_echo

MIN_SPEECH = FRAME_RATE  # frames that a call needs, and that a voiceprint needs
MIN_SIDE = 25
SHORTEST_TURN = 8
MIN_CHANNEL_SHARE = 0.01
SECOND_PASS_BELOW = 0.7
SOUND_SPLIT = 0.2  # the confidence from which a split in two counts as having found two
SEGMENTS_BELOW = 0.7
SHORTEST_SEGMENT, LONGEST_SEGMENT = 80, 350  # frames
MAX_SEGMENTS = 24
TOO_MANY_VOICES = "its voices change too often for one call: cut it into the calls that it holds"


@dataclass(frozen=True)
class Given:
    """What the user already knows of a call. Its speakers are used only if `whole` is set."""

    turns: Sequence[Turn]
    whole: bool = False


@dataclass(frozen=True)
class Pipeline:
    detector: SpeechDetector
    diarizer: Diarizer
    confidence_model: ConfidenceModel
    voice: VoiceModel | None  # None when only the turns are wanted
    refiner: Refiner | None = None  # without one there is no second pass, and no third voice
    channel_detector: SpeechDetector | None = None  # a quicker one, for stereo
    speakers: int | None = None  # in each call, if the user knows
    second_pass_below: float = SECOND_PASS_BELOW
    segments_below: float = SEGMENTS_BELOW  # the confidence under which single turns get voiceprints too

    def analyse(
        self, channels: Floats, given: Given | None = None, *, seeds: Sequence[Ints] = (), single_pass: bool = False
    ) -> Analysis:
        """Find the speech in (channel, sample) audio, diarize it, and give each side a voiceprint.

        `seeds` holds some (start, end) spans of each of two voices, and the split then starts from these alone.
        `single_pass` bounds the time: there is no second pass and no segment gets a voiceprint, and a side that
        seems to hold two people is not split again but makes the confidence 0.
        """
        seconds = channels.shape[1] / SAMPLE_RATE
        if seconds * FRAME_RATE < MIN_SPEECH:
            return Analysis(seconds, reason="the recording is shorter than a second")
        if given and not given.turns:
            return Analysis(seconds, reason="no speech is given for it")
        if given and given.whole:
            track = Track.from_samples(channels.mean(axis=0))
            activity = activity_from_turns(given.turns, track.frames)
            return Analysis(seconds, Layout.GIVEN, _in_order(self._sides(track, activity)), 1.0)
        tracks, live = distinct_tracks(channels), 0
        known = speech_from_turns(given.turns, tracks[0].frames) if given else None
        if len(tracks) == 2:
            activity = self._split_by_channel(*tracks) & (True if known is None else known)
            talk = activity.sum(axis=1)
            if talk.min() > max(MIN_SIDE, MIN_CHANNEL_SHARE * talk.max()) and talk.sum() >= MIN_SPEECH:
                return self._analyse_stereo(tracks, activity, seconds, single_pass=single_pass)
            live = int(talk.argmax())
        speech = self.detector.detect(tracks[live]) if known is None else known
        analysis = self.analyse_mono(tracks[live], speech, seeds=seeds, single_pass=single_pass)
        return replace(analysis, sides=tuple(replace(side, track=live) for side in analysis.sides))

    def analyse_mono(
        self, track: Track, speech: Mask, *, seeds: Sequence[Ints] = (), single_pass: bool = False
    ) -> Analysis:
        """As `analyse`, for one track whose speech has been found."""
        seconds = track.frames / FRAME_RATE
        if speech.sum() < MIN_SPEECH:
            return Analysis(seconds, reason="it holds less than a second of speech")
        if self.speakers == 1:
            return Analysis(seconds, Layout.MONO, self._sides(track, speech[None]), 1.0)
        split, verdict = self._best_split(track, speech, seeds, single_pass=single_pass)
        unsure = verdict.confidence < self.segments_below and not single_pass
        segments = self._segments(track, split.activity) if unsure else ()
        activity = speech[None] if verdict.one_voice else split.activity
        before = np.ones(track.frames) if verdict.one_voice or split.certainty is None else split.certainty
        voices, certainty = (activity, before) if single_pass else self._divide(track, activity, before, self.speakers)
        confidence, reason = verdict.confidence, verdict.reason
        if len(voices) > len(activity):
            confidence *= _probability_clean((before - certainty)[speech])
            reason = f"it has {len(voices)} voices to tell apart"
        if single_pass and self._hides_voices(track, voices):
            confidence, reason = 0, TOO_MANY_VOICES
        sides = [
            replace(side, confidences=np.full(len(side.spans), confidence))
            if verdict.one_voice
            else replace(side, confidences=self.confidence_model.rate_turns(side.spans, certainty, verdict.measures))
            for side in self._sides(track, voices)
        ]
        return Analysis(seconds, Layout.MONO, _in_order(sides), confidence, reason, verdict.measures, segments)

    def analyse_as_published(self, track: Track, speech: Mask) -> Analysis:
        """The diarizer's own split in two, as the papers have it: nothing is merged, dropped or split again."""
        split = self.diarizer.split(track, speech)
        verdict, sides = self.confidence_model.assess(track, split), _in_order(self._sides(track, split.activity))
        return Analysis(
            track.frames / FRAME_RATE, Layout.MONO, sides, verdict.confidence, verdict.reason, verdict.measures
        )

    def _best_split(
        self, track: Track, speech: Mask, seeds: Sequence[Ints], *, single_pass: bool
    ) -> tuple[Split, Verdict]:
        """The diarizer's split or, if that is unsure, the best of up to two more from the refiner."""
        if self.refiner and seeds:
            seeded = np.array([mask_from_runs(spans, track.frames) for spans in seeds])
            return self._assessed(track, self.refiner.resplit(track, speech, seeded))
        tries = [self._assessed(track, self.diarizer.split(track, speech))]
        if self.refiner and not single_pass and _two_voice_confidence(tries[0]) < self.second_pass_below:
            tries.append(self._assessed(track, self.refiner.resplit(track, speech, None)))
            if max(map(_two_voice_confidence, tries)) < self.second_pass_below:
                rare = self._assessed(track, self.refiner.split_off_rare(track, speech))
                # A confident verdict of one voice from another start does not outweigh a sound split in two.
                if _two_voice_confidence(rare) > max(SOUND_SPLIT, *map(_two_voice_confidence, tries)):
                    return rare
        return max(tries, key=lambda judged: (_two_voice_confidence(judged) > SOUND_SPLIT, judged[1].confidence))

    def _assessed(self, track: Track, split: Split) -> tuple[Split, Verdict]:
        split = replace(split, activity=np.array([drop_short(voice, SHORTEST_TURN) for voice in split.activity]))
        confidence_model = (
            replace(self.confidence_model, sure_of_one_voice=np.inf) if self.speakers else self.confidence_model
        )
        return split, confidence_model.assess(track, split)

    def _divide(self, track: Track, activity: Mask, certainty: Floats, wanted: int | None) -> tuple[Mask, Floats]:
        if not self.refiner:
            return activity, certainty
        return VoiceCounter(self.refiner, self.confidence_model).divide(track, activity, certainty, wanted)

    def _hides_voices(self, track: Track, activity: Mask) -> bool:
        """Whether any side seems to hold two people."""
        if not self.refiner or self.speakers:
            return False
        counter = VoiceCounter(self.refiner, self.confidence_model)
        return any(counter.least_internal_score(track, own)[0] < SUSPECT_BELOW for own in clear_of_others(activity))

    def _analyse_stereo(
        self, tracks: Sequence[Track], activity: Mask, seconds: float, *, single_pass: bool
    ) -> Analysis:
        """Each channel is a side, unless it holds two people in turn."""
        wanted: list[int | None] = [None, None]
        if self.speakers and self.refiner:
            counter = VoiceCounter(self.refiner, self.confidence_model)
            mixed = np.argmin([counter.least_internal_score(*own)[0] for own in zip(tracks, activity, strict=True)])
            wanted = [max(self.speakers - 1, 1) if channel == mixed else 1 for channel in (0, 1)]
        sides, confidence = list[Side](), 1.0
        for channel, (track, speech) in enumerate(zip(tracks, activity, strict=True)):
            voices = speech[None]
            certainty: Floats = np.ones(track.frames)
            if not single_pass:
                voices, certainty = self._divide(track, voices, certainty, wanted[channel])
            for side in self._sides(track, voices):
                means = np.array([certainty[start:end].mean() for start, end in side.spans])
                sides.append(replace(side, track=channel, confidences=means))
            unresolved = single_pass and self._hides_voices(track, voices)
            confidence *= 0 if unresolved else _probability_clean(1 - certainty[speech])
        return Analysis(seconds, Layout.STEREO, _in_order(sides), confidence, "a channel holds more than one voice")

    def _split_by_channel(self, left: Track, right: Track) -> Mask:
        on_left, on_right = map((self.channel_detector or self.detector).detect, (left, right))
        return np.array([without_echo(left, on_left, right, on_right), without_echo(right, on_right, left, on_left)])

    def _sides(self, track: Track, activity: Mask) -> tuple[Side, ...]:
        return tuple(
            Side(
                runs(spoken),
                self.voice.voiceprint(track, clear) if self.voice and clear.sum() >= MIN_SPEECH else None,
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
        if not (spans and self.voice):
            return ()
        chosen = [max(near, key=np.ptp)[None] for near in np.array_split(spans, min(len(spans), MAX_SEGMENTS))]
        return tuple(Side(span, self.voice.voiceprint(track, mask_from_runs(span, track.frames))) for span in chosen)


def _two_voice_confidence(judged: tuple[Split, Verdict]) -> float:
    return 0 if judged[1].one_voice else judged[1].confidence


def _in_order(sides: Sequence[Side]) -> tuple[Side, ...]:
    return tuple(sorted(sides, key=lambda side: side.spans[0, 0]))


def _probability_clean(doubt: Floats) -> float:
    """A confidence for splits that no regression was fitted to.

    It is 0.5 if 2% of the frames are expected to be wrong.
    """
    return float(1 / (1 + (doubt.mean() / 0.02) ** 2))


def side_tracks(channels: Floats, analysis: Analysis) -> list[tuple[Track, Mask]]:
    """For each side of an earlier analysis of `channels`: its track, and the frames in which it speaks alone there."""
    tracks = (
        [Track.from_samples(channels.mean(axis=0))] if analysis.layout is Layout.GIVEN else distinct_tracks(channels)
    )
    activity = np.array([mask_from_runs(side.spans, tracks[0].frames) for side in analysis.sides])
    own = np.array([side.track for side in analysis.sides])
    for track in set(own.tolist()):
        activity[own == track] = clear_of_others(activity[own == track])
    return [(tracks[side.track], frames) for side, frames in zip(analysis.sides, activity, strict=True)]
