"""An archive's speakers, with the sides of one name counted as one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from earmark.archive.records import NO_LINK, SPEAKER_ID, Role
from earmark.archive.side_table import SideTable, label_text
from earmark.core.arrays import Ints, Mask, distinct_edges, distinct_pairs
from earmark.core.timeline import FRAME_RATE, Seconds
from earmark.link.constraints import Constraints, first_places, renumbered

COLUMNS = ("speaker", "calls", "seconds", "partners", "first_call", "recording", "role", "weakest_link")


@dataclass(frozen=True)
class Speaker:
    speaker: str  # the name, or else the id
    calls: int
    seconds: Seconds
    partners: int  # how many others they talked to
    first_call: str
    recording: bool  # most of its sides are one recording, such as a greeting
    role: str  # "agent", "customer" or empty
    accounts: tuple[str, ...] = ()  # in the call log, on which they were heard as anyone but an agent
    weakest_link: float | None = None  # the least of their sides' link probabilities
    watched: bool = False  # their name is on the watch list


class Speakers:
    """The speakers, ranked by their number of calls. `calls` is a mask that chooses some of the table's calls."""

    def __init__(self, table: SideTable, names: Mapping[int, str], calls: Mask | None = None) -> None:
        self._table, self._names = table, names
        self.sides = np.arange(len(table.sides)) if calls is None else np.flatnonzero(calls[table.call_of])
        sides, call_of, labels = table.sides, table.call_of, table.labels()
        if len(self.sides) < len(sides):
            sides, call_of, labels = sides[self.sides], call_of[self.sides], labels[self.sides]
        own = renumbered(labels)
        first = first_places(own)
        labels, heard = labels[first], np.bincount(distinct_pairs(own, call_of)[0], minlength=len(first))
        by_name = labels.copy()  # `names` are in alphabetical order
        place = {-number: place for place, number in enumerate(names)}
        by_name[labels < 0] = [place[label] for label in labels[labels < 0].tolist()]
        order = np.lexsort((by_name, labels > 0, -heard))
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        self.rank_of: Ints = ranks[own]  # for each of `sides`
        self.labels, self.calls, self._first = labels[order], heard[order], call_of[first[order]]
        self.seconds, recorded, agent, customer = (
            np.bincount(self.rank_of, values, len(labels))
            for values in (
                sides["frames"] / FRAME_RATE,
                sides["recorded"],
                *(sides["role"] == r for r in list(Role)[1:]),
            )
        )
        self._recorded, self.roles = 2 * recorded > self.calls, np.select([agent > 0, customer > 0], list(Role)[1:])
        self._weakest, linked = np.full(len(labels), np.inf), sides["link_probability"] != NO_LINK
        np.minimum.at(self._weakest, self.rank_of[linked], sides["link_probability"][linked])
        pairs = table.partners if sides is table.sides else Constraints.from_calls(call_of).partners
        self._talks = distinct_edges(*self.rank_of[pairs.T])
        self._partners = np.bincount(self._talks.ravel(), minlength=len(labels))

    def __len__(self) -> int:
        return len(self.labels)

    def label(self, rank: int) -> str:
        return label_text(int(self.labels[rank]), self._names)

    def longest_side(self, rank: int) -> int:
        """The row, in the side table, of this speaker's longest side."""
        own = self.sides[self.rank_of == rank]
        return int(own[self._table.sides["frames"][own].argmax()])

    def partners(self, rank: int) -> Ints:
        """The ranks of the speakers whom this one talked to."""
        lower, higher = self._talks
        return np.append(lower[higher == rank], higher[lower == rank])

    def columns(self, ranks: Ints | slice = slice(None), watched: Collection[int] = ()) -> dict[str, list[Any]]:
        """By the fields of `Speaker`, without the accounts. `watched` holds the numbers of names."""
        labels, weakest = self.labels[ranks], self._weakest[ranks]
        return {
            "speaker": [self._names[-own] if own < 0 else SPEAKER_ID % own for own in labels.tolist()],
            "calls": self.calls[ranks].tolist(),
            "seconds": self.seconds[ranks].round(2).tolist(),
            "partners": self._partners[ranks].tolist(),
            "first_call": self._table.calls["id"][self._first[ranks]].tolist(),
            "recording": self._recorded[ranks].tolist(),
            "role": np.array([role.word for role in Role], object)[self.roles[ranks]].tolist(),
            "accounts": [()] * len(labels),
            "weakest_link": np.where(weakest <= 1, weakest, np.array(None)).tolist(),
            "watched": np.isin(-labels, list(watched)).tolist(),
        }

    def describe(self, ranks: Ints | slice) -> list[Speaker]:
        return list(map(Speaker, *self.columns(ranks).values(), strict=True))
