"""Making a correction take effect, and describing it to the user."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from earmark.archive import voices
from earmark.archive.corrections import StoredCorrection, add_correction, describe, load_corrections, side_places
from earmark.archive.publish import publish_correction
from earmark.archive.records import speaker_label
from earmark.archive.store import Store


@dataclass(frozen=True)
class Correction:
    number: int
    kind: str  # name, rename, not, merge, split, same, different or turns
    description: str
    speaker: str = ""  # the name or id that the sides now have, after a merge or a split
    time: str = ""  # when it was made, in UTC
    side: str = ""  # one that it is about, like call03:2
    moved: dict[str, str] = field(default_factory=dict)  # the new name or id of each side that it has just changed


def apply_correction(store: Store, fact: StoredCorrection) -> Correction:
    return taking_effect(store, lambda: add_correction(store, fact))


def taking_effect(store: Store, change: Callable[[], int]) -> Correction:
    """Make a change, which returns the number of its correction, and bring the archive up to date."""
    with noting_moves(store) as moved:
        with store.changing():
            (fact,) = load_corrections(store, [change()])
        publish_correction(store, fact)
    speaker = "".join(voices.labels_of_sides(store, fact.sides[:1]).values())
    return replace(describe_correction(store, fact), speaker=speaker, moved=moved)


def describe_correction(store: Store, fact: StoredCorrection) -> Correction:
    side = "".join(side_places(store, fact.sides[:1]))
    return Correction(fact.number, fact.kind, describe(store, fact), time=fact.made, side=side)


@contextmanager
def noting_moves(store: Store) -> Iterator[dict[str, str]]:
    """Afterwards, the dictionary has the new name or id of each side that the block gave one, by its place."""
    store.database.executescript(
        """CREATE TEMP TABLE IF NOT EXISTS before (id INTEGER PRIMARY KEY, label INTEGER); DELETE FROM before;
        CREATE TEMP TRIGGER IF NOT EXISTS side_moved AFTER UPDATE OF speaker, name ON main.sides
            BEGIN INSERT OR IGNORE INTO before VALUES (old.id, iif(old.name, -old.name, old.speaker)); END"""
    )
    yield (moved := dict[str, str]())
    rows = store.database.execute(
        """SELECT call || ':' || (side + 1), text, speaker FROM before CROSS JOIN sides USING (id)
        JOIN calls USING (number) LEFT JOIN names USING (name) WHERE label != iif(name, -name, speaker) ORDER BY 1"""
    )
    moved |= {place: name or speaker_label(speaker) for place, name, speaker in rows}
