"""The user's corrections. Each is a statement about sides, which outranks the linking, the log and the samples."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from earmark.archive.records import speaker_label
from earmark.archive.store import AMONG, Store
from earmark.core.errors import InputError
from earmark.core.words import listed


class Kind(StrEnum):
    NAME = "name"
    RENAME = "rename"
    NOT = "not"  # the sides are not the person whose name they bore
    MERGE = "merge"
    SPLIT = "split"
    SAME = "same"
    DIFFERENT = "different"
    TURNS = "turns"


@dataclass(frozen=True)
class StoredCorrection:
    kind: Kind
    sides: Sequence[int] = ()  # by id
    others: Sequence[int] = ()  # sides that are someone else
    name: int | None = None  # that `sides` are given, or that is renamed
    denied: int | None = None  # the name that `sides` bore, and that is not theirs
    former_name: str = ""
    spot_check: bool = False
    number: int = 0
    made: str = ""  # in UTC, or empty for the first release's
    last_side: int = 0  # the newest side that the archive had then
    kept_id: int = 0  # of the speaker that `sides` have joined
    spare_id: int = 0  # of the speaker that they are if they had to leave theirs

    @property
    def joins(self) -> bool:
        """Whether it says that `sides` are one person, and not that of `others`."""
        return self.kind in (Kind.MERGE, Kind.SPLIT, Kind.SAME, Kind.DIFFERENT)


@dataclass
class Statements:
    """What a sequence of corrections comes to."""

    people: dict[int, set[int]] = field(default_factory=dict)  # by side: all that were said to be one person with it
    pins: dict[int, StoredCorrection] = field(default_factory=dict)  # by side: the correction that names it
    denials: set[tuple[int, int]] = field(default_factory=set)  # a side, and a name that is not its

    @classmethod
    def of(cls, facts: Sequence[StoredCorrection]) -> Statements:
        said = cls()
        for fact in facts:
            said.add(fact)
        return said

    def person(self, sides: Collection[int]) -> set[int]:
        distinct = {id(own): own for side in sides if (own := self.people.get(side))}
        return set(sides).union(*distinct.values())

    def add(self, fact: StoredCorrection) -> None:
        person = self.person(fact.sides)
        if fact.joins:
            self.people |= dict.fromkeys(person, person)
        if fact.kind is Kind.NAME:
            self.pins |= dict.fromkeys(person, fact)
        if fact.denied:
            self.denials |= {(side, fact.denied) for side in person}
        # Sides that are parted from a named person lose the name.
        lost = {fact.denied, *(self.pins[side].name for side in fact.others if side in self.pins)}
        for side in person & self.pins.keys() if fact.others or fact.denied else ():
            if self.pins[side].name in lost:
                del self.pins[side]


def load_corrections(store: Store, numbers: Collection[int] | None = None) -> list[StoredCorrection]:
    """All, or those with these numbers. They come oldest first, without the sides that are no longer there."""
    chosen, among = ("1", []) if numbers is None else (f"correction {AMONG}", [json.dumps(list(numbers))])
    members: dict[tuple[int, int], list[int]] = defaultdict(list)
    query = f"SELECT correction, others, id FROM members CROSS JOIN sides USING (id) WHERE {chosen} ORDER BY 1, 3"
    for number, others, side in store.database.execute(query, among):
        members[number, others].append(side)
    rows = store.database.execute(
        f"""SELECT correction, kind, name, denied, former_name, spot_check, made, last_side, kept_id, spare_id
        FROM corrections WHERE {chosen} ORDER BY correction""",
        among,
    )
    return [
        StoredCorrection(Kind(kind), members[n, 0], members[n, 1], name, denied, former, bool(spot), n, *rest)
        for n, kind, name, denied, former, spot, *rest in rows
    ]


def related_corrections(store: Store, sides: Collection[int]) -> tuple[list[StoredCorrection], set[int]]:
    """The corrections that bear on these sides, through any chain of shared clusters and names; and those clusters."""
    numbers, clusters = set[int](), set[int]()
    new = set(store.column(f"SELECT DISTINCT cluster FROM sides WHERE id {AMONG}", json.dumps(list(sides))))
    while new:
        clusters |= new
        found = store.column(
            f"""WITH own AS (SELECT DISTINCT correction FROM sides CROSS JOIN members USING (id) WHERE cluster {AMONG})
            SELECT correction FROM own UNION SELECT correction FROM corrections
            WHERE name IN (SELECT name FROM own JOIN corrections USING (correction))""",
            json.dumps(list(new)),
        )
        query = f"SELECT DISTINCT cluster FROM members CROSS JOIN sides USING (id) WHERE correction {AMONG}"
        new = set(store.column(query, json.dumps(list(set(found) - numbers)))) - clusters
        numbers.update(found)
    return load_corrections(store, numbers), clusters


def add_correction(store: Store, fact: StoredCorrection) -> int:
    """Store a correction and return its number. Call it within a transaction."""
    if fact.joins or fact.kind is Kind.NAME:
        _refuse_contradiction(store, fact)
    made = datetime.now(UTC).isoformat(timespec="seconds")
    number = store.value(
        """INSERT INTO corrections (kind, spot_check, name, denied, former_name, made, last_side)
        VALUES (?, ?, ?, ?, ?, ?, (SELECT ifnull(max(id), 0) FROM sides)) RETURNING correction""",
        *(fact.kind, fact.spot_check, fact.name, fact.denied, fact.former_name, made),
    )
    for others, sides in enumerate((fact.sides, fact.others)):
        store.database.execute(
            f"INSERT INTO members SELECT ?, id, ?, speaker FROM sides WHERE id {AMONG}",
            (number, others, json.dumps(sides)),
        )
    return int(number)


def last_correction(store: Store) -> int:
    return int(store.value("SELECT ifnull(max(correction), 0) FROM corrections"))


def remove_correction(store: Store, fact: StoredCorrection) -> None:
    """Call it within a transaction."""
    store.database.execute("DELETE FROM corrections WHERE correction = ?", [fact.number])


def note_ids(store: Store, fact: StoredCorrection) -> None:
    query = "UPDATE corrections SET kept_id = ?, spare_id = ? WHERE correction = ?"
    store.database.execute(query, (fact.kept_id, fact.spare_id, fact.number))


def describe(store: Store, fact: StoredCorrection) -> str:
    query = "SELECT DISTINCT speaker FROM members WHERE correction = ? ORDER BY speaker"
    speakers = _listed([speaker_label(speaker) for speaker in store.column(query, fact.number)])
    name = store.value("SELECT text FROM names WHERE name = ?", fact.name or fact.denied)
    sides = _listed(side_places(store, fact.sides[:1000]))
    match fact.kind:
        case Kind.NAME | Kind.RENAME:
            return f"{repr(fact.former_name) if fact.former_name else speakers} is '{name}'"
        case Kind.TURNS:
            query = "SELECT request ->> 'description' FROM edits WHERE correction = ?"
            return str(store.value(query, fact.number))
        case Kind.MERGE | Kind.SAME:
            return f"{speakers if fact.kind is Kind.MERGE else sides} are one person"
        case Kind.DIFFERENT:
            return f"the voice of {sides} is not {_listed(side_places(store, fact.others))}"
    return f"the voice of {sides} is not {name or speakers}"


def side_places(store: Store, sides: Collection[int]) -> list[str]:
    """Like call03:2."""
    query = f"SELECT call || ':' || (side + 1) FROM sides JOIN calls USING (number) WHERE id {AMONG} ORDER BY 1"
    return store.column(query, json.dumps(list(sides)))


def _listed(words: Sequence[str]) -> str:
    return listed(words) or "a side that has gone"


def _refuse_contradiction(store: Store, new: StoredCorrection) -> None:
    facts, _ = related_corrections(store, new.sides)
    person = (said := Statements.of(facts)).person(new.sides)
    if new.kind in (Kind.MERGE, Kind.SAME):  # sides that the user gave one name are one person too
        shared = {said.pins[side].name for side in person & said.pins.keys()}
        person = said.person(person | {side for side, fact in said.pins.items() if fact.name in shared})
    ties = [fact for fact in facts if fact.joins and not person.isdisjoint(fact.sides)]
    clash, names = (
        person.intersection(new.others),
        {said.pins[side].name: said.pins[side] for side in person & said.pins.keys()},
    )
    contradicted = [
        *(fact for fact in ties if not clash.isdisjoint(fact.sides)),
        *(fact for fact in ties if not person.isdisjoint(fact.others)),
        *sorted(names.values(), key=lambda fact: -fact.number) * (new.joins and len(names) > 1),
    ]
    for fact in contradicted:
        raise InputError(
            f"that contradicts correction {fact.number} ({describe(store, fact)}), which has to be taken back first",
            hint=f"use 'earmark undo ARCHIVE {fact.number}'",
        )
    talking = store.value(
        f"""SELECT call FROM sides JOIN calls USING (number) WHERE id {AMONG}
        GROUP BY number HAVING count(DISTINCT speaker) > 1 ORDER BY call""",
        json.dumps(list(person)),
    )
    if talking:
        raise InputError(
            f"they talk to each other in {talking}, so they are two people unless that call's turns are wrong",
            hint="see 'earmark edit --help'",
        )
