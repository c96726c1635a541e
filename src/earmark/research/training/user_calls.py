"""Analysing a user's labelled or stereo calls, to calibrate on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earmark.audio.decode import load_audio
from earmark.core.arrays import Floats
from earmark.core.errors import UnreadableAudioError
from earmark.core.results import Layout, Side
from earmark.core.seams import VoiceModel
from earmark.core.timeline import FRAME_RATE, HOP, Turn, activity_from_turns, clear_of_others
from earmark.core.track import Track
from earmark.research.metrics.outcome import Outcome, is_known
from earmark.research.simulation.line import telephone_line
from earmark.research.training.trials import Trials
from earmark.systems.choice import System

MIN_HALF_FRAMES = 2 * FRAME_RATE
MIN_CROSS_CALL_PAIRS = 10
# Two days of one person lie this much further apart than two halves of a call do, as measured on read speech.
ANOTHER_DAY = 1.4


@dataclass(frozen=True)
class LabelledCall:
    """One of the user's calls, summed and analysed."""

    outcome: Outcome
    halves: dict[str, tuple[Side, Side]]  # by true speaker; the second went down a simulated line too
    named: frozenset[str]  # the speakers whose names hold across calls


def analyse_labelled_call(system: System, unknown: str, call: tuple[Path, list[Turn] | None]) -> LabelledCall | None:
    path, labels = call
    try:
        channels = load_audio(path)
    except UnreadableAudioError:
        return None
    pipeline = replace(system.pipeline(), segments_below=0)
    if labels is None:
        by_channel = replace(pipeline, voiceprints=False).analyse(channels) if len(channels) == 2 else None
        if not by_channel or by_channel.layout is not Layout.STEREO:
            return None
    turns = by_channel.turns() if labels is None and by_channel else labels or []
    track = Track.from_samples(channels.mean(axis=0))
    if (
        track.frames < FRAME_RATE
        or not (analysis := pipeline.analyse_mono(track, pipeline.detector.detect(track))).sides
    ):
        return None
    names, rng = sorted({turn.speaker for turn in turns}), np.random.default_rng(track.frames)
    spoken = zip(names, clear_of_others(activity_from_turns(turns, track.frames)), strict=True)
    halves = {
        name: _halves(pipeline.voice, track.samples.reshape(-1, HOP)[frames], rng)
        for name, frames in spoken
        if frames.sum() >= 2 * MIN_HALF_FRAMES
    }
    named = frozenset(name for name in names if labels and is_known(name, unknown))
    return LabelledCall(Outcome.from_analysis(analysis, turns), halves, named)


def trials_from_calls(calls: Sequence[LabelledCall], *, across_calls: bool) -> Trials:
    if across_calls:
        found = [
            (number, name, call.outcome.sides[side], True)
            for number, call in enumerate(calls)
            for name, side in call.outcome.side_of.items()
            if side is not None and name in call.named
        ]
    else:
        found = [
            (number, name if name in call.named else f"{number} {name}", half, name in call.named)
            for number, call in enumerate(calls)
            for name, halves in call.halves.items()
            for half in halves
        ]
    numbers, named = np.array([row[0] for row in found], int), np.array([row[3] for row in found], bool)
    speakers = np.unique([row[1] for row in found], return_inverse=True)[1]
    same, together = speakers[:, None] == speakers, numbers[:, None] == numbers
    # Without names, only the two people of one call are sure to be two.
    known = together | (np.outer(named, named) & (across_calls | ~same))
    fair = known & ~np.eye(len(found), dtype=bool)
    return Trials([row[2] for row in found], speakers, numbers, fair, 1 if across_calls else ANOTHER_DAY)


def has_repeat_callers(calls: Sequence[LabelledCall]) -> bool:
    counts = Counter(name for call in calls for name in call.named if call.outcome.side_of.get(name) is not None)
    return sum(count * (count - 1) // 2 for count in counts.values()) >= MIN_CROSS_CALL_PAIRS and len(counts) > 1


def _halves(voice: VoiceModel, frames: Floats, rng: np.random.Generator) -> tuple[Side, Side]:
    first, second = (half.ravel() for half in np.array_split(frames, 2))
    early, late = (
        Side(np.array([[0, track.frames]]), voice.voiceprint(track, np.ones(track.frames, bool)))
        for track in map(Track.from_samples, (first, telephone_line(second, rng)))
    )
    return early, late
