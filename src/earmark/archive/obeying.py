"""Making speakers of the linking's clusters, by applying the corrections in order.

The linking itself never sees a correction. So one moves only the sides that it has to, and undoing it is exact.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from earmark.archive.corrections import Statements, StoredCorrection, note_ids
from earmark.archive.index import Index
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Ints, Mask
from earmark.link.constraints import Constraints


def corrected_speakers(store: Store, table: SideTable, facts: Sequence[StoredCorrection]) -> Ints:
    """Each side's speaker id. Call it within a transaction."""
    speakers = table.sides["cluster"].copy()
    members = table.side_rows(np.array([side for fact in facts for side in (*fact.sides, *fact.others)], int))
    if len(rows := np.flatnonzero(np.isin(speakers, speakers[members]))):
        speakers[rows] = _Replay(store, table, rows).apply(facts)
    return speakers


class _Replay:
    """It works on the sides of the clusters that any correction touches, which are the table's `rows`."""

    def __init__(self, store: Store, table: SideTable, rows: Ints) -> None:
        self._store, self._table, self._rows = store, table, rows
        self._ids, self._speakers = table.sides["id"][rows], table.sides["cluster"][rows]
        self._apart = Constraints.from_calls(table.call_of[rows]).partners
        self._said, self._mentioned = Statements(), np.zeros(len(rows), bool)
        self._noted = dict[int, StoredCorrection]()  # the corrections that were given an id just now

    def apply(self, facts: Sequence[StoredCorrection]) -> Ints:
        for fact in facts:
            self._said.add(fact)
            person, others = self._mask(self._said.person(fact.sides)), self._mask(fact.others)
            self._mentioned |= person | others
            if fact.joins and person.any():
                pairs = np.column_stack(np.broadcast_arrays(person.argmax(), np.flatnonzero(others)))
                self._apart = np.vstack([self._apart, pairs])
                if np.isin(self._speakers[others], self._speakers[person]).any():
                    self._leave(person, fact)
                elif np.ptp(self._speakers[person]):
                    self._join(person, fact)
        self._part_names()
        return self._speakers

    def _mask(self, ids: Collection[int]) -> Mask:
        return np.isin(self._ids, list(ids))

    def _join(self, person: Mask, fact: StoredCorrection) -> None:
        """Their speakers become one or, if something keeps those apart, only these sides move."""
        ids, sizes = np.unique(self._speakers[np.isin(self._speakers, self._speakers[person])], return_counts=True)
        choices = ids[np.lexsort((-sizes, ids != fact.kept_id))].tolist()
        for moving, targets in ((np.isin(self._speakers, ids), choices[:1]), (person, choices)):
            for target in targets:
                if self._fits(moving, target):
                    self._speakers[moving] = target
                    self._note(fact, kept_id=fact.kept_id or target)
                    return
        self._leave(person, fact)

    def _fits(self, moving: Mask, speaker: int) -> bool:
        pairs = self._apart[(moving | (self._speakers == speaker))[self._apart].all(axis=1)]
        return bool((self._speakers[pairs[:, 0]] == self._speakers[pairs[:, 1]]).all())

    def _leave(self, person: Mask, fact: StoredCorrection) -> None:
        """These sides become a speaker. A side that came after the correction goes with the part that it is nearer."""
        fact = self._noted.get(fact.number, fact)
        spare, left = fact.spare_id, np.isin(self._speakers, self._speakers[person]) & ~person
        if not spare or not self._fits(person, spare) or (self._speakers[left] == spare).any():
            self._note(fact, spare_id=(spare := self._store.new_speaker_id()))
        self._speakers[person] = spare
        heard = np.isin(self._rows, self._table.indexed)
        later = left & heard & ~self._mentioned & (self._ids > fact.last_side)
        parts = person & heard, left & heard & ~later
        if later.any() and all(part.any() for part in parts):
            embeddings = self._index.embeddings(self._rows[later])
            theirs, rest = (
                embeddings.scores(self._index.embeddings(self._rows[part]).pooled())[:, 0] for part in parts
            )
            for row in np.flatnonzero(later)[theirs > rest]:
                if self._fits(np.arange(len(later)) == row, spare):
                    self._speakers[row] = spare

    def _part_names(self) -> None:
        """The linking may join people to whom the user gave two names. The one who was named first keeps the id."""
        pins, names = self._said.pins, dict[int, int | None]()
        row_of = dict(zip(self._ids.tolist(), range(len(self._ids)), strict=True))
        for side in sorted(pins, key=lambda side: pins[side].number):
            speaker, fact = self._speakers[row_of[side]], pins[side]
            if names.setdefault(speaker, fact.name) != fact.name:
                named = self._mask([own for own in pins if pins[own].name == fact.name]) & (self._speakers == speaker)
                self._leave(self._mask(self._said.person(self._ids[named].tolist())), fact)
                names[self._speakers[row_of[side]]] = fact.name

    def _note(self, fact: StoredCorrection, *, kept_id: int = 0, spare_id: int = 0) -> None:
        noted = replace(fact, kept_id=kept_id or fact.kept_id, spare_id=spare_id or fact.spare_id)
        if noted != fact:
            self._noted[fact.number] = noted
            note_ids(self._store, noted)

    @cached_property
    def _index(self) -> Index:
        return Index(self._store, self._table)
