"""`alerts`: list what the runs have found, and confirm or dismiss it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earmark.archive.alerts import AlertKind, AlertStatus, StoredAlert, load_alerts, load_subjects, set_status
from earmark.archive.conditions import calls_where
from earmark.archive.database import open_for_changing, open_for_reading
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
        if conditions := as_list(where):
            chosen = set(store.call_ids(calls_where(store, conditions, notify).tolist()))
            shown = [own for own in shown if own.call in chosen]
        return describe_alerts(store, shown)


def describe_alerts(store: Store, stored: list[StoredAlert]) -> list[Alert]:
    subjects, names, described = load_subjects(store, stored), all_names(store), []
    for own in stored:
        if subject := subjects.get(own.number):
            voice = names[own.name] if own.name else subject.speaker
            listen = subject.side.longest_turns(PLACES_TO_LISTEN)
            about = own.call, subject.day, subject.account, voice, own.score, subject.place, listen
            described.append(Alert(own.number, own.kind, *about, subject.earlier_call, own.status))
    return described
