"""Linking a whole archive, and the speakers that result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.archive.records import Call
from earmark.archive.store import SideKey, Store
from earmark.arrays import Ints, Mask
from earmark.linking.identity import carry_ids
from earmark.linking.linkage import link
from earmark.linking.stopping import Stopping
from earmark.linking.trust import link_with_care
from earmark.options import Linkage
from earmark.results import Status
from earmark.timeline import Seconds
from earmark.voice.scorer import Points, Scorer


@dataclass(frozen=True)
class Speaker:
    label: str
    calls: tuple[str, ...]
    seconds: Seconds
    talked_to: tuple[str, ...]
    recorded: bool  # most of its sides are one recording, such as a greeting


@dataclass(frozen=True)
class LinkedSides:
    """The sides that take part in the linking."""

    keys: list[SideKey]
    points: Points
    calls: Ints
    trusted: Mask  # its call is not doubtful

    @classmethod
    def from_calls(cls, calls: Sequence[Call], scorer: Scorer) -> "LinkedSides":
        chosen = [(row, n) for row, call in enumerate(calls) for n in range(len(call.speakers)) if call.is_linked(n)]
        points = scorer.points_of([calls[row].analysis.sides[n] for row, n in chosen])
        rows = np.array([row for row, _ in chosen], int)
        trusted = np.array([call.status is Status.OK for call in calls], bool)[rows]
        return cls([(calls[row].id, n) for row, n in chosen], points, rows, trusted)


def link_archive(store: Store, linkage: Linkage) -> None:
    """Give every side a speaker."""
    calls, scorer = store.calls(), store.scorer()
    sides = LinkedSides.from_calls(calls, scorer)
    if linkage is Linkage.SINGLE:
        found = link(sides.points, sides.calls, linkage, scorer.single_threshold)
    else:
        found = link_with_care(sides.points, sides.calls, sides.trusted, Stopping.of(scorer))
    cluster_of = dict(zip(sides.keys, found.tolist(), strict=True))
    previous, first_free = store.speaker_ids()
    # Sides of an earlier model cannot be compared with these, so they stay as they are.
    outdated = {call.id for call in calls if not call.comparable}
    keys = [key for key, speaker in previous.items() if key[0] not in outdated or speaker is None]
    clusters = [cluster_of.get(key, len(previous) + alone) for alone, key in enumerate(keys)]
    store.assign_speakers(
        dict(zip(keys, carry_ids(clusters, [previous[key] for key in keys], first_free), strict=True))
    )


def list_speakers(calls: Sequence[Call]) -> list[Speaker]:
    """The speakers, those with the most calls first."""
    heard_in: dict[str, dict[str, Call]] = defaultdict(dict)
    seconds: dict[str, Seconds] = defaultdict(float)
    recorded: Counter[str] = Counter()
    for call in calls:
        recorded.update(call.speakers[side] for side in call.recorded)
        for side, label in zip(call.analysis.sides, call.speakers, strict=True):
            heard_in[label][call.id] = call
            seconds[label] += side.seconds
    speakers = []
    for label, own in heard_in.items():
        partners = sorted({other for call in own.values() for other in call.speakers} - {label})
        speakers.append(Speaker(label, tuple(own), seconds[label], tuple(partners), 2 * recorded[label] > len(own)))
    return sorted(speakers, key=lambda speaker: (-len(speaker.calls), speaker.label))
