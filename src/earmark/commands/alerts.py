"""`alerts`: list what the runs have found, and confirm or dismiss it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earmark.archive.alerts import AlertKind, AlertStatus, StoredAlert, load_alerts, set_status
from earmark.archive.conditions import calls_where
from earmark.archive.database import open_for_changing, open_for_reading
from earmark.archive.records import Call
from earmark.archive.store import Store
from earmark.archive.voices import all_names
from earmark.core.files import PathLike
from earmark.core.progress import Notify, warn
from earmark.core.timeline import Seconds
from earmark.core.words import as_list
from earmark.detectors.hits import PLACES_TO_LISTEN


@dataclass(frozen=True)
class Alert:
    number: int  # a later alert has a higher one
    kind: AlertKind
    call: str
    date: str
    account: str
    voice: str  # the watched name, or else the speaker's name or id
    score: float  # the natural logarithm of the likelihood ratio for what the alert says
    side: int | None  # 1 spoke first. None if the call was split again, and no longer has that side
    listen: tuple[tuple[Seconds, Seconds], ...]
    earlier_call: str  # in which to hear the voice on its other account, or the account's usual voice
    status: AlertStatus


def alerts(
    archive: PathLike,
    *,
    after: int = 0,
    where: str | Iterable[str] = (),
    confirm: Iterable[int] = (),
    dismiss: Iterable[int] = (),
    all_alerts: bool = False,
    notify: Notify = warn,
) -> list[Alert]:
    """List the alerts whose numbers are above `after`. `all_alerts` includes those that were dismissed or withdrawn.

    With numbers to `confirm` or `dismiss`, it marks those alerts and lists them.
    """
    verdicts = {AlertStatus.CONFIRMED: list(confirm), AlertStatus.DISMISSED: list(dismiss)}
    if marked := {number for numbers in verdicts.values() for number in numbers}:
        with open_for_changing(Path(archive)) as store, store.transaction():
            for status, numbers in verdicts.items():
                set_status(store, numbers, status)
    with open_for_reading(Path(archive)) as store:
        shown = [
            own
            for own in load_alerts(store, after)
            if (
                own.number in marked
                if marked
                else all_alerts or own.status in (AlertStatus.OPEN, AlertStatus.CONFIRMED)
            )
        ]
        chosen = set(calls_where(store, conditions, notify).tolist()) if (conditions := as_list(where)) else None
        return [alert for alert, call in describe_alerts(store, shown) if chosen is None or call.number in chosen]


def describe_alerts(store: Store, stored: list[StoredAlert]) -> list[tuple[Alert, Call]]:
    calls = {call.id: call for call in store.each_call(store.call_numbers({own.call for own in stored}))}
    names, earlier, described = all_names(store), store.call_ids_of_sides(own.other for own in stored), []
    for own in (own for own in stored if own.call in calls):
        call = calls[own.call]
        place = call.side_ids.index(own.side) if own.side in call.side_ids else None
        voice = names[own.name] if own.name else "" if place is None else call.speakers[place]
        listen = () if place is None else call.analysis.sides[place].longest_turns(PLACES_TO_LISTEN)
        about = own.call, call.day, call.account, voice, own.score, None if place is None else place + 1, listen
        described.append((Alert(own.number, own.kind, *about, earlier.get(own.other, ""), own.status), call))
    return described
