"""What the page shows, as plain data."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from earmark.archive.alerts import StoredAlert
from earmark.archive.conditions import split_search
from earmark.archive.log import has_log
from earmark.archive.outputs.report import hue, outline
from earmark.archive.questions import queue, random_links
from earmark.archive.records import Call, speaker_label
from earmark.archive.selection import choose_calls
from earmark.archive.side_table import SideTable
from earmark.archive.speakers import Speakers
from earmark.archive.store import Store
from earmark.archive.transcripts import calls_saying, has_words, load_words, texts_of_turns
from earmark.archive.voices import all_names, present_speaker, sides_of
from earmark.core.arrays import Ints
from earmark.core.options import Status, parse_choice
from earmark.core.progress import unheard
from earmark.core.timeline import format_duration
from earmark.core.words import search_key

PARTNERS_IN_LIST, MAX_PARTNERS = 4, 40

Json = dict[str, Any]


class View:
    """The side table and the speakers, which are kept between requests until the archive changes."""

    def __init__(self, store: Store, where: Sequence[str]) -> None:
        self.table, self._names, self._where = SideTable.load(store), all_names(store), where
        self._chosen = choose_calls(store, self.table, where, unheard)
        self._texts: list[str] = []

    @cached_property
    def _people(self) -> Speakers:
        return Speakers(self.table, self._names, self._chosen)

    def overview(self, store: Store) -> Json:
        table, chosen = self.table, self._chosen
        return {
            "title": store.folder.resolve().name,
            "where": self._where,
            "calls": int(chosen.sum()),
            "audio": format_duration(table.calls["seconds"][chosen].sum()),
            "speakers": len(self._people),
            "returning": int((self._people.calls > 1).sum()),
            "doubtful": int((table.having(Status.DOUBTFUL) & chosen).sum()),
            "has_log": has_log(store),
        }

    def speakers(self, store: Store, text: str, start: int, count: int) -> Json:
        """`text` is part of a name, or an id."""
        ranks = np.arange(len(self._people))
        if text:
            named = [-number for number, name in self._names.items() if search_key(text) in search_key(name)]
            speaker = present_speaker(store, speaker_label(int(text)) if text.isdecimal() else text)
            labels = self.table.labels()[self.table.sides["speaker"] == (speaker or -1)]
            ranks = np.flatnonzero(np.isin(self._people.labels, [*named, *labels.tolist()]))
        return {"total": len(ranks), "items": self._describe(ranks[start : start + count], PARTNERS_IN_LIST)}

    def speaker(self, store: Store, label: str) -> Json | None:
        rows = self.table.side_rows(np.array(sides_of(store, label), int))
        ranks = self._people.rank_of[np.isin(self._people.sides, rows)]
        return self._describe(np.argsort(-np.bincount(ranks))[:1], MAX_PARTNERS)[0] if len(ranks) else None

    def calls(self, store: Store, text: str, speaker: str, status: str, start: int, count: int) -> Json:
        """`text` holds conditions, and words that a call's texts must all have."""
        where, words = split_search(store, text)
        chosen = choose_calls(store, self.table, where, unheard, speaker, parse_choice(Status, status or None))
        rows = np.flatnonzero(self._chosen & chosen)
        for word in words:
            self._texts, key = self._texts or list(map(search_key, store.searchable_texts())), search_key(word)
            said = np.isin(self.table.calls["number"][rows], calls_saying(store, word) if has_words(store) else [])
            rows = rows[said | np.array([key in self._texts[row] for row in rows.tolist()], bool)]
        calls = store.calls(self.table.calls["number"][rows[start : start + count]])
        return {"total": len(rows), "items": [describe_call(call) for call in calls]}

    def among_chosen(self, alerts: list[StoredAlert]) -> list[StoredAlert]:
        calls = set(self.table.calls["id"][self._chosen]) if self._where else None
        return [own for own in alerts if calls is None or own.call in calls]

    def questions(self, store: Store, count: int, *, spot_check: bool) -> Json:
        if spot_check:
            asked, total = random_links(store, self.table, self._chosen, count, np.random.default_rng())
        else:
            asked, total = queue(store, self.table, self._chosen, count)
        items = [
            {
                "doubt": q.doubt,
                "probability": q.probability,
                "sides": [self._side(store, q.first), self._side(store, q.second)],
            }
            for q in asked
        ]
        return {"total": total, "items": items}

    def _side(self, store: Store, row: int) -> Json:
        sides = self.table.sides
        return {"call": describe_call(store.calls([sides["number"][row]])[0]), "id": int(sides["id"][row])}

    def _describe(self, ranks: Ints, partners: int) -> list[Json]:
        people = self._people
        return [
            asdict(speaker)
            | _chip(speaker.speaker)
            | {
                "is_named": speaker.speaker in self._names.values(),
                "talk": format_duration(speaker.seconds),
                "sample": int(self.table.sides["id"][people.longest_side(rank)]),
                "talked_to": [_chip(people.label(other)) for other in people.partners(rank)[:partners]],
            }
            for rank, speaker in zip(ranks.tolist(), people.describe(ranks), strict=True)
        ]


def describe_call(call: Call) -> Json:
    analysis = call.analysis
    sides = [
        _chip(member.label)
        | {"id": member.side_id, "role": member.role.word, "outline": outline(side, analysis.seconds)}
        | {"link_probability": member.link_probability}
        for side, member in zip(analysis.sides, call.members, strict=True)
    ]
    return {
        "id": call.id,
        "status": call.status,
        "confidence": analysis.confidence,
        "reason": call.reason,
        "seconds": analysis.seconds,
        "duplicate_of": call.duplicate_of,
        "log": call.log,
        "account": call.account,
        "checked": call.recording.is_checked,
        "sides": sides,
    }


def describe_turns(store: Store, call: Call) -> Json:
    texts = texts_of_turns(call, load_words(store, [call.id]).get(call.id, []))
    turns: list[Json] = [
        {"side": call.side_ids[n], "start": start, "end": end, "confidence": confidence, "text": texts.get((n, place))}
        for n, side in enumerate(call.analysis.sides)
        for place, (start, end, _, confidence) in enumerate(side.rows(""))
    ]
    return describe_call(call) | {"turns": sorted(turns, key=lambda turn: turn["start"])}


def _chip(label: str) -> Json:
    return {"label": label, "hue": hue(label)}
