"""`speakers` and `calls`: an archive as lists."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earmark.archive.database import open_for_reading
from earmark.archive.records import Role
from earmark.archive.roster import Roster
from earmark.archive.selection import choose_calls
from earmark.archive.speakers import Speaker, Speakers
from earmark.archive.store import Store
from earmark.archive.voices import all_names
from earmark.arrays import Mask
from earmark.errors import InputError
from earmark.files import PathLike
from earmark.options import Status, parse_choice
from earmark.timeline import Seconds


@dataclass(frozen=True)
class ListedCall:
    call: str
    path: str
    status: Status
    confidence: float | None
    seconds: Seconds
    speakers: tuple[str, ...]  # of each side
    roles: tuple[str, ...]  # the same: "agent", "customer" or empty
    reason: str
    duplicate_of: str
    log: dict[str, str]
    link_probabilities: tuple[float | None, ...] = ()  # that each side belongs with the rest of its speaker


def speakers(archive: PathLike, *, where: str | Iterable[str] = (), several_accounts: bool = False) -> list[Speaker]:
    """Those with the most calls first. `several_accounts` keeps the voices that called on more than one."""
    with open_for_reading(Path(archive)) as store:
        roster = Roster.load(store)
        people = Speakers(roster, all_names(store), choose_calls(store, roster, where))
        account_of, callers = _accounts(store, roster, needed=several_accounts), _callers(roster)
    callers &= np.fromiter(map(bool, account_of), bool)[roster.call_of]
    chosen, heard = callers[people.sides], defaultdict[int, set[str]](set)
    for rank, row in zip(people.rank_of[chosen].tolist(), roster.call_of[people.sides[chosen]].tolist(), strict=True):
        heard[rank].add(account_of[row])
    listed = people.describe(slice(None))
    for rank, accounts in heard.items():
        listed[rank] = replace(listed[rank], accounts=tuple(sorted(accounts)))
    return [speaker for speaker in listed if len(speaker.accounts) > 1 or not several_accounts]


def calls(
    archive: PathLike,
    *,
    where: str | Iterable[str] = (),
    speaker: str | None = None,
    status: Status | str | None = None,
    several_voices: bool = False,
) -> list[ListedCall]:
    """In order of id. `several_voices` keeps the accounts on which more than one voice called, one after another."""
    with open_for_reading(Path(archive)) as store:
        roster = Roster.load(store)
        chosen = choose_calls(store, roster, where, speaker, parse_choice(Status, status))
        rows = np.flatnonzero(chosen).tolist()
        if several_voices:
            account_of = _accounts(store, roster, needed=True)
            shared = _shared_accounts(roster, account_of, chosen)
            rows = sorted((row for row in rows if account_of[row] in shared), key=account_of.__getitem__)
        listed = {
            call.id: ListedCall(
                *(call.id, call.recording.source.path, call.status, call.analysis.confidence, call.analysis.seconds),
                *(call.speakers, tuple(m.role.word for m in call.members), call.reason, call.duplicate_of, call.log),
                tuple(member.link_probability for member in call.members),
            )
            for call in store.each_call(roster.calls["number"][rows])
        }
    return [listed[call] for call in roster.calls["id"][rows]]


def _accounts(store: Store, roster: Roster, *, needed: bool) -> list[str]:
    """For each call, each in one letter case."""
    accounts = dict(store.database.execute("SELECT call, account FROM log WHERE account != ''"))
    if needed and not accounts:
        raise InputError("the archive knows no accounts: give 'run --metadata' a call log with an 'account' column")
    spelling = {account.casefold(): account for account in accounts.values()}
    return [spelling.get(accounts.get(call, "").casefold(), "") for call in roster.calls["id"]]


def _callers(roster: Roster) -> Mask:
    """The sides that could be linked, and are neither an agent anywhere nor a recording."""
    labels, callers = roster.labels(), np.zeros(len(roster.sides), bool)
    callers[roster.linked] = True
    chosen: Mask = callers & ~np.isin(labels, labels[roster.sides["role"] == Role.AGENT]) & ~roster.sides["recorded"]
    return chosen


def _shared_accounts(roster: Roster, account_of: list[str], calls: Mask) -> set[str]:
    """Those with calls that have no caller in common. That holds up where an agent was not found."""
    chosen, heard, common = _callers(roster) & calls[roster.call_of], defaultdict(set), dict[str, set[int]]()
    for row, label in zip(roster.call_of[chosen].tolist(), roster.labels()[chosen].tolist(), strict=True):
        heard[row].add(label)
    for row, labels in heard.items():
        common[account_of[row]] = common.get(account_of[row], labels) & labels
    return {account for account, labels in common.items() if account and not labels}
