"""Making a correction take effect, and describing it to the user."""

from dataclasses import dataclass

from earmark.archive import voices
from earmark.archive.corrections import StoredCorrection, add_correction, describe, load_corrections
from earmark.archive.publish import publish
from earmark.archive.store import Store


@dataclass(frozen=True)
class Correction:
    number: int
    kind: str  # name, merge, split, same or different
    description: str
    speaker: str = ""  # the name or id that the sides now have, after a merge or a split


def apply_correction(store: Store, fact: StoredCorrection) -> Correction:
    """Store it, and link the archive again under it."""
    with store.changing():
        number = add_correction(store, fact)
    publish(store)
    stored = next(own for own in load_corrections(store) if own.number == number)
    return Correction(number, fact.kind, describe(store, stored), voices.label_of_side(store, fact.sides[0]))


def describe_correction(store: Store, fact: StoredCorrection) -> Correction:
    return Correction(fact.number, fact.kind, describe(store, fact))
