"""`speakers`: list an archive's speakers."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from earmark.archive.accounts import account_of_calls, accounts_of_speakers
from earmark.archive.database import open_for_reading
from earmark.archive.selection import choose_calls
from earmark.archive.side_table import SideTable
from earmark.archive.speakers import Speaker, Speakers
from earmark.archive.voices import all_names, watched_names
from earmark.core.files import PathLike
from earmark.core.progress import Notify, warn


def speakers(
    archive: PathLike,
    *,
    where: str | Iterable[str] = (),
    several_accounts: bool = False,
    enrolled: bool = False,
    notify: Notify = warn,
) -> list[Speaker]:
    """List the speakers, those with the most calls first.

    `several_accounts` keeps those heard on more than one in the whole archive. `enrolled` lists all the names.
    """
    columns = speaker_columns(archive, where, notify, several_accounts=several_accounts, enrolled=enrolled)
    return list(map(Speaker, *columns.values(), strict=True))


def speaker_columns(
    archive: PathLike, where: str | Iterable[str], notify: Notify, *, several_accounts: bool, enrolled: bool
) -> dict[str, list[Any]]:
    """The same list by field, which is quicker to print than half a million records."""
    with open_for_reading(Path(archive)) as store:
        table, names = SideTable.load(store), all_names(store)
        people, watched = Speakers(table, names, choose_calls(store, table, where, notify)), watched_names(store)
    ranks = np.flatnonzero((people.labels < 0) | (not enrolled))
    accounts = accounts_of_speakers(table, account_of_calls(table, needed=several_accounts), people.labels[ranks])
    if several_accounts:
        ranks, accounts = ranks[[len(own) > 1 for own in accounts]], [own for own in accounts if len(own) > 1]
    columns = people.columns(ranks, watched) | {"accounts": accounts}
    heard = set((-people.labels[ranks]).tolist()) if enrolled and not several_accounts else names
    for unheard in (Speaker(names[n], 0, 0, 0, "", False, "", watched=n in watched) for n in names if n not in heard):
        for field, value in vars(unheard).items():
            columns[field].append(value)
    return columns
