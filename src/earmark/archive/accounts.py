"""Which voices called on which of the call log's accounts."""

from collections import defaultdict

import numpy as np

from earmark.archive.log import accounts_and_days
from earmark.archive.records import Role
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Ints, Mask
from earmark.core.errors import InputError
from earmark.link.constraints import Constraints, renumbered

AGENT_PARTNERS = 3  # the least that someone must have talked to, to be taken for an agent whom nothing names


def account_of_calls(store: Store, table: SideTable, *, needed: bool) -> tuple[list[str], list[str]]:
    """Each call's account and day, or empty strings. Spellings that differ only in letter case are made the same."""
    rows = accounts_and_days(store)
    if needed and not rows:
        raise InputError(
            "the archive knows no accounts", hint="give 'run --metadata' a call log with an 'account' column"
        )
    accounts, days, spelling = [""] * len(table.calls), [""] * len(table.calls), dict[str, str]()
    for row, (_, account, day) in zip(
        table.call_rows(np.array([own[0] for own in rows], int)).tolist(), rows, strict=True
    ):
        accounts[row], days[row] = spelling.setdefault(account.casefold(), account), day
    return accounts, days


def caller_sides(table: SideTable) -> Mask:
    """The sides that could be linked, and are neither an agent anywhere nor a recording."""
    labels, callers = renumbered(table.labels()), np.zeros(len(table.sides), bool)
    callers[table.linked] = True
    agents = labels[(table.sides["role"] == Role.AGENT) | _likely_agents(table, labels)]
    chosen: Mask = callers & ~np.isin(labels, agents) & ~table.sides["recorded"]
    return chosen


def _likely_agents(table: SideTable, labels: Ints) -> Mask:
    """Those who, in most of their calls, have talked to more people than the other side has, where no role is known."""
    pairs = Constraints.from_calls(table.call_of).partners
    pairs = pairs[~table.sides["recorded"][pairs].any(axis=1)]
    pairs, width = np.vstack([pairs, pairs[:, ::-1]]), labels.max(initial=0) + 1
    own, other = labels[pairs].T
    partners = np.bincount(np.unique(own * width + other) // width, minlength=width)
    leads = (partners[own] > partners[other]) & (table.sides["role"][pairs[:, 0]] == Role.UNKNOWN)
    likely: Mask = (partners >= AGENT_PARTNERS) & (
        2 * np.bincount(own, leads, width) > np.bincount(own, minlength=width)
    )
    return likely[labels]


def shared_accounts(table: SideTable, account_of: list[str]) -> set[str]:
    """The accounts whose calls have no caller in common. Unlike a count of voices, this allows for a missed agent."""
    chosen, heard, common = caller_sides(table), defaultdict(set), dict[str, set[int]]()
    for row, label in zip(table.call_of[chosen].tolist(), table.labels()[chosen].tolist(), strict=True):
        heard[row].add(label)
    for row, labels in heard.items():
        common[account_of[row]] = common.get(account_of[row], labels) & labels
    return {account for account, labels in common.items() if account and not labels}
