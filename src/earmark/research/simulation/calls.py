"""Deciding who calls whom, and making those calls from a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import InputError
from earmark.core.timeline import SAMPLE_RATE, Seconds
from earmark.research.simulation.conversation import Conversation, Talker, converse
from earmark.research.simulation.decoded import DecodedSession, by_speaker
from earmark.research.simulation.line import at_speed

SHORTEST_SIDE = 3.0
REUSE_SPEEDS = (1, 0.85, 1.15)
SPEECH_SHARE = 0.85  # of a call's length


@dataclass(frozen=True)
class SessionSegment:
    """A span of a decoded session. Its times count speech only, since the pauses were cut out."""

    speech: DecodedSession
    start: Seconds
    end: Seconds
    speed: float = 1

    @property
    def voice(self) -> str:
        """The name of the voice. A speaker played at another speed counts as another voice."""
        return f"{self.speech.speaker} {self.speed}"

    def load(self) -> Talker:
        segments = self.speech.segments(self.start, self.end)
        return Talker(self.speech.speaker, [at_speed(p, self.speed) for p in segments if len(p) >= SAMPLE_RATE // 10])


@dataclass(frozen=True)
class CallPlan:
    sides: tuple[SessionSegment, ...]
    seed: int

    def perform(self, noises: Sequence[Floats]) -> Conversation:
        return converse([side.load() for side in self.sides], np.random.default_rng(self.seed), noises)


def plan_calls(
    decoded: Sequence[DecodedSession], count: int, typical: Seconds, rng: np.random.Generator
) -> list[CallPlan]:
    """Up to `count` calls of about `typical` seconds; fewer if the speech runs out, since none is used twice."""
    left, plans = {session: session.seconds for session in decoded}, list[CallPlan]()
    while len(plans) < count:
        pool = by_speaker(session for session, seconds in left.items() if seconds >= SHORTEST_SIDE)
        if len(pool) < 2:
            break
        speech = SPEECH_SHARE * typical * np.clip(rng.lognormal(0, 0.55), 0.25, 2.5)
        share, sides = np.clip(rng.normal(0.5, 0.17), 0.15, 0.85), []
        for wanted in np.maximum([share * speech, (1 - share) * speech], SHORTEST_SIDE).tolist():
            # Speakers with enough left are equally likely; the others are much less so.
            fullest = np.array([max(left[session] for session in sessions) for sessions in pool.values()])
            odds = np.minimum(fullest / wanted, 1) ** 4
            sessions = pool.pop(list(pool)[rng.choice(len(pool), p=odds / odds.sum())])
            fitting = [session for session in sessions if left[session] >= wanted] or [
                max(sessions, key=left.__getitem__)
            ]
            session = fitting[rng.integers(len(fitting))]
            start, taken = session.seconds - left[session], min(wanted, left[session])
            left[session] -= taken
            sides.append(SessionSegment(session, start, start + taken))
        plans.append(CallPlan(tuple(sides), int(rng.integers(1 << 62))))
    if not plans:
        raise InputError(f"a call needs two speakers, each with {SHORTEST_SIDE:.0f} seconds of speech in one session")
    return plans


def plan_training_calls(
    decoded: Sequence[DecodedSession], count: int, typical: Seconds, rng: np.random.Generator
) -> list[CallPlan]:
    """Exactly `count` calls. When the speech runs out it is used again, on other lines and at other speeds."""
    plans: list[CallPlan] = []
    for speed in cycle(REUSE_SPEEDS):
        for plan in plan_calls(decoded, count - len(plans), typical, rng):
            plans.append(replace(plan, sides=tuple(replace(side, speed=speed) for side in plan.sides)))
        if len(plans) == count:
            break
    return plans
