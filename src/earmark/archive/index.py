"""The search index: every voiceprint, already projected, in a file that is memory-mapped."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from earmark.archive.side_table import SideTable
from earmark.archive.store import CALLS_AT_ONCE, Store
from earmark.core.arrays import Ints
from earmark.core.files import replacing
from earmark.detectors.voiceprints import to_rows
from earmark.voice.scorer import ProjectedEmbeddings

BLOCK = 4096


class Index:
    """The up-to-date rows: those of the last file that are still valid, and those of the calls stored since.

    A call that is read again gets a new number, so a row is valid for as long as its call number exists.
    """

    def __init__(self, store: Store, table: SideTable) -> None:
        self._table, self._scorer = table, store.scorer()
        old = _mapped(store, store.value("SELECT indexed FROM archive"))
        numbers = np.empty(0, int) if old is None else np.array(old["call"])
        # Each array has one extra element, which row -1, a call that has gone, indexes.
        wanted, filed = np.zeros((2, len(table.calls) + 1), bool)
        wanted[table.call_of[table.indexed]] = True
        filed[table.call_rows(numbers)] = True
        new = table.calls["number"][np.flatnonzero(wanted & ~filed)]
        batches = (store.calls(new[start : start + CALLS_AT_ONCE]) for start in range(0, len(new) or 1, CALLS_AT_ONCE))
        added = [to_rows([(c.number, c.analysis, [0] * len(c.members)) for c in own], self._scorer) for own in batches]
        self._parts = [added[0][:0] if old is None else old, np.concatenate(added)]
        calls = table.call_rows(np.append(numbers, self._parts[1]["call"]))
        kept = np.flatnonzero(wanted[calls])
        self._order = kept[np.argsort(calls[kept], kind="stable")]
        self._is_side = np.concatenate([part["is_segment"] for part in self._parts])[self._order] == 0

    def embeddings(self, sides: Ints) -> ProjectedEmbeddings:
        """The embeddings of these rows of the side table, which must be in `table.indexed`."""
        wanted = self._order[self._is_side][self._table.indexed.searchsorted(sides)]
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

    def rows(self, block: slice) -> np.ndarray:
        """The rows, with the present speakers. A side that is not yet linked gets minus its call's number."""
        rows, is_side = self._take(self._order[block]), self._is_side[block]
        first = np.count_nonzero(self._is_side[: block.start or 0])
        sides = self._table.sides[self._table.indexed[first : first + is_side.sum()]]
        rows["speaker"][is_side] = np.where(sides["speaker"] > 0, sides["speaker"], -sides["number"])
        return rows

    def write(self, path: Path) -> None:
        layout = np.lib.format.header_data_from_array_1_0(self._parts[1])
        with replacing(path, private=True) as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, layout | {"shape": (len(self._order),)})
            for start in range(0, len(self._order), BLOCK):
                file.write(self.rows(slice(start, start + BLOCK)).view(np.uint8).data)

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


def is_current(store: Store) -> bool:
    return bool(store.value("SELECT indexed = revision FROM archive")) and has_file(store)


def remove_old_indexes(store: Store) -> None:
    for stale in set(store.folder.glob("search-" + "[0-9a-f]" * 16 + ".npy")) - {_path(store, store.revision())}:
        with suppress(PermissionError):  # on Windows, while a search has it open. The next change removes it
            stale.unlink()


def load_rows(store: Store) -> np.ndarray:
    """The index's rows. If the file is out of date, as during a run, the missing ones come from the database."""
    rows = None if store.hides_calls else _mapped(store, store.revision())
    return Index(store, SideTable.load(store)).rows(slice(None)) if rows is None else rows


def trusted_sides(store: Store) -> tuple[ProjectedEmbeddings, Ints]:
    """The sides of calls that are not doubtful, and their speakers, as the last file has them."""
    rows = np.asarray(_mapped(store, store.value("SELECT indexed FROM archive")))
    chosen = np.flatnonzero((rows["is_segment"] == 0) & (rows["confidence"] >= store.made_with().doubtful_below))
    vectors, offsets, inverse_duration, speakers = (
        rows[name][chosen] for name in ("vectors", "offsets", "inverse_duration", "speaker")
    )
    return ProjectedEmbeddings(vectors, offsets, inverse_duration, store.scorer().calibration), speakers


def has_file(store: Store) -> bool:
    return _mapped(store, store.value("SELECT indexed FROM archive")) is not None


def _mapped(store: Store, revision: str) -> np.ndarray | None:
    try:
        rows: np.ndarray = np.load(_path(store, revision), "r")
    except FileNotFoundError, ValueError, EOFError:
        return None
    return rows


def _path(store: Store, revision: str) -> Path:
    return store.folder / f"search-{revision}.npy"
