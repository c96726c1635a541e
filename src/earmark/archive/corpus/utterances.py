"""Cutting turns into utterances: spans of one voice alone, which begin and end between words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Ints, Mask
from earmark.core.results import Analysis
from earmark.core.timeline import (
    FRAME_RATE,
    NEAR_FRAMES,
    Seconds,
    Turn,
    Word,
    mask_from_runs,
    runs,
    text_of,
    to_frames,
    widen,
)

FOREIGN_FRAMES = 30  # a line during which another voice speaks for longer may hold their words
MAX_FRINGE = 30  # frames of speech beyond the words. More would be a word that the text lacks


@dataclass(frozen=True)
class Utterance:
    side: int
    turn: Turn
    text: str = ""


def without_overlap(analysis: Analysis, turns: Sequence[tuple[int, Turn]]) -> list[Utterance]:
    if not turns:
        return []
    clear, parts = analysis.heard_alone(), []
    for side, turn in turns:
        spans: Ints = to_frames(turn.start) + runs(clear[side, to_frames(turn.start) : to_frames(turn.end)])
        parts += [Utterance(side, Turn(a, b, turn.speaker, turn.confidence)) for a, b in (spans / FRAME_RATE).tolist()]
    return parts


def with_words(
    analysis: Analysis, turns: Sequence[tuple[int, Turn]], words: Sequence[tuple[int, Word]], longest: Seconds
) -> list[Utterance]:
    """Each holds whole words, and all that are spoken in it. One over `longest` is cut at its widest pauses."""
    frames, voices = to_frames(analysis.seconds), [*analysis.sides, *filter(None, [analysis.forgotten])]
    spoken, parts = np.array([mask_from_runs(side.spans, frames) for side in voices]), []
    for side in sorted({side for side, _ in turns}):
        own, others = [turn for n, turn in turns if n == side], np.delete(spoken, side, axis=0).any(axis=0)
        kept = mask_from_runs([(to_frames(turn.start), to_frames(turn.end)) for turn in own], frames)
        free = ~widen(others, NEAR_FRAMES) & (kept | ~spoken[side])
        placed = [(_trimmed(word, spoken[side]), word) for n, word in words if n == side]
        is_whole = [
            start < end
            and free[start:end].all()
            and others[to_frames(word.start) : to_frames(word.end)].sum() <= FOREIGN_FRAMES
            for (start, end), word in placed
        ]
        whole = [one for one, good in zip(placed, is_whole, strict=True) if good]
        covered = mask_from_runs([span for span, _ in whole], frames)
        broken = mask_from_runs([span for (span, _), good in zip(placed, is_whole, strict=True) if not good], frames)
        usable = covered | kept & free & ~broken & widen(covered, MAX_FRINGE)
        for start, end in runs(usable).tolist():
            within = [(span, word) for span, word in whole if start <= span[0] < end]
            for first, last, text in _cut(start, end, within, longest) if within and kept[start:end].any() else ():
                near = [turn for turn in own if turn.start < last and first < turn.end] or own
                parts.append(
                    Utterance(side, Turn(first, last, own[0].speaker, min(t.confidence or 0 for t in near)), text)
                )
    return sorted(parts, key=lambda part: part.turn)


def _trimmed(word: Word, spoken: Mask) -> tuple[int, int]:
    """A recogniser's times run into the pauses around a turn."""
    start, end = to_frames(word.start), min(max(to_frames(word.end), to_frames(word.start) + 1), len(spoken))
    heard = start + np.flatnonzero(spoken[start:end])
    return (int(heard[0]), int(heard[-1]) + 1) if len(heard) else (start, end)


def _cut(
    start: int, end: int, words: Sequence[tuple[tuple[int, int], Word]], longest: Seconds
) -> Iterator[tuple[Seconds, Seconds, str]]:
    if end - start <= longest * FRAME_RATE or len(words) < 2:
        yield start / FRAME_RATE, end / FRAME_RATE, text_of(word for _, word in words)
        return
    spans = np.array([span for span, _ in words])
    middles = (spans[:-1, 1] + spans[1:, 0]) // 2
    # Of equal pauses, the one nearest to the middle.
    at = int((spans[1:, 0] - spans[:-1, 1] - np.abs(middles - (start + end) / 2) / (end - start)).argmax())
    yield from _cut(start, int(middles[at]), words[: at + 1], longest)
    yield from _cut(int(middles[at]), end, words[at + 1 :], longest)
