"""The stored alerts. Their numbers only rise, and nothing but a correction or forgetting takes one away."""

import json
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from enum import StrEnum

from earmark.archive.records import speaker_label
from earmark.archive.store import AMONG, Store, to_spans
from earmark.core.errors import InputError
from earmark.core.results import Side
from earmark.formats.dates import UNKNOWN_DAY


class AlertKind(StrEnum):
    WATCHED = "watched-voice"
    NEW_ACCOUNT = "new-account"
    NEW_VOICE = "new-voice"


class AlertStatus(StrEnum):
    OPEN = "open"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class StoredAlert:
    kind: AlertKind
    call: str
    side: int  # by id
    other: int  # an earlier side to compare it with, or 0
    name: int | None  # the watched one
    score: float
    status: AlertStatus = AlertStatus.OPEN
    number: int = 0


@dataclass(frozen=True)
class Subject:
    """The call and the side that an alert is about, as they are now."""

    day: str
    account: str
    earlier_call: str
    place: int | None  # from 1. If the call no longer has the side, this is None, and the next two are empty
    speaker: str
    side: Side


def load_subjects(store: Store, alerts: Iterable[StoredAlert]) -> dict[int, Subject]:
    """By the alerts' numbers. Whole calls would take several times as long to load."""
    rows = store.database.execute(
        f"""SELECT alert, ifnull(nullif(day, '{UNKNOWN_DAY}'), ''), ifnull(account, ''),
            ifnull((SELECT call FROM sides JOIN calls USING (number) WHERE id = other), ''),
            sides.side + 1, text, speaker, ifnull(spans, x'')
        FROM alerts JOIN calls USING (call) LEFT JOIN log USING (call)
        LEFT JOIN sides ON sides.id = alerts.side AND sides.number = calls.number
        LEFT JOIN prints ON prints.id = sides.id LEFT JOIN names ON names.name = sides.name WHERE alert {AMONG}""",
        [json.dumps([own.number for own in alerts])],
    )
    subjects = {}
    for number, day, account, earlier_call, place, name, speaker, spans in rows:
        label = name or (speaker_label(speaker) if speaker else "")
        subjects[number] = Subject(day, account, earlier_call, place, label, Side(to_spans(spans), None))
    return subjects


def load_alerts(store: Store, after: int = 0) -> list[StoredAlert]:
    return _load(store, "alert > ?", after)


def alerts_about(store: Store, sides: Collection[int]) -> list[StoredAlert]:
    return _load(store, f"side {AMONG}", json.dumps(list(sides)))


def _load(store: Store, condition: str, parameter: object) -> list[StoredAlert]:
    query = f"SELECT kind, call, side, other, name, score, status, alert FROM alerts WHERE {condition} ORDER BY alert"
    return [
        StoredAlert(AlertKind(kind), call, side, other, name, score, AlertStatus(status), number)
        for kind, call, side, other, name, score, status, number in store.database.execute(query, [parameter])
    ]


def last_alert(store: Store) -> int:
    return int(store.value("SELECT ifnull(max(alert), 0) FROM alerts"))


def add_alerts(store: Store, alerts: Iterable[StoredAlert]) -> None:
    """Within a transaction. One that was withdrawn and holds again gives way to the new one."""
    for alert in alerts:
        query = "DELETE FROM alerts WHERE call = ? AND kind = ? AND name IS ? AND status = ?"
        store.database.execute(query, (alert.call, alert.kind, alert.name, AlertStatus.WITHDRAWN))
        store.database.execute("INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", astuple(alert)[:-1])


def set_status(store: Store, numbers: Collection[int], status: AlertStatus) -> None:
    """Within a transaction."""
    query, among = f"SELECT alert FROM alerts WHERE alert {AMONG} AND status != ?", json.dumps(list(numbers))
    if unknown := set(numbers) - set(store.column(query, among, AlertStatus.WITHDRAWN)):
        raise InputError(f"there is no alert {min(unknown)}, or it was withdrawn")
    store.database.execute(f"UPDATE alerts SET status = ? WHERE alert {AMONG}", (status, among))


def note_sought(store: Store) -> None:
    store.database.execute("UPDATE names SET sought = (SELECT ifnull(max(number), 0) FROM calls) WHERE watched")


def take_changed_corrections(store: Store) -> bool:
    """Whether any correction was made or undone since this was last asked."""
    query = """UPDATE archive SET alerts_checked = now FROM (SELECT count(*) || ' ' || total(correction) AS now
        FROM corrections) WHERE alerts_checked != now OR local_corrections RETURNING 1"""
    return bool(store.value(query))
