"""Marking what is heard more than once: recorded greetings, and calls that were saved twice."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from earmark.archive.records import Call
from earmark.audio.fingerprint import LEAST_AGREEMENT, agreement
from earmark.results import Analysis, Side

NEIGHBOURS = 3
LEAST_LENGTH_RATIO = 0.7  # of two sides that are one recording
DUPLICATE_SECONDS = 0.5
LEAST_TURNS, SAME_START_FRAMES, SAME_START_SHARE = 8, 12, 0.6

Place = tuple[int, int]  # a call's row, and a side


def mark_repeats(calls: Sequence[Call]) -> list[Call]:
    """`calls` are in order of id, and a duplicate points to the first of its kind."""
    first_with: dict[str, int] = {}
    original = [first_with.setdefault(c.recording.digest, row) if c.ids else row for row, c in enumerate(calls)]
    for (early, _), (late, _) in sorted(_neighbours(calls, lambda analysis, _: analysis.seconds)):
        if _is_one_call(calls[early].analysis, calls[late].analysis, same_people=calls[early].ids == calls[late].ids):
            original[late] = min(original[late], original[early])
    recorded: dict[int, set[int]] = defaultdict(set)
    for (early, one), (late, other) in _neighbours(calls, lambda analysis, side: analysis.sides[side].seconds):
        sides = calls[early].analysis.sides[one], calls[late].analysis.sides[other]
        if original[early] != original[late] and _is_one_recording(*sides):
            recorded[original[early]].add(one)
            recorded[original[late]].add(other)
    return [
        replace(call, duplicate_of=calls[first].id * (first != row), recorded=frozenset(recorded[first]))
        for row, (call, first) in enumerate(zip(calls, original, strict=True))
    ]


def _neighbours(calls: Sequence[Call], length: Callable[[Analysis, int], float]) -> Iterator[tuple[Place, Place]]:
    """A repeat has the same speaker and the same length, so each side is paired with only a few others."""
    by_speaker = defaultdict(list)
    for row, call in enumerate(calls):
        for side, speaker in enumerate(call.ids):
            by_speaker[speaker].append((length(call.analysis, side), (row, side)))
    for sides in map(sorted, by_speaker.values()):
        for at, (_, place) in enumerate(sides):
            yield from ((min(place, other), max(place, other)) for _, other in sides[at + 1 : at + 1 + NEIGHBOURS])


def _is_one_call(one: Analysis, other: Analysis, *, same_people: bool) -> bool:
    """No two conversations have the same rhythm. Another line may blur it, and then the sound must tell."""
    if abs(one.seconds - other.seconds) > DUPLICATE_SECONDS or len(one.sides) != len(other.sides):
        return False
    both = [np.sort(np.concatenate([side.spans[:, 0] for side in own.sides])) for own in (one, other)]
    starts, others = sorted(both, key=len)
    near = others.searchsorted(starts + SAME_START_FRAMES, "right") > others.searchsorted(starts - SAME_START_FRAMES)
    in_step = len(starts) >= LEAST_TURNS and near.mean() >= SAME_START_SHARE
    return bool(in_step) or (same_people and 2 * sum(map(_is_one_recording, one.sides, other.sides)) > len(one.sides))


def _is_one_recording(one: Side, other: Side) -> bool:
    shorter, longer = sorted([one.seconds, other.seconds])
    if not (one.fingerprint and other.fingerprint and shorter >= LEAST_LENGTH_RATIO * longer):
        return False
    return agreement(one.fingerprint, other.fingerprint) >= LEAST_AGREEMENT
