"""A table whose columns are arrays, each made only when it is first used."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import overload

import numpy as np

from earmark.core.arrays import Ints, Mask


class Columns:
    """It is indexed as a structured array is. But a column is contiguous, and choosing rows costs nothing for the
    columns that are never read. A column is replaced whole, and never changed in place."""

    def __init__(self, makers: Mapping[str, Callable[[], np.ndarray]]) -> None:
        self._makers: dict[str, Callable[[], np.ndarray]] = {name: cache(make) for name, make in makers.items()}

    @classmethod
    def from_records(cls, records: np.ndarray) -> Columns:
        return cls({name: records[name].copy for name in records.dtype.names or ()})

    def __len__(self) -> int:
        return len(self[next(iter(self._makers))])

    @overload
    def __getitem__(self, key: str) -> np.ndarray: ...
    @overload
    def __getitem__(self, key: Ints | Mask) -> Columns: ...
    def __getitem__(self, key: str | Ints | Mask) -> np.ndarray | Columns:
        if isinstance(key, str):
            return self._makers[key]()
        return Columns({name: partial(lambda own: own()[key], make) for name, make in self._makers.items()})

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        column = values.astype(self[name].dtype)
        self._makers[name] = lambda: column

    def followed_by(self, other: Columns) -> Columns:
        def joined(name: str) -> np.ndarray:
            return np.concatenate([self[name], other[name]])

        return Columns({name: partial(joined, name) for name in self._makers})
