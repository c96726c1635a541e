"""A phone system's call log, as it was exported: a row for each call, with its file and whatever else."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

from earmark.core.errors import InputError
from earmark.core.words import call_id, name_key
from earmark.formats.tables import Row, read_table

ALIASES = {
    "file": (
        *("file", "filename", "recordingfile", "recordingfilename", "recording", "recordingpath", "recordingurl"),
        *("filepath", "path", "audio", "audiofile", "wav", "call", "callid", "uniqueid", "recordingid"),
    ),
    "date": ("date", "calldate", "datetime", "start", "starttime", "startdate", "started", "timestamp", "callstart"),
    "agent": ("agent", "agentname", "agentid", "operator", "advisor", "adviser", "representative", "rep"),
    "account": ("account", "accountid", "accountnumber", "accountno", "acct", "customerid", "customer", "accountcode"),
}
NOBODY = ("", "-", "--", "n/a", "na", "none", "null", "unknown", "#n/a")
SPREADSHEET_DAY_ZERO = date(1899, 12, 30)


@dataclass(frozen=True)
class Entry:
    """A call's row in the log. None stands for a column that the log lacks."""

    day: str | None  # like 2024-06-30
    agent: str | None
    account: str | None
    fields: dict[str, str]  # every cell but the file's, by its column's title


@dataclass(frozen=True)
class CallLog:
    path: Path
    columns: list[str]
    rows: list[tuple[str, Entry]]  # with the file that each names

    def entries(self, calls: Iterable[str]) -> tuple[dict[str, Entry], list[str]]:
        """The entries by call id, and the listed files that match no call or several.

        Several rows for one call, such as the legs of a transfer, become one entry.
        """
        finder, found, unmatched = CallFinder(calls), defaultdict(list), []
        for file, entry in self.rows:
            if len(named := finder.find(file)) == 1:
                found[named[0]].append(entry)
            else:
                unmatched.append(file)
        return {call: _merged(entries) for call, entries in found.items()}, unmatched


class CallFinder:
    """Finds the calls that a path names, though it is from another machine or lacks its folders or extension."""

    def __init__(self, calls: Iterable[str]) -> None:
        self._by_stem = defaultdict(list)
        for call in calls:
            self._by_stem[name_key(re.sub(r"~\d+$", "", call).rpartition("/")[2])].append(call)

    def find(self, path: str) -> list[str]:
        """The calls whose ids share the longest ending with `path`."""
        path = (unquote(path.partition("?")[0]) if "://" in path else path).replace("\\", "/")
        for name in dict.fromkeys([call_id(f"{path}.x"), call_id(path), call_id(call_id(path))]):
            parts = name_key(name).split("/")
            calls = self._by_stem.get(re.sub(r"~\d+$", "", parts[-1])) or self._by_stem.get(
                re.sub(r"-(in|out)$", "", parts[-1]), []
            )
            if exact := [call for call in calls if call == name and (len(calls) == 1 or "~" in name)]:
                return exact
            shared = {call: _shared_ending(name_key(re.sub(r"~\d+$", "", call)).split("/"), parts) for call in calls}
            if shared:
                return [call for call in calls if shared[call] == max(shared.values())]
        return []


def load_call_log(path: Path, day_first: bool | None) -> CallLog:
    rows = read_table(path, ALIASES, ("file",))
    if not rows:
        raise InputError(f"{path} needs a header row with a column such as 'file' or 'recording', and rows below it")
    rows = [row for row in rows if row.cells["file"]]
    day_first = _order_of_dates(rows) if day_first is None else day_first
    entries = []
    for row in rows:
        try:
            day = row.cells.get("date") and _day(row.cells["date"], day_first)
        except (ArithmeticError, OSError, ValueError):
            raise InputError(f"{row.place}: '{row.cells['date']}' is not a date like 2024-06-30") from None
        agent, account = (_tidy(row.cells.get(name)) for name in ("agent", "account"))
        fields = {title: cell for title, cell in row.by_title.items() if title != row.titles["file"]}
        entries.append((row.cells["file"], Entry(day, agent, account, fields)))
    return CallLog(path, list(entries[0][1].fields) if entries else [], entries)


def parse_day(text: str) -> str:
    """A date that the user typed."""
    try:
        return date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise InputError(f"write the date like 2024-06-30, not '{text}'") from None


def _tidy(cell: str | None) -> str | None:
    """An agent or an account, without the invisible differences that would make it two."""
    cell = cell and "".join(filter(str.isprintable, " ".join(unicodedata.normalize("NFKC", cell).split())))
    return "" if cell and cell.lower() in NOBODY else cell


def _shared_ending(first: list[str], second: list[str]) -> tuple[int, bool]:
    """How many trailing folders two paths share, and whether those are all of the first path's folders."""
    pairs = list(zip(first[-2::-1], second[-2::-1], strict=False))
    count = next((n for n, (one, other) in enumerate(pairs) if one != other), len(pairs))
    return count, count == len(first) - 1


def _merged(entries: list[Entry]) -> Entry:
    if len(entries) == 1:
        return entries[0]
    agents, accounts = ({getattr(entry, name) for entry in entries} - {""} for name in ("agent", "account"))
    fields = {t: "; ".join(dict.fromkeys(filter(None, (e.fields[t] for e in entries)))) for t in entries[0].fields}
    day = min(filter(None, (entry.day for entry in entries)), default=entries[0].day)
    return Entry(day, agents.pop() if len(agents) == 1 else "", accounts.pop() if len(accounts) == 1 else "", fields)


def _short_date(cell: str) -> re.Match[str] | None:
    return re.match(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)", cell)


def _order_of_dates(rows: list[Row]) -> bool:
    """Whether the day comes first, from any date that can be read only one way."""
    dates: Mapping[str, re.Match[str]] = {r.place: m for r in rows if (m := _short_date(r.cells.get("date", "")))}
    for match in dates.values():
        if match[2] == "." or max(int(match[1]), int(match[3])) > 12:
            return match[2] == "." or int(match[1]) > 12
    for place, match in dates.items():
        if int(match[1]) != int(match[3]):
            raise InputError(f"{place}: '{match[0]}' could be either of two days: pass --day-first or --month-first")
    return True


def _day(cell: str, day_first: bool) -> str:
    if cell.lower() in NOBODY:
        return ""
    with suppress(ValueError):
        return datetime.fromisoformat(cell).date().isoformat()
    if match := _short_date(cell):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        return date(int(match[4]) + 2000 * (len(match[4]) == 2), int(month), int(day)).isoformat()
    if match := re.fullmatch(r"(\d{5}|\d{10}|\d{13})([.,]\d+)?", cell):
        if len(match[1]) == 5:
            return (SPREADSHEET_DAY_ZERO + timedelta(int(match[1]))).isoformat()
        return datetime.fromtimestamp(int(match[1][:10]), UTC).date().isoformat()
    from dateutil import parser

    # dateutil fills in missing fields from a default. Parsing with two defaults reveals an incomplete date.
    first, second = (parser.parse(cell, default=datetime(2000 + n, n, n), ignoretz=True).date() for n in (4, 8))
    if first != second:
        raise ValueError(cell)
    return first.isoformat()
