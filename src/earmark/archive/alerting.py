"""Raising alerts for what has changed in an archive, and withdrawing those that a correction disproves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from earmark.archive import alerts, voices
from earmark.archive.accounts import account_of_calls, caller_sides
from earmark.archive.alerts import AlertKind, AlertStatus, StoredAlert
from earmark.archive.corrections import Statements, StoredCorrection, load_corrections
from earmark.archive.index import Index
from earmark.archive.part import Part
from earmark.archive.records import Role
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Ints, Mask
from earmark.link.constraints import first_of_each, renumbered
from earmark.link.neighbours import pool
from earmark.link.watch_list import alert_threshold, passing_scores
from earmark.voice.normalisation import MAX_COHORT
from earmark.voice.scorer import MIN_MATCH, ProjectedEmbeddings

STEADY_CALLS = 2
MIN_STRANGER = 2.0  # the log-likelihood ratio for two people that a new voice needs
MAX_COMPARED = 20  # earlier sides


def update_alerts(store: Store, table: SideTable) -> None:
    """Within the transaction that publishes the links, so that a run's results and its alerts appear together."""
    watch, accounts = _WatchList(store, table, load_corrections(store)), _Accounts(store, table, caller_sides)
    if alerts.take_changed_corrections(store):
        _check(store, alerts.load_alerts(store), watch, accounts)
    stored = alerts.load_alerts(store)
    found = [*watch.alerts(stored), *accounts.alerts([a for a in stored if a.status is not AlertStatus.WITHDRAWN])]
    alerts.add_alerts(store, sorted(found, key=lambda own: own.call))
    alerts.note_sought(store)


def check_alerts(store: Store, part: Part) -> None:
    """Withdraw or raise again the alerts about a part's own sides. A new one needs the whole archive."""

    def callers(table: SideTable) -> Mask:
        return np.where(table.sides["role"] == Role.AGENT, False, part.own & ~table.sides["recorded"])

    stored = alerts.alerts_about(store, part.table.sides["id"][part.own].tolist())
    _check(store, stored, _WatchList(store, part.table, part.facts), _Accounts(store, part.table, callers))


def _check(store: Store, stored: Sequence[StoredAlert], watch: _WatchList, accounts: _Accounts) -> None:
    holds = {own: (watch if own.kind is AlertKind.WATCHED else accounts).holds(own) for own in stored}
    changed = [own for own in stored if holds[own] == (own.status is AlertStatus.WITHDRAWN)]
    alerts.set_status(store, [own.number for own in changed if not holds[own]], AlertStatus.WITHDRAWN)
    alerts.add_alerts(store, [replace(own, status=AlertStatus.OPEN) for own in changed if holds[own]])


class _Sides:
    def __init__(self, store: Store, table: SideTable) -> None:
        self._store, self._table = store, table

    @cached_property
    def _index(self) -> Index:
        return Index(self._store, self._table)

    def _row_of(self, side: int) -> int | None:
        row = int(self._table.side_rows(np.array(side)))
        return row if row >= 0 else None

    def _embeddings(self, rows: Sequence[int] | Ints) -> ProjectedEmbeddings:
        return self._index.embeddings(np.array(rows, int)).shifted(self._table.sides["archive_term"][rows])

    def _alert(
        self, kind: AlertKind, row: int, score: float, other: int | None = None, name: int | None = None
    ) -> StoredAlert:
        ids, call = self._table.sides["id"], self._table.calls["id"][self._table.call_of[row]]
        return StoredAlert(kind, call, int(ids[row]), 0 if other is None else int(ids[other]), name, round(score, 2))


class _WatchList(_Sides):
    def __init__(self, store: Store, table: SideTable, facts: Sequence[StoredCorrection]) -> None:
        super().__init__(store, table)
        self._facts = facts

    def alerts(self, stored: Sequence[StoredAlert]) -> Iterator[StoredAlert]:
        """A name is sought once in each call, and raises at most one alert there."""
        store, table, sought = self._store, self._table, voices.watched_names(self._store)
        sides, raised = table.sides, {(own.call, own.name) for own in stored}
        usable = table.indexed[~table.calls["duplicate"][table.call_of[table.indexed]]]
        for last in sorted(set(sought.values())):
            rows = usable[sides["number"][usable] > last]
            embedded = voices.name_embeddings(store) if len(rows) else {}
            if not (known := {name: own for name, own in embedded.items() if sought.get(name) == last}):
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
        if (row := self._row_of(alert.side)) is None:
            return False
        speaker = int(self._table.sides["speaker"][row])
        return (speaker, alert.name) not in self._denied and self._named.get(speaker, alert.name) == alert.name

    @cached_property
    def _said(self) -> Statements:
        return Statements.of(self._facts)

    @cached_property
    def _denied(self) -> set[tuple[int, int]]:
        return {(int(self._table.sides["speaker"][self._row_of(side)]), name) for side, name in self._said.denials}

    @cached_property
    def _named(self) -> dict[int, int | None]:
        return {
            int(self._table.sides["speaker"][self._row_of(side)]): fact.name for side, fact in self._said.pins.items()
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
    def __init__(self, store: Store, table: SideTable, callers: Callable[[SideTable], Mask]) -> None:
        super().__init__(store, table)
        self._accounts, self._labels = account_of_calls(table, needed=False), table.labels()
        has_account = (self._accounts != "") & ~table.calls["duplicate"]
        self._rows = (
            np.flatnonzero(callers(table) & has_account[table.call_of]) if has_account.any() else np.empty(0, int)
        )

    def alerts(self, standing: Sequence[StoredAlert]) -> Iterator[StoredAlert]:
        """For the voices and accounts of the calls that have changed. Each pair of those raises each kind once."""
        changed = self._rows[np.isin(self._table.sides["number"][self._rows], self._store.regrouped_calls())]
        rows = [(own.kind, self._row_of(own.side)) for own in standing] if len(changed) else []
        raised = {(kind, *self._pair(row)) for kind, row in rows if row is not None}
        roaming = changed[np.isin(self._labels[changed], list(self._on_several))]
        for own in self._sides_by(self._labels, roaming):
            yield from self._new_accounts(own, raised)
        for own in self._sides_by(self._accounts[self._table.call_of], changed):
            if len(own) > STEADY_CALLS and len(set(self._labels[own].tolist())) > 1:
                yield from self._new_voices(own, raised)

    def holds(self, alert: StoredAlert) -> bool:
        if (row := self._row_of(alert.side)) is None:
            return False
        label = self._labels[row]
        if alert.kind is AlertKind.NEW_ACCOUNT:
            return label in self._on_several
        return (other := self._row_of(alert.other)) is None or self._labels[other] != label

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
        return str(self._accounts[self._table.call_of[row]])

    def _pair(self, row: int) -> tuple[int, str]:
        return int(self._labels[row]), self._account(row)

    def _sides_by(self, keys: np.ndarray, wanted: Ints) -> Iterable[list[int]]:
        """The callers' sides that share a key with any of `wanted`, by day. Within a day, ids mostly hold the time."""
        groups: dict[object, list[int]] = {key: [] for key in keys[wanted].tolist()}
        rows = self._rows[np.fromiter(map(groups.__contains__, keys[self._rows].tolist()), bool)] if groups else wanted
        rows = rows[np.argsort(self._table.calls["day"][self._table.call_of[rows]].astype(str), kind="stable")]
        for key, row in zip(keys[rows].tolist(), rows.tolist(), strict=True):
            groups[key].append(row)
        return groups.values()

    @cached_property
    def _on_several(self) -> set[int]:
        """The callers who were heard on an account other than their first."""
        labels, accounts = self._labels[self._rows], self._accounts[self._table.call_of[self._rows]]
        return set(labels[accounts != accounts[first_of_each(labels)]].tolist())
