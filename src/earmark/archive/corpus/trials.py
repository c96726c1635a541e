"""A trial list for speaker verification, in VoxCeleb's form."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

CLIPS_OF_A_SIDE, SHORTEST_CLIP, MAX_CLIPS = 3, 1.0, 50_000
TRIES = 20


def trial_lines(clips: Sequence[tuple[int, str, str, str]], seed: int) -> Iterator[str]:
    """For each clip: one of its speaker and one of someone who is surely another person, both from other calls.

    Each of `clips` has its group of speakers who may be one person, its speaker, its call and its path.
    """
    rng, by_speaker, seen = np.random.default_rng(seed), defaultdict(list), set()
    for own in clips:
        by_speaker[own[1]].append(own)
    for person, speaker, call, path in clips:
        for label, among in ((1, by_speaker[speaker]), (0, clips)):
            for other_person, _, other_call, other in (among[n] for n in rng.integers(len(among), size=TRIES)):
                if other_call != call and (label or other_person != person) and (other, path) not in seen:
                    seen.add((path, other))
                    yield f"{label} {path} {other}\n"
                    break
