"""Raising alerts for what has changed in an archive, and withdrawing those that a correction disproves."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from earmark.archive import alerts, voices
from earmark.archive.accounts import account_of_calls, caller_sides
from earmark.archive.alerts import AlertKind, AlertStatus, StoredAlert
from earmark.archive.corrections import Statements, load_corrections
from earmark.archive.index import Index
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Ints
from earmark.link.constraints import renumbered
from earmark.link.neighbours import pool
from earmark.link.watch_list import alert_threshold, passing_scores
from earmark.voice.normalisation import MAX_COHORT
from earmark.voice.scorer import MIN_MATCH, ProjectedEmbeddings

STEADY_CALLS = 2
MIN_STRANGER = 2.0  # the log-likelihood ratio for two people that a new voice needs
MAX_COMPARED = 20  # earlier sides


def update_alerts(store: Store, table: SideTable) -> None:
    """Within the transaction that publishes the links, so that a run's results and its alerts appear together."""
    stored, is_corrected = alerts.load_alerts(store), alerts.take_changed_corrections(store)
    standing = [own for own in stored if own.status is not AlertStatus.WITHDRAWN]
    watch, accounts = _WatchList(store, table), _Accounts(store, table)
    new = list[StoredAlert]()
    if is_corrected:
        holds = {own: (watch if own.kind is AlertKind.WATCHED else accounts).holds(own) for own in stored}
        alerts.set_status(store, [own.number for own in standing if not holds[own]], AlertStatus.WITHDRAWN)
        new = [
            replace(own, status=AlertStatus.OPEN)
            for own in stored
            if holds[own] and own.status is AlertStatus.WITHDRAWN
        ]
        standing = [own for own in stored if holds[own]]
    found = [*watch.alerts(stored), *accounts.alerts(standing)]
    alerts.add_alerts(store, new + sorted(found, key=lambda own: own.call))
    alerts.note_sought(store)


class _Sides:
    def __init__(self, store: Store, table: SideTable) -> None:
        self._store, self._table = store, table

    @cached_property
    def _index(self) -> Index:
        return Index(self._store, self._table)

    @cached_property
    def _row_of(self) -> dict[int, int]:
        return dict(zip(self._table.sides["id"].tolist(), range(len(self._table.sides)), strict=True))

    def _embeddings(self, rows: Sequence[int] | Ints) -> ProjectedEmbeddings:
        return self._index.embeddings(np.array(rows, int)).shifted(self._table.sides["archive_term"][rows])

    def _alert(
        self, kind: AlertKind, row: int, score: float, other: int | None = None, name: int | None = None
    ) -> StoredAlert:
        ids, call = self._table.sides["id"], self._table.calls["id"][self._table.call_of[row]]
        return StoredAlert(kind, call, int(ids[row]), 0 if other is None else int(ids[other]), name, round(score, 2))


class _WatchList(_Sides):
    def alerts(self, stored: Sequence[StoredAlert]) -> Iterator[StoredAlert]:
        """A name is sought once in each call, and raises at most one alert there."""
        store, table, sought = self._store, self._table, voices.watched_names(self._store)
        sides, raised = table.sides, {(own.call, own.name) for own in stored}
        usable = table.indexed[~table.calls["duplicate"][table.call_of[table.indexed]]]
        for last in sorted(set(sought.values())):
            rows, scorer = usable[sides["number"][usable] > last], store.scorer()
            embedded = {
                n: voices.named_voice(store, n, "").embedding(scorer) for n in sought if sought[n] == last and len(rows)
            }
            if not (known := {name: own for name, own in embedded.items() if own}):
                continue
            threshold = alert_threshold(len(sought), len(np.unique(table.call_of[rows])))
            enrolled, names = ProjectedEmbeddings.stacked(list(known.values())), list(known)
            passing = passing_scores(enrolled, self._index.embeddings(rows), self._cohort, threshold)
            hits = [(score, int(rows[side]), names[voice]) for score, voice, side in passing]
            taken = set[int]()  # a side is one person, so it goes to the likeliest name
            for score, row, name in sorted(hits, reverse=True):
                alert = self._alert(AlertKind.WATCHED, row, score, name=name)
                is_enrolment = alert.side in self._said.pins  # the user has said who it is
                if row not in taken and (alert.call, name) not in raised and not is_enrolment and self.holds(alert):
                    raised.add((alert.call, name))
                    yield alert
                taken.add(row)

    def holds(self, alert: StoredAlert) -> bool:
        """Unless the user has said that its speaker is not that person, or is another."""
        if (row := self._row_of.get(alert.side)) is None:
            return False
        speaker = int(self._table.sides["speaker"][row])
        return (speaker, alert.name) not in self._denied and self._named.get(speaker, alert.name) == alert.name

    @cached_property
    def _said(self) -> Statements:
        return Statements.of(load_corrections(self._store))

    @cached_property
    def _denied(self) -> set[tuple[int, int]]:
        return {(int(self._table.sides["speaker"][self._row_of[side]]), name) for side, name in self._said.denials}

    @cached_property
    def _named(self) -> dict[int, int | None]:
        return {
            int(self._table.sides["speaker"][self._row_of[side]]): fact.name for side, fact in self._said.pins.items()
        }

    @cached_property
    def _cohort(self) -> ProjectedEmbeddings:
        """Some of the archive's speakers, each by the mean of a few sides."""
        rows = self._table.indexed
        speakers = renumbered(self._table.labels()[rows])
        chosen = np.flatnonzero(speakers % (speakers.max() // MAX_COHORT + 1) == 0)
        chosen = chosen[:: len(chosen) // (5 * MAX_COHORT) + 1]
        return pool(self._index.embeddings(rows[chosen]), renumbered(speakers[chosen]))


class _Accounts(_Sides):
    def __init__(self, store: Store, table: SideTable) -> None:
        super().__init__(store, table)
        self._accounts, self._days = account_of_calls(store, table, needed=False)
        has_account = np.fromiter(map(bool, self._accounts), bool) & ~table.calls["duplicate"]
        self._rows = (
            np.flatnonzero(caller_sides(table) & has_account[table.call_of]) if has_account.any() else np.empty(0, int)
        )
        self._labels = table.labels()

    def alerts(self, standing: Sequence[StoredAlert]) -> Iterator[StoredAlert]:
        """For the voices and accounts of the calls that have changed. Each pair of those raises each kind once."""
        stale = np.isin(self._table.calls["number"], self._store.stale_calls())
        changed = self._rows[stale[self._table.call_of[self._rows]]].tolist()
        raised = {(own.kind, *self._pair(self._row_of[own.side])) for own in standing if own.side in self._row_of}
        for label in dict.fromkeys(self._labels[changed].tolist()):
            yield from self._new_accounts(self._by_label[label], raised)
        for account in dict.fromkeys(map(self._account, changed)):
            yield from self._new_voices(self._by_account[account], raised)

    def holds(self, alert: StoredAlert) -> bool:
        if (row := self._row_of.get(alert.side)) is None:
            return False
        label, account = self._pair(row)
        if alert.kind is AlertKind.NEW_ACCOUNT:
            return any(self._account(own) != account for own in self._by_label[label])
        return (other := self._row_of.get(alert.other)) is None or self._labels[other] != label

    def _new_accounts(self, rows: list[int], raised: set[tuple[AlertKind, int, str]]) -> Iterator[StoredAlert]:
        # An account that was reported comes last, so that an older call that is read later is not reported too.
        rows = sorted(rows, key=lambda row: (AlertKind.NEW_ACCOUNT, *self._pair(row)) in raised)
        seen = {self._account(rows[0])}
        for place, row in enumerate(rows):
            if self._account(row) not in seen and (AlertKind.NEW_ACCOUNT, *self._pair(row)) not in raised:
                earlier = [own for own in rows[:place] if self._account(own) != self._account(row)]
                if (score := self._score(row, earlier)) >= MIN_MATCH:
                    seen.add(self._account(row))
                    yield self._alert(AlertKind.NEW_ACCOUNT, row, score, earlier[0])

    def _new_voices(self, rows: list[int], raised: set[tuple[AlertKind, int, str]]) -> Iterator[StoredAlert]:
        calls, heard = defaultdict[int, list[int]](list), Counter[int]()
        for row in rows:
            calls[self._table.call_of[row]].append(row)
        for earlier, own in enumerate(calls.values()):
            labels, (steady, count) = self._labels[own].tolist(), max(heard.most_common(1), default=(0, 0))
            row = max(own, key=lambda row: self._table.sides["frames"][row])
            is_new = heard.keys().isdisjoint(labels) and (AlertKind.NEW_VOICE, *self._pair(row)) not in raised
            if is_new and count >= STEADY_CALLS and 2 * count > earlier:
                usual = [other for other in rows if self._labels[other] == steady]
                # A link may have been missed, so the scores must say that it is another person.
                if (score := -max(self._score(one, usual) for one in own)) >= MIN_STRANGER:
                    yield self._alert(AlertKind.NEW_VOICE, row, score, usual[0])
            heard.update(set(labels))

    def _score(self, row: int, others: list[int]) -> float:
        return float(self._embeddings([row]).scores(self._embeddings(others[:MAX_COMPARED]).pooled())[0, 0])

    def _account(self, row: int) -> str:
        return self._accounts[int(self._table.call_of[row])]

    def _pair(self, row: int) -> tuple[int, str]:
        return int(self._labels[row]), self._account(row)

    @cached_property
    def _in_order(self) -> list[int]:
        """The callers' sides by day. Within a day, ids mostly hold the time."""
        days = np.array(self._days)[self._table.call_of[self._rows]]
        rows: list[int] = self._rows[np.argsort(days, kind="stable")].tolist()
        return rows

    @cached_property
    def _by_label(self) -> dict[int, list[int]]:
        return _grouped(self._labels[self._in_order].tolist(), self._in_order)

    @cached_property
    def _by_account(self) -> dict[str, list[int]]:
        return _grouped([self._accounts[call] for call in self._table.call_of[self._in_order].tolist()], self._in_order)


def _grouped[Key](keys: Sequence[Key], rows: Sequence[int]) -> dict[Key, list[int]]:
    groups: dict[Key, list[int]] = defaultdict(list)
    for key, row in zip(keys, rows, strict=True):
        groups[key].append(row)
    return groups
