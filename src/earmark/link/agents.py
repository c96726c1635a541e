"""Finding an agent's side of their calls, from the voice that the calls have in common."""

import numpy as np

from earmark.core.arrays import Ints, Mask
from earmark.link.constraints import renumbered
from earmark.link.neighbours import pair_scores, pool
from earmark.voice.scorer import ProjectedEmbeddings

MIN_CALLS = 2
MIN_SHARE = 0.3  # of an agent's calls, since cautious linking may leave them as several speakers


def find_agents(embeddings: ProjectedEmbeddings, speakers: Ints, calls: Ints, logged: Ints, telling: Mask) -> Ints:
    """For each side, the agent that it is, or -1. `logged` is the agent of its call, or -1.

    Only `telling` sides count as evidence: a greeting or a duplicate is common to many calls too.
    """
    found, counted = np.full(len(speakers), -1), telling & (logged >= 0)
    if not counted.any():
        return found
    width = speakers.max() + 1
    keys, counts = np.unique(logged[counted] * width + speakers[counted], return_counts=True)
    agent, speaker = np.divmod(keys, width)
    # A voice that is mostly in other agents' calls is a regular caller or a recorded menu, and not this agent.
    counts = np.where(2 * counts > np.bincount(speaker, counts)[speaker], counts, 0)
    order = np.lexsort((-counts, agent))
    agent, speaker, counts = agent[order], speaker[order], counts[order]
    calls_of = np.bincount(logged[counted][np.unique(calls[counted], return_index=True)[1]])
    runner_up = np.append(counts[1:] * (agent[1:] == agent[:-1]), 0)
    clear = (np.diff(agent, prepend=-1) != 0) & (counts > runner_up)
    clear &= counts >= np.maximum(MIN_CALLS, MIN_SHARE * calls_of[agent])
    voice_of = np.full(logged.max() + 2, -1)
    voice_of[agent[clear]] = speaker[clear]
    own = speakers == voice_of[logged]
    found[own] = logged[own]

    # In an agent's other calls, take the side that scores best against them, if that score is positive.
    open_sides = np.flatnonzero((voice_of[logged] >= 0) & ~np.isin(calls, calls[own]))
    labels = np.full(len(speakers), -1)
    labels[own] = renumbered(found[own])
    scores = pair_scores(
        embeddings, open_sides, pool(embeddings, labels), agent[clear].searchsorted(logged[open_sides])
    )
    order = np.lexsort((-scores, calls[open_sides]))
    best = order[(np.diff(calls[open_sides][order], prepend=-1) != 0) & (scores[order] > 0)]
    found[open_sides[best]] = logged[open_sides[best]]
    return found
