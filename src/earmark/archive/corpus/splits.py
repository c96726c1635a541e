"""Train, dev and test sets that share no speaker."""

import re
from collections.abc import Sequence

import numpy as np

from earmark.archive.index import Index
from earmark.archive.repeats import repeated_sides
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.errors import InputError
from earmark.link.constraints import renumbered
from earmark.link.neighbours import nearest, pool
from earmark.link.partition import share_out
from earmark.link.prior import Prior
from earmark.link.probability import probability

PARTS = ("train", "dev", "test")
NEIGHBOURS = 8
SHORTEST_SIDE = 300  # frames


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


def assign_parts(
    store: Store, table: SideTable, seconds: Floats, shares: Sequence[float], seed: int
) -> tuple[Ints, Ints]:
    """Each side's place in PARTS, and its group of speakers who may be one person. `seconds` are to be exported."""
    if not len(table.sides):
        raise InputError("no speech passes these filters")
    rows, labels = table.indexed, table.labels()
    sides, own = (
        Index(store, table).embeddings(rows).shifted(table.sides["archive_term"][rows]),
        renumbered(labels[rows]),
    )
    pairs = [table.side_rows(repeated_sides(store))]
    chances: list[Floats] = [np.ones(len(pairs[0]))]
    if len(rows):
        # Each side is set against whole speakers, so that one who is two people shows it.
        sizes, first = np.bincount(own), rows[np.unique(own, return_index=True)[1]]
        found, scores = nearest(sides, pool(sides, own), NEIGHBOURS)
        pairs.append(np.column_stack([rows.repeat(found.shape[1]), first[found.ravel()]]))
        chances.append(probability(scores - Prior.from_sizes(sizes).threshold(sizes[found])).ravel())
    parts, groups = share_out(
        labels, seconds, np.vstack(pairs), np.concatenate(chances), shares, np.random.default_rng(seed)
    )
    if empty := [
        name for n, name in enumerate(PARTS) if n < len(shares) and shares[n] and not seconds[parts == n].any()
    ]:
        raise InputError(f"there are too few speakers who are surely different people to fill {' and '.join(empty)}")
    return parts, groups
