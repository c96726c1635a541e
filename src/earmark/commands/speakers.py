"""`speakers`: list an archive's speakers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.archive.accounts import account_of_calls, caller_sides
from earmark.archive.database import open_for_reading
from earmark.archive.selection import choose_calls
from earmark.archive.side_table import SideTable
from earmark.archive.speakers import Speaker, Speakers
from earmark.archive.voices import all_names
from earmark.core.files import PathLike
from earmark.core.progress import Notify, warn


def speakers(
    archive: PathLike, *, where: str | Iterable[str] = (), several_accounts: bool = False, notify: Notify = warn
) -> list[Speaker]:
    """List the speakers, those with the most calls first. `several_accounts` keeps those heard on more than one."""
    with open_for_reading(Path(archive)) as store:
        table = SideTable.load(store)
        people = Speakers(table, all_names(store), choose_calls(store, table, where, notify))
        account_of, callers = account_of_calls(store, table, needed=several_accounts), caller_sides(table)
    callers &= np.fromiter(map(bool, account_of), bool)[table.call_of]
    chosen, heard = callers[people.sides], defaultdict[int, set[str]](set)
    for rank, row in zip(people.rank_of[chosen].tolist(), table.call_of[people.sides[chosen]].tolist(), strict=True):
        heard[rank].add(account_of[row])
    listed = people.describe(slice(None))
    for rank, accounts in heard.items():
        listed[rank] = replace(listed[rank], accounts=tuple(sorted(accounts)))
    return [speaker for speaker in listed if len(speaker.accounts) > 1 or not several_accounts]
