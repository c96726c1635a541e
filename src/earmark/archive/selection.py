"""Choosing some of an archive's calls."""

from collections.abc import Iterable

import numpy as np

from earmark.archive.conditions import calls_where
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.archive.voices import sides_of
from earmark.core.arrays import Mask
from earmark.core.options import Status
from earmark.core.progress import Notify
from earmark.core.words import as_list


def choose_calls(
    store: Store,
    table: SideTable,
    where: str | Iterable[str],
    notify: Notify,
    speaker: str | None = None,
    status: Status | None = None,
) -> Mask:
    chosen = table.having(status) if status else np.ones(len(table.calls), bool)
    if conditions := as_list(where):
        chosen = chosen & np.isin(table.calls["number"], calls_where(store, conditions, notify))
    if speaker:
        heard = table.call_of[table.side_rows(np.array(sides_of(store, speaker), int))]
        chosen = chosen & (np.bincount(heard, minlength=len(chosen)) > 0)
    return chosen
