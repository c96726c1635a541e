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
from earmark.core.files import load_text
from earmark.core.words import name_key
from earmark.formats.call_paths import CallFinder
from earmark.formats.dates import CLOCK, PLACEHOLDER, UNKNOWN_DAY, AmbiguousDateError, Column, read_dates
from earmark.formats.phone_systems import JSON_START, is_master_csv, json_rows, master_csv_rows
from earmark.formats.tables import WORKBOOKS, Aliases, MissingColumnError, Row, read_table, title_key, titles_of

# The titles that stand for each column, the likeliest first.
ALIASES = {
    "file": """file filename recordingfile recordingfilename recording recordingpath recordingurl filepath path audio
        audiofile wav call callid uniqueid recordingid recordingsid sid callsid contactid recordinglocation linkedid
        userfield id""".split(),
    "date": """date calldate datetime start starttime startdate started timestamp callstart initiationtimestamp
        datecreated day""".split(),
    "agent": "agent agentname agentid agentusername operator advisor adviser representative rep".split(),
    "account": [
        prefix + title
        for prefix in ("", "attributes")  # Amazon Connect keeps a company's own fields under Attributes
        for title in "account accountid accountnumber accountno acct customerid customer accountcode".split()
    ],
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
    titles: dict[str, str] = field(default_factory=dict)  # of the columns that were recognised, by their meaning


@dataclass(frozen=True)
class CallLog:
    path: Path
    rows: Sequence[Row]
    titles: Mapping[str, Sequence[str]]  # those that may have each meaning
    dates: Column

    def join(self, finder: CallFinder, owners_of: Callable[[Collection[bytes]], Mapping[bytes, str]]) -> Joined:
        """`owners_of` gives the calls that rows were joined to before. Those hold, whatever became of the files."""
        # A column such as "Recording" may hold only Yes or No, so the one that names the most calls is taken.
        options = {title: self._owners(title, finder, owners_of) for title in self.titles["file"]}
        best = max(options, key=lambda title: sum(call is not None for *_, call in options[title]))
        titles = {meaning: own[0] for meaning, own in self.titles.items() if own} | {"file": best}
        joined, legs = Joined(titles=titles), defaultdict[str, list[tuple[Row, str, bytes]]](list)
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
                joined.entries[call] = _merged([self._entry(row, best, joined) for row, *_ in own])
                joined.owners |= {digest: call for *_, digest in own}
        return joined

    def _owners(
        self, title: str, finder: CallFinder, owners_of: Callable[[Collection[bytes]], Mapping[bytes, str]]
    ) -> list[tuple[Row, str, bytes, str | None]]:
        files = (row.by_title[title] if title in row.by_title else _cell(row, self.titles["file"]) for row in self.rows)
        rows = [(row, file, self._digest(row, file)) for row, file in zip(self.rows, files, strict=True) if file]
        known = owners_of([digest for *_, digest in rows])
        found = finder.find_rows((file for _, file, _ in rows), self.path.parent)
        return [
            (row, file, own, known.get(own, found[file][0] if len(found[file]) == 1 else None))
            for row, file, own in rows
        ]

    def _digest(self, row: Row, file: str) -> bytes:
        """It tells the row from a later one for a file of the same name, and survives saving the log again."""
        moment, account = self._moment(row), _cell(row, self.titles["account"])
        rest = [moment.isoformat(timespec="minutes"), account] if moment else sorted(row.by_title.values())
        return hashlib.sha256(json.dumps([name_key(file), rest]).encode()).digest()[:16]

    def _moment(self, row: Row) -> datetime | None:
        return self.dates.get(_cell(row, self.titles["date"]) or "")

    def _entry(self, row: Row, file_title: str, joined: Joined) -> Entry:
        cell, moment = _cell(row, self.titles["date"]), self._moment(row)
        if cell in self.dates and not moment:
            raise InputError(f"{row.place}: '{cell}' is not a date like the others: write it like 2024-06-30")
        day = cell and (moment.date().isoformat() if moment else "")
        if moment == PLACEHOLDER:
            day = UNKNOWN_DAY
            joined.undated.append(f"{row.place}: '{cell}'")
        agent, account = (_tidy(_cell(row, self.titles[name])) for name in ("agent", "account"))
        return Entry(day, agent, account, {title: own for title, own in row.by_title.items() if title != file_title})


def load_call_log(
    path: Path, day_first: bool | None, layout: Mapping[str, str] | None = None, text: str | None = None
) -> CallLog:
    """`layout` holds the titles that the user gave for some meanings. An empty one means no such column."""
    chosen = {meaning: [title_key(title)] for meaning, title in (layout or {}).items()}
    rows = _read_rows(
        path, {meaning: [*filter(None, chosen.get(meaning, ())), *own] for meaning, own in ALIASES.items()}, text
    )
    header = _titles(rows)
    titles: dict[str, list[str]] = {meaning: [] for meaning in ALIASES} | titles_of(header, ALIASES)
    if not titles["file"] and "file" not in titles_of(header, chosen):
        raise MissingColumnError.of(path, ["file"], header)
    # A column such as "Start time" may hold only the time of day, and Asterisk's accountcode is often empty.
    for meaning in ("date", "agent", "account"):
        useful = (
            title for title in titles[meaning] if any(_tells(meaning, row.by_title.get(title, "")) for row in rows)
        )
        titles[meaning] = list(useful) or titles[meaning] * (meaning != "date")
    titles |= {meaning: [] for meaning, own in chosen.items() if not own[0]} | titles_of(header, chosen)
    cells = [_cell(row, titles["date"]) or "" for row in rows]
    try:
        return CallLog(path, rows, titles, read_dates(filter(has_value, cells), day_first))
    except AmbiguousDateError as error:
        place = rows[cells.index(error.cell)].place
        raise InputError(f"{place}: {error}: pass --day-first or --month-first, or write it like 2024-06-30") from None


def _read_rows(path: Path, aliases: Aliases, text: str | None) -> list[Row]:
    text = text or ("" if path.suffix.lower() in WORKBOOKS else load_text(path))
    if JSON_START.match(text):
        rows = list(json_rows(text, path))
    elif is_master_csv(text):
        rows = list(master_csv_rows(text, path))
        if rows and not titles_of(_titles(rows), {"file": aliases["file"]}):
            raise InputError(f"{path} is Asterisk's log, but has no ids: set loguniqueid=yes in its cdr.conf")
    else:
        rows = read_table(path, aliases, ("file",), text)
    if not rows:
        raise InputError(f"{path} has no rows below its header")
    return rows


def has_value(cell: str) -> bool:
    return cell.lower() not in NOBODY


def _cell(row: Row, titles: Sequence[str]) -> str | None:
    return next((row.by_title[title] for title in titles if title in row.by_title), None)


def _tells(meaning: str, cell: str) -> bool:
    """A time, a weekday or a day of the month is no date."""
    is_time = CLOCK.fullmatch(cell) and ":" in cell
    is_part = is_time or re.fullmatch(r"(?i)\d\d?|(mon|tue|wed|thu|fri|sat|sun)[a-z]*", cell)
    return has_value(cell) and not (meaning == "date" and is_part)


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
