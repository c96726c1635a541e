"""The stored alerts. Their numbers only rise, and nothing but a correction or forgetting takes one away."""

import json
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from enum import StrEnum

from earmark.archive.store import AMONG, Store
from earmark.core.errors import InputError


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
