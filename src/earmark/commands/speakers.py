"""`speakers`: list an archive's speakers."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from earmark.archive.accounts import account_of_calls, caller_sides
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
    with open_for_reading(Path(archive)) as store:
        table, names = SideTable.load(store), all_names(store)
        people, watched = Speakers(table, names, choose_calls(store, table, where, notify)), watched_names(store)
        account_of, _ = account_of_calls(store, table, needed=several_accounts)
    heard = defaultdict[int, set[str]](set)
    if any(account_of):
        chosen = caller_sides(table) & np.fromiter(map(bool, account_of), bool)[table.call_of]
        for label, row in zip(table.labels()[chosen].tolist(), table.call_of[chosen].tolist(), strict=True):
            heard[label].add(account_of[row])
    labels = people.labels.tolist()
    ranks = [
        n for n, own in enumerate(labels) if (own < 0 or not enrolled) and (not several_accounts or len(heard[own]) > 1)
    ]
    listed = people.describe(np.array(ranks, int), heard, watched)
    if enrolled and not several_accounts:
        unheard = names.keys() - {-label for label in labels}
        listed += [Speaker(names[n], 0, 0, 0, "", False, "", watched=n in watched) for n in names if n in unheard]
    return listed
