"""A large archive's side table as a file, which loads in a fraction of the time that SQL takes.

The file is only a cache. The database holds its name, so a reader gets the file that goes with its snapshot, or none.
"""

import io
import json
import secrets
from functools import partial
from pathlib import Path

import numpy as np

from earmark.archive.store import Store
from earmark.core.columns import Columns
from earmark.core.files import remove_others, replacing


def save_columns(store: Store, *tables: tuple[Columns, np.dtype]) -> None:
    """Within a transaction."""
    store.database.execute("UPDATE archive SET saved_table = ?", [f"sides-{secrets.token_hex(8)}.npz"])
    arrays = dict[str, np.ndarray]()
    for n, (table, dtype) in enumerate(tables):
        for name in dtype.names or ():
            arrays |= _packed(f"{n} {name}", table[name])
    with replacing(_path(store), private=True) as partial_path, partial_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_columns(store: Store, *dtypes: np.dtype) -> list[Columns]:
    """The tables that were saved, or none."""
    from zipfile import BadZipFile

    try:  # it is read whole, since Windows cannot remove a file that is open
        arrays = np.lib.npyio.NpzFile(io.BytesIO(_path(store).read_bytes()))
    except OSError, BadZipFile:
        return []

    def unpacked(key: str, dtype: np.dtype) -> np.ndarray:
        if dtype.hasobject:
            return np.fromiter(json.loads(arrays[f"{key} texts"].tobytes()), dtype).take(arrays[key])
        return arrays[key].astype(dtype)

    return [
        Columns({name: partial(unpacked, f"{n} {name}", dtype[name]) for name in dtype.names or ()})
        for n, dtype in enumerate(dtypes)
    ]


def remove_old_tables(store: Store) -> None:
    remove_others(_path(store), "sides-" + "[0-9a-f]" * 16 + ".npz")


def _packed(key: str, column: np.ndarray) -> dict[str, np.ndarray]:
    """A column of text is stored as its distinct texts, and each row's place among them."""
    if column.dtype.hasobject:
        place_of = dict[str, int]()
        places = np.fromiter((place_of.setdefault(text, len(place_of)) for text in column.tolist()), int)
        texts = json.dumps(list(place_of), separators=(",", ":")).encode()
        return _packed(key, places) | {f"{key} texts": np.frombuffer(texts, np.uint8)}
    return {key: column.astype(np.min_scalar_type(column.max(initial=0))) if column.dtype.kind == "i" else column}


def _path(store: Store) -> Path:
    return store.folder / str(store.value("SELECT saved_table FROM archive") or "sides-none.npz")
