"""The search index: every stored vector, ready to score, in a file that is mapped and never parsed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earmark.archive.records import Call, speaker_number
from earmark.archive.store import Store
from earmark.detectors.voiceprints import Vectors, to_rows
from earmark.files import replacing

CALLS_AT_ONCE = 5000


def write_index(folder: Path, store: Store, calls: Sequence[Call]) -> None:
    path = _path(folder, store)
    if not path.exists():
        with replacing(path, private=True) as partial, partial.open("wb") as file:
            np.save(file, _rows(store, calls))
    for stale in set(folder.glob("search-" + "[0-9a-f]" * 16 + ".npy")) - {path}:
        stale.unlink()


def load_index(folder: Path, store: Store) -> Vectors:
    """After a run that was cut short, or while one goes on, the vectors come from the database."""
    try:
        rows = np.load(_path(folder, store), "r")
    except (FileNotFoundError, ValueError, EOFError):
        rows = _rows(store, store.calls())
    return Vectors(rows, store.scorer())


def _path(folder: Path, store: Store) -> Path:
    return folder / f"search-{store.revision()}.npy"


def _speakers(call: Call) -> list[int]:
    """A call that is not yet linked stands for itself."""
    return [speaker_number(label) or -call.number for label in call.ids]


def _rows(store: Store, calls: Sequence[Call]) -> np.ndarray:
    numbered, scorer = (
        [(call.number, call.analysis, _speakers(call)) for call in calls if call.comparable],
        store.scorer(),
    )
    starts = range(0, max(len(numbered), 1), CALLS_AT_ONCE)
    return np.concatenate([to_rows(numbered[start : start + CALLS_AT_ONCE], scorer) for start in starts])
