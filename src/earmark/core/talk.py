"""Figures of how a conversation went, from its turns."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from earmark.core.results import Analysis
from earmark.core.timeline import FRAME_RATE

TALK_COLUMNS = ("shares", "silence", "music", "overlap", "interruptions", "longest_monologue")
LEAST_OVERLAP, LEAST_FLOOR, LONGEST_PAUSE = 20, 100, 300  # frames


def talk_figures(analysis: Analysis) -> dict[str, Any]:
    """By TALK_COLUMNS. Times are in seconds, and `music` is None for a call that was read before it was measured."""
    if not analysis.readable:
        return {}
    voices = [*analysis.sides, *filter(None, [analysis.forgotten])]
    turns = sorted((start, end, n) for n, side in enumerate(voices) for start, end in side.spans.tolist())
    edges = sorted((at, step) for start, end, _ in turns for at, step in ((start, 1), (end, -1)))
    speaking, frames = 0, [0, 0, 0]  # in which nobody speaks, one does, and several do
    for (at, step), (until, _) in pairwise(edges):
        speaking += step
        frames[min(speaking, 2)] += until - at
    total, silence = sum(side.frames for side in voices), analysis.seconds - sum(frames[1:]) / FRAME_RATE
    return {
        "shares": [round(side.frames / total, 2) for side in analysis.sides],
        "silence": round(max(silence - (analysis.music or 0), 0), 1),
        "music": analysis.music and round(analysis.music, 1),
        "overlap": round(frames[2] / FRAME_RATE, 1),
        "interruptions": _interruptions(turns),
        "longest_monologue": round(_longest_monologue(turns) / FRAME_RATE, 1),
    }


def _interruptions(turns: Sequence[tuple[int, int, int]]) -> int:
    """A voice starts while another is speaking, and is still speaking a second after that one has stopped."""
    count, until, holder = 0, 0, -1
    for start, end, voice in turns:
        count += voice != holder and start + LEAST_OVERLAP <= until <= end - LEAST_FLOOR
        until, holder = max((until, holder), (end, voice))
    return count


def _longest_monologue(turns: Sequence[tuple[int, int, int]]) -> int:
    """It goes on through short pauses, and through another's word of assent."""
    longest, since, until, holder = 0, 0, 0, -1
    for start, end, voice in turns:
        if voice == holder and start - until <= LONGEST_PAUSE:
            until = end
        elif end - start >= LEAST_FLOOR or start - until > LONGEST_PAUSE or holder < 0:
            since, until, holder = start, end, voice
        longest = max(longest, until - since)
    return longest
