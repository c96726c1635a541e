"""`calls`: list an archive's calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from earmark.archive.accounts import account_of_calls, shared_accounts
from earmark.archive.database import open_for_reading
from earmark.archive.selection import choose_calls
from earmark.archive.side_table import SideTable
from earmark.archive.transcripts import calls_saying
from earmark.core.files import PathLike
from earmark.core.options import Status, parse_choice
from earmark.core.progress import Notify, warn
from earmark.core.timeline import Seconds
from earmark.core.words import as_list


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
    checked: bool = False  # a reviewer has corrected or confirmed its turns
    talk: dict[str, Any] = field(default_factory=dict)  # the figures of calls.csv, from `shares` on


def calls(
    archive: PathLike,
    *,
    where: str | Iterable[str] = (),
    speaker: str | None = None,
    status: Status | str | None = None,
    said: str | Iterable[str] = (),
    several_voices: bool = False,
    notify: Notify = warn,
) -> list[ListedCall]:
    """List the calls in order of id.

    `said` holds phrases that their kept words must have. `several_voices` keeps only accounts on which several
    voices called, by account.
    """
    with open_for_reading(Path(archive)) as store:
        table = SideTable.load(store)
        chosen = choose_calls(store, table, where, notify, speaker, parse_choice(Status, status))
        for phrase in as_list(said):
            chosen = chosen & np.isin(table.calls["number"], calls_saying(store, phrase))
        rows = np.flatnonzero(chosen).tolist()
        if several_voices:
            account_of = account_of_calls(table, needed=True)
            shared = shared_accounts(table, account_of)
            rows = sorted((row for row in rows if account_of[row] in shared), key=account_of.__getitem__)
        listed = {
            call.id: ListedCall(
                *(call.id, call.recording.source.path, call.status, call.analysis.confidence, call.analysis.seconds),
                *(call.speakers, tuple(m.role.word for m in call.members), call.reason, call.duplicate_of, call.log),
                tuple(member.link_probability for member in call.members),
                call.recording.is_checked,
                call.talk,
            )
            for call in store.each_call(table.calls["number"][rows])
        }
    return [listed[call] for call in table.calls["id"][rows]]
