"""The side table: the small columns of every call and side, as arrays that fit in memory for millions of calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.archive.records import speaker_label
from earmark.archive.store import Store
from earmark.core.arrays import Ints, Mask
from earmark.core.options import Status
from earmark.core.settings import Settings

STATUSES = list(Status)
CALL = np.dtype(
    [("number", "i8"), ("id", "O"), ("seconds", "f8"), ("confidence", "f8")]
    + [(name, "?") for name in ("readable", "comparable", "duplicate", "internal_error")]
)
SIDE = np.dtype(
    [(name, "i8") for name in ("id", "number", "side", "frames", "cluster", "speaker", "name", "pin", "role")]
    + [(name, "?") for name in ("printed", "fresh", "recorded")]
    + [("archive_term", "f4"), ("link_probability", "f8")]
)


@dataclass(frozen=True)
class SideTable:
    settings: Settings
    calls: np.ndarray  # of CALL, in order of id
    sides: np.ndarray  # of SIDE, in the order of the calls. A speaker or a name of 0 is none
    call_of: Ints  # each side's row in `calls`

    @classmethod
    def load(cls, store: Store) -> SideTable:
        settings = store.made_with()
        calls = np.fromiter(
            store.database.execute(
                """SELECT number, call, seconds, ifnull(confidence, -1), readable, method GLOB ?, duplicate_of != '',
                    traceback != ''
                FROM calls ORDER BY call""",
                [settings.method_prefix + "*"],
            ),
            CALL,
        )
        sides = np.fromiter(store.database.execute(f"SELECT {', '.join(SIDE.names or ())} FROM sides"), SIDE)
        call_of = _rows(calls["number"], sides["number"])
        order = np.lexsort((sides["side"], call_of))
        return cls(settings, calls, sides[order], call_of[order])

    def call_rows(self, numbers: Ints) -> Ints:
        """The rows of the calls with these numbers. A call that is not there gets -1, as a side does in `side_rows`."""
        return _rows(self.calls["number"], numbers)

    def side_rows(self, ids: Ints) -> Ints:
        return _rows(self.sides["id"], ids)

    @cached_property
    def statuses(self) -> Ints:
        """Each call's place in STATUSES."""
        cases = {
            Status.INTERNAL_ERROR: self.calls["internal_error"],
            Status.UNREADABLE: ~self.calls["readable"],
            Status.NO_SPEECH: np.bincount(self.call_of, minlength=len(self.calls)) == 0,
            Status.DOUBTFUL: self.calls["confidence"] < self.settings.doubtful_below,
        }
        return np.select(list(cases.values()), list(map(STATUSES.index, cases)), STATUSES.index(Status.OK))

    def having(self, status: Status) -> Mask:
        mask: Mask = self.statuses == STATUSES.index(status)
        return mask

    @cached_property
    def indexed(self) -> Ints:
        """The sides with a voiceprint of the present model, which are the index's, in its order."""
        return np.flatnonzero(self.sides["printed"] & self.calls["comparable"][self.call_of])

    @cached_property
    def linked(self) -> Ints:
        """The indexed sides that take part in the linking: all but those of dropped calls."""
        dropped = self.having(Status.DOUBTFUL) & self.settings.drop_doubtful
        return self.indexed[~dropped[self.call_of[self.indexed]]]

    def labels(self) -> Ints:
        """Each side's speaker number or, if it has a name, minus the name's number."""
        return np.where(self.sides["name"] > 0, -self.sides["name"], self.sides["speaker"])

    def update(self, store: Store, columns: Mapping[str, np.ndarray]) -> None:
        """Within a transaction: store each side's new values, where they differ."""
        for name, values in columns.items():
            rows = np.flatnonzero(self.sides[name] != values)
            rows = rows[np.argsort(self.sides["id"][rows])]
            changes = zip(values[rows].tolist(), self.sides["id"][rows].tolist(), strict=True)
            store.database.executemany(f"UPDATE sides SET {name} = ? WHERE id = ?", changes)
            self.sides[name] = values


def label_text(label: int, names: Mapping[int, str]) -> str:
    return names[-label] if label < 0 else speaker_label(label)


def _rows(keys: Ints, wanted: Ints) -> Ints:
    row_of = np.full(max(keys.max(initial=0), wanted.max(initial=0)) + 1, -1)
    row_of[keys] = np.arange(len(keys))
    return row_of[wanted]
