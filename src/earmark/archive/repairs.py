"""What repair reads from an archive, and what it records there."""

from collections.abc import Iterable

from earmark.archive import index
from earmark.archive.links import link_archive, links_whole
from earmark.archive.records import Repair
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.timeline import Seconds
from earmark.link.constraints import renumbered
from earmark.link.neighbours import pool
from earmark.voice.scorer import ProjectedEmbeddings


def repair_candidates(store: Store, longest: Seconds, least_segments: int) -> list[int]:
    """The numbers of the doubtful calls that were not tried yet, within these limits, in order of id."""
    settings = store.made_with()
    return store.column(
        """SELECT number FROM calls JOIN analyses USING (number) WHERE repair = ? AND confidence < ? AND method = ?
        AND seconds < ? AND length(segments) >= 8 * ? ORDER BY call""",
        *(Repair.UNTRIED, settings.doubtful_below, settings.method, longest, least_segments),
    )


def mark_repair_tried(store: Store, numbers: Iterable[int]) -> None:
    with store.transaction():
        store.database.executemany("UPDATE calls SET repair = ? WHERE number = ?", [(Repair.TRIED, n) for n in numbers])


def trusted_voices(store: Store) -> ProjectedEmbeddings | None:
    """The mean embedding of each speaker's sides in calls that are not doubtful.

    A small archive is linked first, so that its new calls count. A large one would take too long, so its index is used
    as it is. So is the index of a repair that was interrupted.
    """
    query = "SELECT 1 FROM sides CROSS JOIN calls USING (number) WHERE fresh AND repair = ?"
    begun, unlinked = store.value(query, Repair.REPAIRED), store.value("SELECT 1 FROM sides WHERE fresh")
    if not (index.has_file(store) and (begun or (unlinked and not links_whole(store)))):
        link_archive(store, table := SideTable.load(store))
        with index.updating(store, table):
            pass
    embeddings, speakers = index.trusted_sides(store)
    return pool(embeddings, renumbered(speakers)) if len(embeddings) else None
