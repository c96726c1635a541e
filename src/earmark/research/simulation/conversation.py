"""Arranging people's speech segments as a phone call."""

from collections import deque
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.timeline import SAMPLE_RATE, Seconds, Turn
from earmark.research.simulation.line import telephone_line
from earmark.research.simulation.segments import cut_near, faded

MEDIAN_TURN = 2.5  # seconds, when the two talk equally
INTERJECTION_CHANCE = 0.25
LONG_SILENCE_CHANCE = 0.08


@dataclass(frozen=True)
class Conversation:
    channels: Floats  # (side, sample)
    turns: list[Turn]

    @property
    def summed(self) -> Floats:
        summed: Floats = self.channels.sum(axis=0, keepdims=True).clip(-1, 1)
        return summed


class Talker:
    """One side, which says its segments in order and none twice."""

    def __init__(self, name: str, segments: Sequence[Floats]) -> None:
        self.name, self.segments = name, deque(segments)
        self.said: list[tuple[int, Floats]] = []
        self.busy_until: Seconds = 0

    @property
    def seconds_left(self) -> Seconds:
        return sum(map(len, self.segments)) / SAMPLE_RATE

    def say(self, at: Seconds, seconds: Seconds) -> Seconds:
        """Speak for about `seconds`, or to the end of the segment. Returns the time at which it ends."""
        segment = self.segments.popleft()
        if (cut := cut_near(segment, seconds)) < len(segment):
            self.segments.appendleft(segment[cut:])
        start = round(max(at, self.busy_until + 0.1) * SAMPLE_RATE)
        self.said.append((start, faded(segment[:cut])))
        self.busy_until = (start + cut) / SAMPLE_RATE
        return self.busy_until


def converse(
    talkers: Sequence[Talker],
    rng: np.random.Generator,
    noises: Sequence[Floats] = (),
    *,
    transfer: bool = False,
    one_line: bool = False,
) -> Conversation:
    """Take turns until one talker has nothing left. Turns are as long as each talker's share of the speech.

    With `transfer`, the first talks with one other at a time, and the next takes over when that one has finished.
    With `one_line`, all share a room and a handset, so that only their voices tell them apart.
    """
    shares = np.array([talker.seconds_left for talker in talkers])
    paces = MEDIAN_TURN * shares / shares.mean() if len(talkers) > 1 else [2 * MEDIAN_TURN]
    present = list(range(2 if transfer else len(talkers)))
    now, who = rng.uniform(0.2, 1.5), int(rng.integers(len(present)))
    while talkers[present[who]].segments:
        following = (who + (int(rng.integers(1, len(present))) if len(present) > 2 else 1)) % len(present)
        seconds = max(paces[present[who]] * rng.lognormal(0, 0.8), 0.4)
        now = _hold_floor(talkers[present[who]], talkers[present[following]], now, seconds, rng)
        # The reply may begin before the turn is over.
        now += rng.normal(0.2, 0.4) + rng.uniform(1, 5) * (rng.random() < LONG_SILENCE_CHANCE)
        who = following
        if transfer and not talkers[present[1]].segments and present[1] + 1 < len(talkers):
            present[1] += 1
    length = round((max(talker.busy_until for talker in talkers) + rng.uniform(0.3, 1.5)) * SAMPLE_RATE)
    talkers = [talker for talker in talkers if talker.said]  # in a group, the call may end before someone's turn
    dry = np.zeros((len(talkers), length), np.float32)
    turns = []
    for track, talker in zip(dry, talkers, strict=True):
        for start, samples in talker.said:
            track[start : start + len(samples)] = samples
            turns.append(Turn(start / SAMPLE_RATE, (start + len(samples)) / SAMPLE_RATE, talker.name))
    lines = [telephone_line(track, deepcopy(rng) if one_line else rng, noises) for track in dry]
    return Conversation(np.array(lines), sorted(turns))


def _hold_floor(talker: Talker, listener: Talker, now: Seconds, seconds: Seconds, rng: np.random.Generator) -> Seconds:
    until = now + seconds
    while True:
        end = talker.say(now, max(min(until - now, rng.uniform(2, 8)), 0.4))
        # The listener may interject, but keeps its last two seconds, so that it always gets a turn of its own.
        if (
            listener is not talker
            and end - now > 1.5
            and listener.seconds_left > 2
            and rng.random() < INTERJECTION_CHANCE
        ):
            listener.say(rng.uniform(now + 0.6, end), rng.uniform(0.3, 0.6))
        now = end + rng.uniform(0.3, 0.9)
        if now + 0.3 > until or not talker.segments:
            return end
