"""Enrolled voices: the names in an archive, with the samples and sides that define them."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.archive.records import Call, Sample, speaker_number
from earmark.archive.store import SideKey, Store
from earmark.arrays import Floats
from earmark.errors import InputError
from earmark.linking.naming import NOBODY, assign_names
from earmark.linking.stopping import Stopping
from earmark.results import Side
from earmark.voice.scorer import Points, Scorer
from earmark.words import name_key

LONGEST_NAME = 100
MOST_SIDES = 200  # the longest sides stand for a speaker who has more


@dataclass(frozen=True)
class Voice:
    """Someone to look for."""

    name: str
    samples: Sequence[Sample] = ()
    sides: Sequence[tuple[SideKey, Side]] = ()  # in the archive, the longest first

    def point(self, scorer: Scorer) -> Points | None:
        """None if no part of it has a voiceprint of the archive's present model."""
        every: list[Sample | Side] = [*self.samples, *(side for _, side in self.sides)]
        parts = [part for part in every if part.voiceprint is not None]
        vectors = np.array([part.voiceprint for part in parts])
        return scorer.points(vectors, [part.seconds for part in parts]).pooled() if parts else None


def checked_name(name: str) -> str:
    tidy = " ".join(name.split())
    if not tidy or not tidy.isprintable() or len(tidy) > LONGEST_NAME:
        raise InputError(f"a name needs 1 to {LONGEST_NAME} printable characters")
    if speaker_number(tidy) is not None or re.fullmatch("<na>", tidy, re.IGNORECASE):
        raise InputError(f"'{tidy}' cannot be a name, since it would be taken for a speaker's id")
    return tidy


def enrolled_as(store: Store, name: str) -> str | None:
    """The name as it was enrolled, in whatever case and spacing it is typed."""
    return {name_key(known): known for known in store.names()}.get(name_key(name))


def find_voice(store: Store, label: str) -> Voice | None:
    """The voice with this name, or the speaker with this id."""
    if name := enrolled_as(store, label):
        return Voice(name, store.samples(name), store.sides_where("pin", name, MOST_SIDES))
    number = speaker_number(label)
    sides = [] if number is None else store.sides_where("speaker", number, MOST_SIDES)
    return Voice(label, sides=sides) if sides else None


def near_names(store: Store, name: str) -> str:
    """The end of a message about a name that is not enrolled."""
    names = {name_key(known): known for known in store.names()}
    key = name_key(name)
    near = [known for known in names if key in known.split("_") or known.startswith(key)]
    near = list(dict.fromkeys(near + difflib.get_close_matches(key, names, 5)))
    if not names:
        return "nobody is enrolled yet (see 'earmark enroll --help')"
    listed = ", ".join(f"'{names[known]}'" for known in (near or list(names))[:5])
    return f"did you mean {listed}?" if near else f"the names are {listed}{' and more' * (len(names) > 5)}"


def name_speakers(store: Store, calls: Sequence[Call]) -> None:
    """Work out afresh which sides bear which name."""
    names, scorer, pins = store.names(), store.scorer(), store.pins()
    keys = [(call.id, side) for call in calls for side in range(len(call.ids))]
    chosen: Mapping[SideKey, str] = {}
    if names and keys:
        number_of = {name: number for number, name in enumerate(names)}
        assigned = assign_names(
            _scores(store, calls, names),
            np.array([speaker for call in calls for speaker in call.ids]),
            np.array([call.number for call in calls for _ in call.ids]),
            np.array([number_of.get(pins.get(key, ""), NOBODY) for key in keys]),
            Stopping.of(scorer),
        )
        chosen = {key: names[name] for key, name in zip(keys, assigned.tolist(), strict=True) if name != NOBODY}
    store.assign_names(chosen)


def _scores(store: Store, calls: Sequence[Call], names: Sequence[str]) -> Floats:
    scorer = store.scorer()
    sides = [(side, call.is_linked(n)) for call in calls for n, side in enumerate(call.analysis.sides)]
    points = scorer.points_of([side for side, linked in sides if linked])
    scores, linked = np.full((len(sides), len(names)), np.nan, np.float32), np.array([linked for _, linked in sides])
    for column, name in enumerate(names):
        if (voice := find_voice(store, name)) and (point := voice.point(scorer)):
            scores[linked, column] = points.scores(point)[:, 0]
    return scores
