"""The user's corrections. Each is a statement about sides, which every later linking obeys."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from earmark.archive.records import speaker_label
from earmark.archive.store import AMONG, Store
from earmark.core.errors import InputError
from earmark.core.options import Linkage


class Kind(StrEnum):
    NAME = "name"
    MERGE = "merge"
    SPLIT = "split"
    SAME = "same"
    DIFFERENT = "different"


@dataclass(frozen=True)
class StoredCorrection:
    kind: Kind
    sides: Sequence[int]  # by id. They are one person or, for NAME, bear the name
    others: Sequence[int] = ()  # sides that are someone else
    name: int | None = None
    spot_check: bool = False
    number: int = 0

    @property
    def joins(self) -> bool:
        return self.kind is not Kind.NAME


def load_corrections(store: Store) -> list[StoredCorrection]:
    """Oldest first, without the sides that are no longer there."""
    members: dict[tuple[int, int], list[int]] = defaultdict(list)
    query = "SELECT correction, others, id FROM members WHERE id IN (SELECT id FROM sides)"
    for number, others, side in store.database.execute(query):
        members[number, others].append(side)
    rows = store.database.execute("SELECT correction, kind, name, spot_check FROM corrections ORDER BY correction")
    return [
        StoredCorrection(Kind(kind), members[n, 0], members[n, 1], name, bool(spot), n) for n, kind, name, spot in rows
    ]


def pins(facts: Sequence[StoredCorrection]) -> dict[int, StoredCorrection]:
    """The correction that names each side. A side that was later split off from the named person loses the name."""
    named: dict[int, StoredCorrection] = {}
    for fact in facts:
        if fact.kind is Kind.NAME:
            named |= dict.fromkeys(fact.sides, fact)
        elif shared := {named[side].name for side in fact.others if side in named}:
            for side in fact.sides:
                if side in named and named[side].name in shared:
                    del named[side]
    return named


def add_correction(store: Store, fact: StoredCorrection) -> int:
    """Store a correction and return its number. Call it within a transaction."""
    if fact.joins and store.made_with().linkage is Linkage.SINGLE:
        raise InputError("single linkage cannot obey corrections: run the archive again with --linkage average")
    if earlier := _contradicted(load_corrections(store), fact):
        raise InputError(
            f"that contradicts correction {earlier.number} ({describe(store, earlier)}): "
            f"take it back first, with 'earmark undo ARCHIVE {earlier.number}'"
        )
    query = "INSERT INTO corrections VALUES (NULL, ?, ?, ?)"
    number = store.database.execute(query, (fact.kind, fact.spot_check, fact.name)).lastrowid or 0
    for others, sides in enumerate((fact.sides, fact.others)):
        store.database.execute(
            f"INSERT INTO members SELECT ?, id, ?, speaker FROM sides WHERE id {AMONG}",
            (number, others, json.dumps(sides)),
        )
    _link_again(store, fact)
    return number


def remove_correction(store: Store, fact: StoredCorrection) -> None:
    """Delete a correction, and give its sides the speaker ids that they had before. Call it within a transaction."""
    _link_again(store, fact)
    if fact.joins:
        store.database.execute(
            "UPDATE sides SET speaker = members.speaker FROM members WHERE members.id = sides.id AND correction = ?",
            [fact.number],
        )
        store.database.execute(
            "DELETE FROM successors WHERE speaker IN (SELECT speaker FROM members WHERE correction = ?)", [fact.number]
        )
    store.database.execute("DELETE FROM corrections WHERE correction = ?", [fact.number])


def describe(store: Store, fact: StoredCorrection) -> str:
    query = "SELECT DISTINCT speaker FROM members WHERE correction = ? ORDER BY speaker"
    speakers = [speaker_label(speaker) for speaker in store.column(query, fact.number)]
    if fact.kind is Kind.NAME:
        return f"{_listed(speakers)} is '{store.value('SELECT text FROM names WHERE name = ?', fact.name)}'"
    if fact.kind is Kind.MERGE:
        return f"{_listed(speakers)} are one person"
    query = f"SELECT call || ':' || (side + 1) FROM sides JOIN calls USING (number) WHERE id {AMONG} ORDER BY 1"
    sides, others = (store.column(query, json.dumps(own)) for own in (fact.sides, fact.others[:1]))
    if fact.kind is Kind.SAME:
        return f"{_listed(sides)} are one person"
    return f"the voice of {_listed(sides)} is not {_listed(speakers if fact.kind is Kind.SPLIT else others)}"


def _listed(words: Sequence[str]) -> str:
    words = [*words[:3], f"{len(words) - 3} more"] if len(words) > 4 else words
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]])) or "a side that has gone"


def _link_again(store: Store, fact: StoredCorrection) -> None:
    if fact.joins:
        store.database.execute(
            f"UPDATE sides SET fresh = 1 WHERE speaker IN (SELECT speaker FROM sides WHERE id {AMONG})",
            [json.dumps([*fact.sides, *fact.others])],
        )


def _contradicted(facts: Sequence[StoredCorrection], new: StoredCorrection) -> StoredCorrection | None:
    """An earlier correction that `new` contradicts, if there is one."""
    # First find all the sides that the new correction would make one person, and the corrections that join them.
    person, ties, loose = set(new.sides), list[StoredCorrection](), [fact for fact in facts if fact.joins]
    while reached := [fact for fact in loose if not person.isdisjoint(fact.sides)]:
        person.update(*(fact.sides for fact in reached))
        ties += reached
        loose = [fact for fact in loose if fact not in reached]
    if clash := person.intersection(new.others):
        return next(fact for fact in ties if not clash.isdisjoint(fact.sides))
    if parted := [fact for fact in ties if not person.isdisjoint(fact.others)]:
        return parted[0]
    named = pins(facts)
    names = {named[side].name: named[side] for side in sorted(person) if side in named}
    if new.kind is Kind.NAME:
        for fact in (fact for fact in facts if fact.others):
            for own, rivals in ((fact.sides, fact.others), (fact.others, fact.sides)):
                if not person.isdisjoint(own) and any(
                    side in named and named[side].name == new.name for side in rivals
                ):
                    return fact
        return next((fact for name, fact in names.items() if name != new.name), None)
    return list(names.values())[-1] if len(names) > 1 else None
