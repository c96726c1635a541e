"""Make a crowd: short calls among hundreds of speakers, most of them heard once.

    python benchmarks/crowd.py SPEECH NOISE FOLDER

Every other speaker with enough speech calls twice, with other words and down another line. Speakers whom the
shipped CAM++ back end was fitted on are left out. benchmarks/calls.py scores the result.
"""

import sys
from pathlib import Path

import numpy as np

from earmark.core.progress import silent
from earmark.core.scratch import scratch_beside
from earmark.research.simulation.calls import SHORTEST_SIDE, CallPlan, SessionSegment
from earmark.research.simulation.corpus import load_corpus
from earmark.research.simulation.decoded import by_speaker, decode_sessions
from earmark.research.simulation.segments import load_noises

sys.path.append(str(Path(__file__).parent.parent / "recipes"))
from fit_scores import is_fitted_on

from earmark.research.simulation.writing import write_calls

SIDE_SECONDS = 14


def plan_crowd(decoded, rng):
    sides = []
    for number, sessions in enumerate(by_speaker(decoded).values()):
        speech = max(sessions, key=lambda one: one.seconds)
        times = 2 if number % 2 and speech.seconds >= 2 * SIDE_SECONDS else int(speech.seconds >= SHORTEST_SIDE)
        sides += [
            SessionSegment(speech, n * SIDE_SECONDS, min((n + 1) * SIDE_SECONDS, speech.seconds)) for n in range(times)
        ]
    pairs = rng.permutation(len(sides))[: len(sides) // 2 * 2].reshape(-1, 2)
    calls = [(sides[one], sides[other]) for one, other in pairs if sides[one].voice != sides[other].voice]
    return [CallPlan(call, seed) for seed, call in enumerate(calls)]


def main():
    speech, noise, folder = map(Path, sys.argv[1:])
    unseen = [session for session in load_corpus(speech) if not is_fitted_on(session.speaker)]
    with scratch_beside(folder) as scratch:
        plans = plan_crowd(decode_sessions(unseen, scratch, None, silent), np.random.default_rng(0))
        print(write_calls(plans, load_noises(noise), folder, None, silent))


if __name__ == "__main__":
    main()
