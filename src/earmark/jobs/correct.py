"""`merge`, `split` and `undo`: corrections to who is who."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earmark.archive import voices
from earmark.archive.corrections import Fact, Kind, add_fact, describe, load_facts, remove_fact
from earmark.archive.database import open_for_changing, open_for_reading
from earmark.archive.doubts import Doubt
from earmark.archive.publish import publish
from earmark.archive.records import speaker_label
from earmark.archive.store import AMONG, Store
from earmark.errors import InputError
from earmark.files import PathLike
from earmark.words import as_list


@dataclass(frozen=True)
class Correction:
    number: int
    kind: str  # name, merge, split, same or different
    description: str
    speaker: str = ""  # the name or id that the sides now have, after a merge or a split


def merge(archive: PathLike, speakers: Iterable[str]) -> Correction:
    """Say that these speakers, by id or name, are one person."""
    with open_for_changing(Path(archive)) as store:
        sides = sorted({side for label in as_list(speakers) for side in voices.sides_of(store, label)})
        if store.value(f"SELECT count(DISTINCT speaker) FROM sides WHERE id {AMONG}", json.dumps(sides)) < 2:
            raise InputError("give two or more speakers that are not one already")
        return _apply(store, Fact(Kind.MERGE, sides))


def split(archive: PathLike, speaker: str, calls: str | Iterable[str]) -> Correction:
    """Say that the speaker's sides in these calls are someone else: one other person."""
    with open_for_changing(Path(archive)) as store:
        own, leaving = voices.sides_of(store, speaker), set[int]()
        for call in as_list(calls):
            if not (found := set(_sides_in(store, call)).intersection(own)):
                raise InputError(f"{speaker} is not heard in a call '{call}': see 'earmark calls ARCHIVE --speaker'")
            leaving |= found
        if not leaving or len(leaving) == len(own):
            raise InputError(f"give some of the calls of {speaker}, but not all")
        return _apply(store, Fact(Kind.SPLIT, sorted(leaving), sorted(set(own) - leaving)))


def answer(archive: PathLike, doubt: Doubt, first: int, second: int, *, same: bool) -> Correction:
    """A verdict on two sides, by id, that were heard one after the other."""
    with open_for_changing(Path(archive)) as store:
        query = "SELECT id FROM sides WHERE speaker = (SELECT speaker FROM sides WHERE id = ?)"
        own, others = store.column(query, first), store.column(query, second)
        if not (own and others) or first == second:
            raise InputError("those sides are no longer in the archive")
        if same and doubt is Doubt.MISS:
            return _apply(store, Fact(Kind.MERGE, sorted({*own, *others})))
        if not same and doubt is Doubt.LINK:  # the first was the weak one, so it is the one to leave
            return _apply(store, Fact(Kind.SPLIT, [first], [side for side in others if side != first]))
        kind, sides, rest = (Kind.SAME, [first, second], []) if same else (Kind.DIFFERENT, [first], [second])
        return _apply(store, Fact(kind, sides, rest, spot_check=doubt is Doubt.SPOT))


def undo(archive: PathLike, number: int | None = None) -> Correction:
    """Take back the correction with this number, or else the last."""
    with open_for_changing(Path(archive)) as store:
        facts = [fact for fact in load_facts(store) if number in (None, fact.number)]
        if not facts:
            raise InputError(f"there is no correction {number or 'to undo'}: see 'earmark corrections ARCHIVE'")
        undone = _described(store, fact := facts[-1])
        with store.changing(voices=fact.joins):
            remove_fact(store, fact)
            query = "SELECT 1 FROM corrections WHERE name = ?1 UNION SELECT 1 FROM samples WHERE name = ?1"
            if fact.name and not store.value(query, fact.name):
                voices.remove_name(store, fact.name)
        publish(store)
    return undone


def corrections(archive: PathLike) -> list[Correction]:
    """Those that stand, oldest first."""
    with open_for_reading(Path(archive)) as store:
        return [_described(store, fact) for fact in load_facts(store)]


def _apply(store: Store, fact: Fact) -> Correction:
    with store.changing():
        number = add_fact(store, fact)
    publish(store)
    query = "SELECT text, speaker FROM sides LEFT JOIN names USING (name) WHERE id = ?"
    name, speaker = store.database.execute(query, [fact.sides[0]]).fetchone()
    stored = next(own for own in load_facts(store) if own.number == number)
    return Correction(number, fact.kind, describe(store, stored), name or speaker_label(speaker))


def _described(store: Store, fact: Fact) -> Correction:
    return Correction(fact.number, fact.kind, describe(store, fact))


def _sides_in(store: Store, call: str) -> list[int]:
    """`call:2` is its second side alone."""
    query = "SELECT id FROM sides JOIN calls USING (number) WHERE call = ?1 AND ?2 IN (0, side + 1)"
    one = re.fullmatch(r"(.+):([0-9]{1,4})", call)
    return store.column(query, call, 0) or (store.column(query, one[1], int(one[2])) if one else [])
