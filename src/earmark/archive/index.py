"""The search index: every voiceprint, already projected, in a file that is memory-mapped."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from earmark.archive.side_table import SideTable
from earmark.archive.store import CALLS_AT_ONCE, Store
from earmark.core.arrays import Ints, ranges
from earmark.core.files import remove_others, replacing
from earmark.detectors.voiceprints import to_rows
from earmark.voice.scorer import ProjectedEmbeddings

BLOCK = 4096


class Index:
    """The up-to-date rows: those of the last file that are still valid, and those of the calls stored since.

    A call that is read again gets a new number, so a row is valid for as long as its call number exists.
    """

    def __init__(self, store: Store, table: SideTable) -> None:
        self._table, self._scorer = table, store.scorer()
        old, spans = _mapped(store, store.value("SELECT indexed FROM archive")) or (None, np.zeros((1, 2), int))
        sides = np.bincount(table.call_of[table.indexed], minlength=len(table.calls))
        self._numbers, sides = table.calls["number"][sides > 0], sides[sides > 0]
        starts, self._counts = spans.take(self._numbers, axis=0, mode="clip").astype(int).T
        is_new = self._counts == 0
        new = self._numbers[is_new]
        batches = (store.calls(new[start : start + CALLS_AT_ONCE]) for start in range(0, len(new) or 1, CALLS_AT_ONCE))
        added = [to_rows([(c.number, c.analysis, [0] * len(c.members)) for c in own], self._scorer) for own in batches]
        self._parts = [added[0][:0] if old is None else old, np.concatenate(added)]
        firsts = np.flatnonzero(np.diff(self._parts[1]["call"], prepend=-1))
        starts[is_new], self._counts[is_new] = len(self._parts[0]) + firsts, np.diff(firsts, append=len(self._parts[1]))
        self._starts, self._sides = starts, ranges(starts, sides)  # a call's sides come before its segments

    def embeddings(self, sides: Ints) -> ProjectedEmbeddings:
        """The embeddings of these rows of the side table, which must be in `table.indexed`."""
        wanted = self._sides[self._table.indexed.searchsorted(sides)]
        width = self._parts[0]["vectors"].shape[1]
        vectors, (offsets, inverse_duration) = (
            np.empty((len(sides), width), np.float32),
            np.empty((2, len(sides)), np.float32),
        )
        for start in range(0, len(sides), BLOCK):
            block, rows = slice(start, start + BLOCK), self._take(wanted[start : start + BLOCK])
            vectors[block], offsets[block], inverse_duration[block] = (
                rows["vectors"],
                rows["offsets"],
                rows["inverse_duration"],
            )
        return ProjectedEmbeddings(vectors, offsets, inverse_duration, self._scorer.calibration)

    def linked(self) -> ProjectedEmbeddings:
        return self.embeddings(self._table.linked)

    def blocks(self) -> Iterator[np.ndarray]:
        """The rows, with the present speakers. A side that is not yet linked gets minus its call's number."""
        order, sides, done = ranges(self._starts, self._counts), self._table.sides[self._table.indexed], 0
        speakers = np.where(sides["speaker"] > 0, sides["speaker"], -sides["number"])
        for start in range(0, len(order) or 1, BLOCK):
            rows = self._take(order[start : start + BLOCK])
            own = np.flatnonzero(rows["is_segment"] == 0)
            rows["speaker"][own], done = speakers[done : done + len(own)], done + len(own)
            yield rows

    def write(self, path: Path) -> None:
        """The rows as one array, and then another with the first row and the count for each call number."""
        layout = np.lib.format.header_data_from_array_1_0(self._parts[1])
        spans = np.zeros((self._numbers.max(initial=0) + 2, 2), np.int32)
        spans[self._numbers] = np.column_stack([self._counts.cumsum() - self._counts, self._counts])
        with replacing(path, private=True) as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, layout | {"shape": (int(self._counts.sum()),)})
            for rows in self.blocks():
                file.write(rows.view(np.uint8).data)
            np.save(file, spans)

    def _take(self, places: Ints) -> np.ndarray:
        # As plain bytes, a record is copied whole and not field by field.
        old, new = (np.asarray(part).view(f"V{part.itemsize}") for part in self._parts)
        is_new = places >= len(old)
        rows = old.take(places, mode="clip") if len(old) else np.empty(len(places), new.dtype)
        rows[is_new] = new[places[is_new] - len(old)]
        return rows.view(self._parts[1].dtype)


@contextmanager
def updating(store: Store, table: SideTable) -> Iterator[None]:
    """Write the index in another thread while the block runs. The block must not change any link."""
    if is_current(store):
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(Index(store, table).write, _path(store, store.revision()))
        yield
    written.result()
    with store.transaction():
        store.database.execute("UPDATE archive SET indexed = revision")


def update(store: Store, table: SideTable) -> None:
    with updating(store, table):
        pass


def is_current(store: Store) -> bool:
    return bool(store.value("SELECT indexed = revision FROM archive")) and has_file(store)


def remove_old_indexes(store: Store) -> None:
    remove_others(_path(store, store.revision()), "search-" + "[0-9a-f]" * 16 + ".npy")


def load_rows(store: Store) -> np.ndarray:
    """The index's rows. If the file is out of date, as during a run, the missing ones come from the database."""
    mapped = None if store.hides_calls else _mapped(store, store.revision())
    return mapped[0] if mapped else np.concatenate(list(Index(store, SideTable.load(store)).blocks()))


def trusted_sides(store: Store) -> tuple[ProjectedEmbeddings, Ints]:
    """The sides of calls that are not doubtful, and their speakers, as the last file has them."""
    rows = np.load(_path(store, store.value("SELECT indexed FROM archive")), "r")
    chosen = np.flatnonzero((rows["is_segment"] == 0) & (rows["confidence"] >= store.made_with().doubtful_below))
    vectors, offsets, inverse_duration, speakers = (
        rows[name][chosen] for name in ("vectors", "offsets", "inverse_duration", "speaker")
    )
    return ProjectedEmbeddings(vectors, offsets, inverse_duration, store.scorer().calibration), speakers


def has_file(store: Store) -> bool:
    return _mapped(store, store.value("SELECT indexed FROM archive")) is not None


def _mapped(store: Store, revision: str) -> tuple[np.ndarray, Ints] | None:
    """The two arrays that `Index.write` wrote."""
    try:
        rows = np.load(path := _path(store, revision), "r")
        with path.open("rb") as file:
            file.seek(rows.offset + rows.nbytes)
            return rows, np.load(file)
    except FileNotFoundError, ValueError, EOFError:
        return None


def _path(store: Store, revision: str) -> Path:
    return store.folder / f"search-{revision}.npy"
