"""Which voices called on which of the call log's accounts."""

from collections import defaultdict

import numpy as np

from earmark.archive.log import accounts_by_call
from earmark.archive.records import Role
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Mask
from earmark.core.errors import InputError


def account_of_calls(store: Store, table: SideTable, *, needed: bool) -> list[str]:
    """Each call's account, or an empty string. Spellings that differ only in letter case are made the same."""
    accounts = accounts_by_call(store)
    if needed and not accounts:
        raise InputError("the archive knows no accounts: give 'run --metadata' a call log with an 'account' column")
    spelling = {account.casefold(): account for account in accounts.values()}
    return [spelling.get(accounts.get(call, "").casefold(), "") for call in table.calls["id"]]


def caller_sides(table: SideTable) -> Mask:
    """The sides that could be linked, and are neither an agent anywhere nor a recording."""
    labels, callers = table.labels(), np.zeros(len(table.sides), bool)
    callers[table.linked] = True
    chosen: Mask = callers & ~np.isin(labels, labels[table.sides["role"] == Role.AGENT]) & ~table.sides["recorded"]
    return chosen


def shared_accounts(table: SideTable, account_of: list[str], calls: Mask) -> set[str]:
    """The accounts whose calls have no caller in common. Unlike a count of voices, this allows for a missed agent."""
    chosen, heard, common = caller_sides(table) & calls[table.call_of], defaultdict(set), dict[str, set[int]]()
    for row, label in zip(table.call_of[chosen].tolist(), table.labels()[chosen].tolist(), strict=True):
        heard[row].add(label)
    for row, labels in heard.items():
        common[account_of[row]] = common.get(account_of[row], labels) & labels
    return {account for account, labels in common.items() if account and not labels}
