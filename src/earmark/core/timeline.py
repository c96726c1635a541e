"""The two forms of "who spoke when": turns in seconds, and masks on a 10 ms frame clock."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from earmark.core.arrays import Ints, Mask

type Seconds = float

SAMPLE_RATE = 8000
FRAME_RATE = 100
NEAR_FRAMES = 10  # speech this near to another voice may hold some of it
HOP = SAMPLE_RATE // FRAME_RATE


@dataclass(frozen=True, order=True, slots=True)
class Turn:
    """A span of one voice in a call."""

    start: Seconds
    end: Seconds
    speaker: str
    confidence: float | None = field(default=None, compare=False)  # the probability that the speaker is right


@dataclass(frozen=True, slots=True)
class Word:
    """Or a whole line, if the recogniser gave no times for its words. It has any space that comes before it."""

    start: Seconds
    end: Seconds
    text: str


def text_of(words: Iterable[Word]) -> str:
    return " ".join("".join(word.text for word in words).split())


def to_frames(seconds: Seconds) -> int:
    return round(seconds * FRAME_RATE)


def runs(mask: Mask) -> Ints:
    """The (start, end) of each run of True, with the end excluded."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def mask_from_runs(spans: Iterable[Sequence[int]] | Ints, frames: int) -> Mask:
    mask = np.zeros(frames, bool)
    for start, end in spans:
        mask[max(start, 0) : max(end, 0)] = True
    return mask


def drop_short(mask: Mask, shortest: int) -> Mask:
    spans = runs(mask)
    return mask_from_runs(spans[spans[:, 1] - spans[:, 0] >= shortest], len(mask))


def fill_gaps(mask: Mask, longest: int) -> Mask:
    """Join runs that lie at most `longest` frames apart."""
    gaps = runs(mask).ravel()[1:-1].reshape(-1, 2)
    return mask | mask_from_runs(gaps[gaps[:, 1] - gaps[:, 0] <= longest], len(mask))


def widen(mask: Mask, frames: int) -> Mask:
    return mask_from_runs(runs(mask) + np.array([-frames, frames]), len(mask))


def clear_of_others(activity: Mask) -> Mask:
    """Each voice's frames that lie over 0.1 s from any other voice. The argument and the result are (voice, frame)."""
    near = np.array([widen(voice, NEAR_FRAMES) for voice in activity])
    clear: Mask = activity & (near.sum(axis=0) == 1)
    return clear


def activity_from_turns(turns: Sequence[Turn], frames: int) -> Mask:
    """(speaker, frame), with the speakers in sorted order."""
    speakers = sorted({turn.speaker for turn in turns})
    return np.array([speech_from_turns([t for t in turns if t.speaker == speaker], frames) for speaker in speakers])


def speech_from_turns(turns: Sequence[Turn], frames: int) -> Mask:
    return mask_from_runs([(to_frames(turn.start), to_frames(turn.end)) for turn in turns], frames)


def format_duration(seconds: Seconds) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 120 else f"{seconds:.0f} s"


def format_clock(seconds: Seconds) -> str:
    return f"{round(seconds) // 60}:{round(seconds) % 60:02d}"


def format_spans(spans: Iterable[tuple[Seconds, Seconds]]) -> str:
    return ", ".join("-".join(map(format_clock, span)) for span in spans)
