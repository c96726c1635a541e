"""Train, dev and test sets that share no speaker."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.archive.index import Index
from earmark.archive.records import Call
from earmark.archive.repeats import repeated_sides
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.errors import InputError
from earmark.core.timeline import Turn
from earmark.link.constraints import renumbered
from earmark.link.neighbours import nearest, pool
from earmark.link.partition import share_out
from earmark.link.prior import Prior
from earmark.link.probability import probability

PARTS = ("train", "dev", "test")
NEIGHBOURS = 8
SHORTEST_SIDE = 300  # frames
SURE_CALL, SURE_TURN, SUREST_TURN = 0.7, 0.9, 0.97  # confidences
COULD_BE_ONE = 0.03  # the probability of a link to dev or test from which a side is left out of train


def parse_shares(text: str | Sequence[float]) -> list[float]:
    """Two shares are train and test."""
    words = re.split(r"\s*[/:,]\s*", text.replace("%", "").strip()) if isinstance(text, str) else list(map(str, text))
    if len(words) not in (2, 3) or not all(re.fullmatch(r"\d*\.?\d+", word) for word in words) or not float(words[0]):
        raise InputError(f"write --split as the shares of train, dev and test, like 80/10/10, not '{text}'")
    return list(map(float, words if len(words) == 3 else [words[0], "0", words[1]]))


def splittable_sides(table: SideTable) -> Mask:
    """A side that is too brief for a good voiceprint could be anyone's, unless it is linked."""
    chosen, labels = np.zeros(len(table.sides), bool), renumbered(table.labels())
    chosen[table.indexed] = True
    splittable: Mask = chosen & ((table.sides["frames"] >= SHORTEST_SIDE) | (np.bincount(labels)[labels] > 1))
    return splittable


def is_sure(call: Call, turn: Turn) -> bool:
    """Speech under the wrong speaker is a leak too."""
    return (call.analysis.confidence or 0) >= SURE_CALL and (turn.confidence or 0) >= SURE_TURN


def is_beyond_doubt(turn: Turn) -> bool:
    """What train's speech must be in a call with a voice of dev or test, since one wrong word puts them in train."""
    return (turn.confidence or 0) >= SUREST_TURN and turn.end - turn.start >= 1


@dataclass(frozen=True)
class Assignment:
    """Each array has an element for each side."""

    parts: Ints  # places in PARTS
    groups: Ints  # of speakers who may be one person
    left_out: Mask  # in train, but could be someone in another part
    guarded: Mask  # in train, in a call with a voice of another part


def assign_parts(store: Store, table: SideTable, seconds: Floats, shares: Sequence[float], seed: int) -> Assignment:
    """`seconds` is (2, side): the speech that is to be exported, and that of it which is beyond doubt."""
    if not len(table.sides):
        raise InputError("no speech passes these filters")
    labels, (pairs, chances) = renumbered(table.labels()), _possible_links(store, table)
    is_alone, aims = np.bincount(labels)[labels] == 1, np.array(shares, float)
    for _ in range(2):  # the second time, train is given more, to make up for what it leaves out
        parts, groups = share_out(labels, seconds[0], pairs, chances, aims.tolist(), np.random.default_rng(seed))
        first, second = pairs[(chances >= COULD_BE_ONE) & (parts[pairs[:, 0]] != parts[pairs[:, 1]])].T
        left_out, crossing = np.zeros(len(labels), bool), np.bincount(table.call_of, parts)[table.call_of] > 0
        left_out[first], left_out[second[is_alone[second]]] = True, True
        left_out, guarded = left_out & (parts == 0), crossing & (parts == 0)
        kept = np.where(guarded, seconds[1], seconds[0]) * ~left_out
        aims[0] *= max(seconds[0, parts == 0].sum() / max(kept[parts == 0].sum(), 1), 1)
    if empty := [name for n, name in enumerate(PARTS) if n < len(shares) and shares[n] and not kept[parts == n].any()]:
        raise InputError(f"there are too few speakers who are surely different people to fill {' and '.join(empty)}")
    return Assignment(parts, groups, left_out, guarded)


def _possible_links(store: Store, table: SideTable) -> tuple[Ints, Floats]:
    """Pairs of sides, and the probability that the first is the second's speaker. Repeats are certain."""
    rows, repeats = table.indexed, table.side_rows(repeated_sides(store))
    if not len(rows):
        return repeats, np.ones(len(repeats))
    sides = Index(store, table).embeddings(rows).shifted(table.sides["archive_term"][rows])
    # Each side is set against whole speakers, so that one who is two people shows it.
    own = renumbered(table.labels()[rows])
    sizes, first = np.bincount(own), rows[np.unique(own, return_index=True)[1]]
    found, scores = nearest(sides, pool(sides, own), NEIGHBOURS)
    pairs = np.column_stack([rows.repeat(found.shape[1]), first[found.ravel()]])
    chances = probability(scores - Prior.from_sizes(sizes).threshold(sizes[found])).ravel()
    return np.vstack([repeats, pairs]), np.concatenate([np.ones(len(repeats)), chances])
