"""Which voices called on which of the call log's accounts."""

from collections import defaultdict

import numpy as np

from earmark.archive.records import Role
from earmark.archive.side_table import SideTable
from earmark.core.arrays import Ints, Mask, distinct_pairs
from earmark.core.errors import InputError
from earmark.link.constraints import renumbered

AGENT_PARTNERS = 3  # the least that someone must have talked to, to be taken for an agent whom nothing names


def account_of_calls(table: SideTable, *, needed: bool) -> np.ndarray:
    """Each call's account, or an empty string. Spellings that differ only in letter case are made the same."""
    accounts = table.calls["account"].tolist()
    if not (joined := "".join(accounts)) and needed:
        raise InputError(
            "the archive knows no accounts", hint="give 'run --metadata' a call log with an 'account' column"
        )
    if joined in (joined.lower(), joined.upper()):  # as is usual, and then a million need not be looked up
        return table.calls["account"]
    spelling = dict[str, str]()
    return np.fromiter((spelling.setdefault(account.casefold(), account) for account in accounts), object)


def accounts_of_speakers(table: SideTable, account_of: np.ndarray, labels: Ints) -> list[tuple[str, ...]]:
    """The accounts on which each of these speakers was heard as a caller."""
    heard: list[tuple[str, ...]] = [()] * len(labels)
    if not (has_account := account_of != "").any() or not len(labels):
        return heard
    own = table.labels()
    place_of = np.full(np.ptp(own) + 1, -1)
    place_of[labels - own.min()] = np.arange(len(labels))
    places = place_of[own - own.min()]
    rows = np.flatnonzero(caller_sides(table) & has_account[table.call_of] & (places >= 0))
    places, accounts = places[rows], account_of[table.call_of[rows]]
    # Most speakers have one account, so only the others need a set.
    usual = np.full(len(labels), "", object)
    usual[places] = accounts
    heard = [(account,) if account else () for account in usual.tolist()]
    others = accounts != usual[places]
    for place, account in zip(places[others].tolist(), accounts[others].tolist(), strict=True):
        heard[place] = heard[place] if account in heard[place] else tuple(sorted((*heard[place], account)))
    return heard


def caller_sides(table: SideTable) -> Mask:
    """The sides that could be linked, and are neither an agent anywhere nor a recording."""
    labels, callers = renumbered(table.labels()), np.zeros(len(table.sides), bool)
    callers[table.linked] = True
    agents = labels[(table.sides["role"] == Role.AGENT) | _likely_agents(table, labels)]
    chosen: Mask = callers & ~np.isin(labels, agents) & ~table.sides["recorded"]
    return chosen


def _likely_agents(table: SideTable, labels: Ints) -> Mask:
    """Those who, in most of their calls, have talked to more people than the other side has, where no role is known."""
    unknown: Mask = table.sides["role"] == Role.UNKNOWN
    if not unknown.any():
        return unknown
    pairs = table.partners
    live = ~table.sides["recorded"]
    first, second = pairs.T.compress(live[pairs[:, 0]] & live[pairs[:, 1]], axis=1)
    sides, width = np.append(first, second), labels.max(initial=0) + 1
    own, other = labels[sides], labels[np.append(second, first)]
    partners = np.bincount(distinct_pairs(own, other)[0], minlength=width)
    leads = (partners[own] > partners[other]) & unknown[sides]
    likely: Mask = (partners >= AGENT_PARTNERS) & (
        2 * np.bincount(own, leads, width) > np.bincount(own, minlength=width)
    )
    return likely[labels]


def shared_accounts(table: SideTable, account_of: np.ndarray) -> set[str]:
    """The accounts whose calls have no caller in common. Unlike a count of voices, this allows for a missed agent."""
    chosen, heard, common = caller_sides(table), defaultdict(set), dict[str, set[int]]()
    for row, label in zip(table.call_of[chosen].tolist(), table.labels()[chosen].tolist(), strict=True):
        heard[row].add(label)
    for row, labels in heard.items():
        common[account_of[row]] = common.get(account_of[row], labels) & labels
    return {account for account, labels in common.items() if account and not labels}
