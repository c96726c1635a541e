"""The part of a large archive that one correction can change, so that its cost follows what it touches."""

import json
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from earmark.archive.corrections import StoredCorrection, related_corrections
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Ints, Mask
from earmark.link.prior import Prior


@dataclass(frozen=True)
class Part:
    table: SideTable  # of the calls that hold its own sides
    own: Mask  # the sides whose speakers are whole in the table. The others only talk to those
    facts: list[StoredCorrection]  # all that bear on its own sides
    prior: Prior  # the whole archive's, as it was last settled

    @classmethod
    def around(cls, store: Store, sides: Collection[int]) -> Part:
        facts, clusters = related_corrections(store, sides)
        table = SideTable.read(store, store.calls_with_clusters(clusters))
        sizes, counts = np.array(json.loads(store.value("SELECT speaker_sizes FROM archive")), int).reshape(-1, 2).T
        own = np.isin(table.sides["cluster"], list(clusters))
        return cls(table, own, facts, Prior.from_sizes(sizes.repeat(counts)))


def save_speaker_sizes(store: Store, sizes: Ints) -> None:
    """Within a transaction."""
    counted = np.column_stack(np.unique_counts(sizes)).tolist()
    store.database.execute("UPDATE archive SET speaker_sizes = ?", [json.dumps(counted)])
