"""The side table: the small columns of every call and side, as arrays that fit in memory for millions of calls."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.archive.records import speaker_label
from earmark.archive.saved_table import load_columns, save_columns
from earmark.archive.store import AMONG, Store
from earmark.core.arrays import Ints, Mask, ranges
from earmark.core.columns import Columns
from earmark.core.options import Status
from earmark.core.settings import Settings
from earmark.link.constraints import Constraints

STATUSES = list(Status)
CALL = np.dtype(
    [("number", "i8"), ("id", "O"), ("seconds", "f8"), ("confidence", "f8")]
    + [(name, "?") for name in ("readable", "comparable", "duplicate", "internal_error")]
    + [(name, "O") for name in ("day", "agent", "account")]  # from the call log, or empty
)
SIDE = np.dtype(
    [(name, "i8") for name in ("id", "number", "side", "frames", "cluster", "speaker", "name", "pin", "role")]
    + [(name, "?") for name in ("printed", "fresh", "recorded")]
    + [("archive_term", "f4"), ("link_probability", "f8")]
)
PATCH_BELOW_SHARE = 0.3  # of the calls. If more have changed, reading them all is as quick


@dataclass(frozen=True)
class SideTable:
    settings: Settings
    calls: Columns  # of CALL, in order of id
    sides: Columns  # of SIDE, in the order of the calls. A speaker or a name of 0 is none
    call_of: Ints  # each side's row in `calls`

    @classmethod
    def load(cls, store: Store) -> SideTable:
        """Of the whole archive. If a table was saved, only the calls that have changed since are read."""
        if not (saved := load_columns(store, CALL, SIDE)):
            return cls.read(store)
        calls, sides = saved
        table = cls(store.made_with(), calls, sides, _row_lookup(calls["number"])[sides["number"]])
        touched = store.column("SELECT number FROM touched")
        if len(touched) > PATCH_BELOW_SHARE * len(calls):
            return cls.read(store)
        return table._patched(np.array(touched), cls.read(store, touched)) if touched else table

    @classmethod
    def read(cls, store: Store, numbers: Collection[int] | None = None) -> SideTable:
        """From the database: of the calls with these numbers, or else of all."""
        settings = store.made_with()
        where, among = ("", []) if numbers is None else (f"WHERE number {AMONG}", [json.dumps(sorted(numbers))])
        rows = store.database.execute(
            f"""SELECT number, call, seconds, ifnull(confidence, -1), readable, method GLOB ?, duplicate_of != '',
                traceback != '', ifnull(day, ''), ifnull(agent, ''), ifnull(account, '')
            FROM calls LEFT JOIN log USING (call) {where} ORDER BY call""",
            [settings.method_prefix + "*", *among],
        )
        calls = Columns.from_records(np.fromiter(rows, CALL))
        rows = store.database.execute(f"SELECT {', '.join(SIDE.names or ())} FROM sides {where}", among)
        sides = Columns.from_records(np.fromiter(rows, SIDE))
        call_of = _row_lookup(calls["number"])[sides["number"]]
        order = np.lexsort((sides["side"], call_of))
        return cls(settings, calls, sides[order], call_of[order])

    def save(self, store: Store) -> None:
        """Within a transaction. It must be the whole archive's, and up to date."""
        save_columns(store, (self.calls, CALL), (self.sides, SIDE))

    def _patched(self, touched: Ints, changed: SideTable) -> SideTable:
        """Without the `touched` calls, and with those of `changed`."""
        kept, rows = np.flatnonzero(~np.isin(self.calls["number"], touched)), self.call_rows(changed.calls["number"])
        # Ids are slow to load, and only a new call needs them to find its place.
        is_new = (rows < 0).any()
        places = self.calls["id"][kept].searchsorted(changed.calls["id"]) if is_new else kept.searchsorted(rows)
        order = np.insert(kept, places, len(self.calls) + np.arange(len(rows)))
        counts = np.concatenate([np.bincount(own.call_of, minlength=len(own.calls)) for own in (self, changed)])
        return SideTable(
            self.settings,
            self.calls.followed_by(changed.calls)[order],
            self.sides.followed_by(changed.sides)[ranges((counts.cumsum() - counts)[order], counts[order])],
            np.arange(len(order)).repeat(counts[order]),
        )

    def call_rows(self, numbers: Ints) -> Ints:
        """The rows of the calls with these numbers. A call that is not there gets -1, as a side does in `side_rows`."""
        return self._call_lookup.take(numbers, mode="clip")

    def side_rows(self, ids: Ints) -> Ints:
        return self._side_lookup.take(ids, mode="clip")

    @cached_property
    def _call_lookup(self) -> Ints:
        return _row_lookup(self.calls["number"])

    @cached_property
    def _side_lookup(self) -> Ints:
        return _row_lookup(self.sides["id"])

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

    @cached_property
    def partners(self) -> Ints:
        """(pair, 2): the sides that are in one call."""
        return Constraints.from_calls(self.call_of).partners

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


def _row_lookup(keys: Ints) -> Ints:
    """By key, its row or -1. The last element is -1 too, for any higher key."""
    row_of = np.full(keys.max(initial=0) + 2, -1)
    row_of[keys] = np.arange(len(keys))
    return row_of
