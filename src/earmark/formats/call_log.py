"""A phone system's call log, as it was exported: a row for each call, with its file and whatever else."""

import hashlib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path

from earmark.core.errors import InputError
from earmark.core.words import name_key
from earmark.formats.call_paths import CallFinder
from earmark.formats.dates import CLOCK, PLACEHOLDER, UNKNOWN_DAY, AmbiguousDateError, Column, read_dates
from earmark.formats.tables import Row, read_table, titles_of

ALIASES = {
    "file": (
        *("file", "filename", "recordingfile", "recordingfilename", "recording", "recordingpath", "recordingurl"),
        *("filepath", "path", "audio", "audiofile", "wav", "call", "callid", "uniqueid", "recordingid"),
    ),
    "date": (
        *("date", "calldate", "datetime", "start", "starttime", "startdate", "started", "timestamp", "callstart"),
        "day",
    ),
    "agent": ("agent", "agentname", "agentid", "operator", "advisor", "adviser", "representative", "rep"),
    "account": ("account", "accountid", "accountnumber", "accountno", "acct", "customerid", "customer", "accountcode"),
}
NOBODY = ("", "-", "--", "n/a", "na", "none", "null", "unknown", "#n/a")
LEGS = "; "  # between the cells of a call's several rows
LONGEST_CALL = timedelta(days=1)


@dataclass(frozen=True)
class Entry:
    """A call's row in the log. None stands for a column that the log lacks."""

    day: str | None  # like 2024-06-30
    agent: str | None
    account: str | None
    fields: dict[str, str]  # every cell but the file's, by its column's title


@dataclass
class Joined:
    """A log, joined to the calls."""

    entries: dict[str, Entry] = field(default_factory=dict)  # by call
    owners: dict[bytes, str] = field(default_factory=dict)  # the call of each row, by the row's digest
    unmatched: list[str] = field(default_factory=list)  # the files that name no call, or several
    undated: list[str] = field(default_factory=list)  # the places of dates such as 0000-00-00
    forgotten: int = 0  # rows


@dataclass(frozen=True)
class CallLog:
    path: Path
    rows: Sequence[Row]
    date_titles: Sequence[str]
    dates: Column

    def join(self, finder: CallFinder, owners_of: Callable[[Collection[bytes]], Mapping[bytes, str]]) -> Joined:
        """`owners_of` gives the calls that rows were joined to before. Those hold, whatever became of the files."""
        # A column such as "Recording" may hold only Yes or No, so the one that names the most calls is taken.
        titles = titles_of(_titles(self.rows), ALIASES)["file"]
        files = [[row.by_title.get(title, row.cells["file"]) for row in self.rows] for title in titles]
        options = [self._owners(own, finder, owners_of) for own in files]
        best = max(range(len(titles)), key=lambda n: sum(call is not None for *_, call in options[n]))
        joined, legs = Joined(), defaultdict[str, list[tuple[Row, str, bytes]]](list)
        for row, file, digest, call in options[best]:
            if call:
                legs[call].append((row, file, digest))
            joined.unmatched += [file] * (call is None)
            joined.forgotten += call == ""
        for call, own in legs.items():
            moments = [moment for row, *_ in own if (moment := self._moment(row)) and moment != PLACEHOLDER]
            if moments and max(moments) - min(moments) > LONGEST_CALL:  # they are of two calls with one name
                joined.unmatched += [file for _, file, _ in own]
            else:
                joined.entries[call] = _merged([self._entry(row, titles[best], joined) for row, *_ in own])
                joined.owners |= {digest: call for *_, digest in own}
        return joined

    def _owners(
        self, files: list[str], finder: CallFinder, owners_of: Callable[[Collection[bytes]], Mapping[bytes, str]]
    ) -> list[tuple[Row, str, bytes, str | None]]:
        rows = [(row, file, self._digest(row, file)) for row, file in zip(self.rows, files, strict=True) if file]
        known, found = (
            owners_of([digest for *_, digest in rows]),
            finder.find_rows(filter(None, files), self.path.parent),
        )
        return [
            (row, file, own, known.get(own, found[file][0] if len(found[file]) == 1 else None))
            for row, file, own in rows
        ]

    def _digest(self, row: Row, file: str) -> bytes:
        """It tells the row from a later one for a file of the same name, and survives saving the log again."""
        moment = self._moment(row)
        rest = (
            [moment.isoformat(timespec="minutes"), row.cells.get("account")]
            if moment
            else sorted(row.by_title.values())
        )
        return hashlib.sha256(json.dumps([name_key(file), rest]).encode()).digest()[:16]

    def _moment(self, row: Row) -> datetime | None:
        return self.dates.get(_date_cell(row, self.date_titles) or "")

    def _entry(self, row: Row, file_title: str, joined: Joined) -> Entry:
        cell, moment = _date_cell(row, self.date_titles), self._moment(row)
        if cell in self.dates and not moment:
            raise InputError(f"{row.place}: '{cell}' is not a date like the others: write it like 2024-06-30")
        day = cell and (moment.date().isoformat() if moment else "")
        if moment == PLACEHOLDER:
            day = UNKNOWN_DAY
            joined.undated.append(f"{row.place}: '{cell}'")
        agent, account = (_tidy(row.cells.get(name)) for name in ("agent", "account"))
        return Entry(day, agent, account, {title: own for title, own in row.by_title.items() if title != file_title})


def load_call_log(path: Path, day_first: bool | None) -> CallLog:
    if not (rows := read_table(path, ALIASES, ("file",))):
        raise InputError(f"{path} has no rows below its header")
    # A column such as "Start time" may hold only the time of day.
    titles = [
        title
        for title in titles_of(_titles(rows), ALIASES).get("date", ())
        if any(has_value(cell := row.by_title.get(title, "")) and not _is_part_of_date(cell) for row in rows)
    ]
    cells = [_date_cell(row, titles) or "" for row in rows]
    try:
        return CallLog(path, rows, titles, read_dates(filter(has_value, cells), day_first))
    except AmbiguousDateError as error:
        place = rows[cells.index(error.cell)].place
        raise InputError(f"{place}: {error}: pass --day-first or --month-first, or write it like 2024-06-30") from None


def has_value(cell: str) -> bool:
    return cell.lower() not in NOBODY


def _date_cell(row: Row, titles: Sequence[str]) -> str | None:
    return next((row.by_title[title] for title in titles if title in row.by_title), None)


def _is_part_of_date(cell: str) -> bool:
    """A time, a weekday or a day of the month."""
    return bool(CLOCK.fullmatch(cell) and ":" in cell) or bool(
        re.fullmatch(r"(?i)\d\d?|(mon|tue|wed|thu|fri|sat|sun)[a-z]*", cell)
    )


def _titles(rows: Sequence[Row]) -> list[str]:
    """A workbook's sheets may have different ones."""
    return list(dict.fromkeys(chain.from_iterable(row.by_title for row in rows)))


def _tidy(cell: str | None) -> str | None:
    """An agent or an account, without the invisible differences that would make it two."""
    cell = cell and "".join(filter(str.isprintable, " ".join(unicodedata.normalize("NFKC", cell).split())))
    return cell and cell * has_value(cell)


def _merged(entries: list[Entry]) -> Entry:
    """Several rows for one call, such as the legs of a transfer, become one."""
    if len(entries) == 1:
        return entries[0]
    agents, accounts = ({getattr(entry, name) for entry in entries} - {""} for name in ("agent", "account"))
    titles = dict.fromkeys(title for entry in entries for title in entry.fields)
    fields = {t: LEGS.join(dict.fromkeys(filter(None, (entry.fields.get(t) for entry in entries)))) for t in titles}
    day = min(filter(None, (entry.day for entry in entries)), default=entries[0].day)
    return Entry(day, agents.pop() if len(agents) == 1 else "", accounts.pop() if len(accounts) == 1 else "", fields)
