"""Dates as logs and spreadsheets write them. All the cells of a column are read by one rule."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from earmark.core.errors import InputError

UNKNOWN_DAY = "?"  # stored for a placeholder such as 0000-00-00
PLACEHOLDER = datetime.min
FIRST_YEAR = 1971  # earlier dates are the zeros of Unix, spreadsheets and databases
SPREADSHEET_ZERO = datetime(1899, 12, 30)
ISO = re.compile(r"(?<![\d:])(\d{4})([-/.])(\d\d?)\2(\d\d?)(?!\d)")
NUMERIC = [re.compile(rf"(?<![\d:])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{{digits}}})(?![\d:])") for digits in (4, 2)]
CLOCK = re.compile(r"(?i)(?<!\d)([01]?\d|2[0-3])[:.]([0-5]\d)(?:[:.]([0-5]\d)(?:[.,]\d+)?)?(?:\s*([ap])\.?m\.?)?")
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = (2, 1, 0), (2, 0, 1), (0, 1, 2)  # the places of the year, the month and the day

type Order = tuple[int, int, int]
type Column = dict[str, datetime | None]
"""By cell: its moment, PLACEHOLDER, or None if it cannot be known."""


class AmbiguousDateError(InputError):
    def __init__(self, cell: str) -> None:
        super().__init__(f"'{cell}' could be either of two days")
        self.cell = cell


def parse_day(text: str) -> str:
    """A date that the user typed."""
    try:
        return date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise InputError(f"write the date like 2024-06-30, not '{text}'") from None


def time_of_day(text: str) -> int | None:
    """The first time in the text, in seconds from midnight."""
    if not (clock := CLOCK.search(text)):
        return None
    hours = int(clock[1]) % 12 + 12 * (clock[4].lower() == "p") if clock[4] else int(clock[1])
    return 3600 * hours + 60 * int(clock[2]) + int(clock[3] or 0)


def read_dates(cells: Iterable[str], day_first: bool | None = None) -> Column:
    column: Column = {}
    numeric: dict[str, re.Match[str]] = {}
    for cell in dict.fromkeys(cells):
        if not re.search("[1-9]", cell) and "0" in cell:
            column[cell] = PLACEHOLDER
        elif not ISO.search(cell) and (match := NUMERIC[0].search(cell) or NUMERIC[1].search(cell)):
            numeric[cell] = match
        else:
            column[cell] = _moment(cell)
    if numeric:
        years = {own.year for own in column.values() if own} | {int(m[4]) for m in numeric.values() if len(m[4]) == 4}
        order = _order(numeric, day_first)
        for cell, match in numeric.items():
            day = _day(match, order)
            # Among full years, 26-06-03 is not taken for a day of 2003.
            is_odd = day and years and len(match[4]) == 2 and not years & {day.year - 1, day.year, day.year + 1}
            column[cell] = _with_time(day, cell, match) if day and not is_odd else None
    return {cell: PLACEHOLDER if own and own.year < FIRST_YEAR else own for cell, own in column.items()}


def _order(numeric: Mapping[str, re.Match[str]], day_first: bool | None) -> Order:
    if day_first is not None:
        return DAY_FIRST if day_first else MONTH_FIRST
    dotted = all(match[2] == "." for match in numeric.values())
    orders = [DAY_FIRST, YEAR_FIRST] if dotted else [DAY_FIRST, MONTH_FIRST, YEAR_FIRST]
    readings = {order: [_day(match, order) for match in numeric.values()] for order in orders}
    fewest = min(days.count(None) for days in readings.values())
    readings = {order: days for order, days in readings.items() if days.count(None) == fewest}
    usual = next(iter(readings))
    if usual != YEAR_FIRST and YEAR_FIRST in readings and not _is_likelier(readings[YEAR_FIRST], readings[usual]):
        del readings[YEAR_FIRST]
    for cell, *days in zip(numeric, *readings.values(), strict=True):
        if len(set(days)) > 1:
            raise AmbiguousDateError(cell)
    return usual


def _is_likelier(days: list[date | None], others: list[date | None]) -> bool:
    """Whether `days` are later and closer together than `others`, and not in the future."""
    own, theirs = (sorted(filter(None, every)) for every in (days, others))
    return bool(own and theirs) and theirs[-1] < own[-1] <= date.today() and own[-1] - own[0] <= theirs[-1] - theirs[0]


def _day(match: re.Match[str], order: Order) -> date | None:
    year, month, day = ((match[1], match[3], match[4])[place] for place in order)
    with suppress(ValueError):
        return date(
            datetime.strptime(year, "%y").year if len(year) == 2 else int(year) * (len(year) == 4), int(month), int(day)
        )
    return None


def _with_time(day: date, cell: str, match: re.Match[str]) -> datetime:
    seconds = time_of_day(cell.replace(match[0], " ")) or 0
    return datetime.combine(day, datetime.min.time()) + timedelta(seconds=seconds)


def _moment(cell: str) -> datetime | None:
    """A date that can be read only one way. The time is as it is written, whatever its zone."""
    with suppress(ValueError):
        return datetime.fromisoformat(cell).replace(tzinfo=None)
    with suppress(ArithmeticError, OSError, ValueError):
        if match := ISO.search(cell):
            return _with_time(date(int(match[1]), int(match[3]), int(match[4])), cell, match)
        if match := re.fullmatch(r"(\d{1,13})([.,]\d+)?", cell):
            number, digits = float(cell.replace(",", ".")), len(match[1])
            if digits == 5:
                return SPREADSHEET_ZERO + timedelta(seconds=round(number * 86400))
            unit = {10: 1, 13: 1000}.get(digits)
            return datetime.fromtimestamp(number / unit, UTC).replace(tzinfo=None) if unit else None
        return _spelt_out(cell)
    return None


def _spelt_out(cell: str) -> datetime | None:
    from dateutil import parser

    if not re.search(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|^\d{14}$", cell):
        return None
    # dateutil fills in missing fields from a default. Parsing with two defaults reveals an incomplete date.
    first, second = (parser.parse(cell, default=datetime(2000 + n, n, n), ignoretz=True) for n in (4, 8))
    return first if first == second else None
