"""Putting a column's cells in order, as the amounts, durations, times or dates that they are."""

import re
from collections.abc import Collection, Mapping
from datetime import datetime

from earmark.core.errors import InputError
from earmark.formats.dates import CLOCK, PLACEHOLDER, Column, read_dates, time_of_day

CURRENCY = re.compile(r"^(?:[A-Z]{0,3}[$€£¥₹]|[A-Z]{3}\b)|(?:[$€£¥₹%]|\b[A-Z]{3}|\bkr\.?|zł)$")
NUMBERS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{group}]\d\d)*(?:[{group}]\d{{3}})+)(?:[{mark}](\d+))?([eE][-+]?\d+)?")
    for mark, group in ((".", ", '\u2019"), (",", ". '\u2019"))
}
PARTS = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)")
UNITS = re.compile(r"(?i)(?:([\d.]+) ?h[a-z]* ?)?(?:([\d.]+) ?m(?:in[a-z]*)? ?)?(?:([\d.]+) ?s(?:ec[a-z]*)?)?")
DURATION_TITLE = re.compile(r"(?i)dur|length|talk|wait|hold|ring|wrap|handl|elapsed|sec|dauer")
CLOCK_TITLE = re.compile(r"(?i)time|start|end|hour|answer|\bat\b|zeit")

type Ordered = tuple[Mapping[str, float | None], float]
"""A number for each cell, or None for a placeholder, and one for the value that they are compared with."""


def in_order(title: str, cells: Collection[str], wanted: str, day_first: bool | None) -> Ordered:
    """Every cell must be of one kind."""
    if wanted_date := _typed_date(wanted):
        return _dates(title, read_dates(cells, day_first), wanted, wanted_date)
    if (amounts := _amounts(title, cells)) is not None:
        value = _amount(wanted, ".")
        value = next((own for own in (value, _amount(wanted, ","), _duration(wanted)) if own is not None), None)
        if value is None:
            raise InputError(f"'{title}' holds numbers, and '{wanted}' is not one")
        return amounts, value
    if all(CLOCK.fullmatch(cell) for cell in cells) and _is_time_of_day(title, [*cells, wanted]):
        return {cell: time_of_day(cell) for cell in cells}, _typed_time(title, wanted)
    if None not in (durations := {cell: _duration(cell) for cell in cells}).values():
        if (value := _duration(wanted)) is None:
            raise InputError(f"'{title}' holds durations: write one like 5:00 or 300, not '{wanted}'")
        return durations, value
    moments = _known(title, read_dates(cells, day_first))
    if not CLOCK.fullmatch(wanted):
        raise InputError(f"'{title}' holds dates: write one like 2024-06-30, or a time like 17:00, not '{wanted}'")
    return {
        cell: time_of_day(f"{own:%T}") if own != PLACEHOLDER else None for cell, own in moments.items()
    }, _typed_time(title, wanted)


def _typed_date(wanted: str) -> datetime | None:
    try:
        return datetime.fromisoformat(wanted).replace(tzinfo=None) if "-" in wanted else None
    except ValueError:
        return None


def _typed_time(title: str, wanted: str) -> int:
    if not CLOCK.fullmatch(wanted):
        raise InputError(f"'{title}' holds times of day: write one like 17:00, not '{wanted}'")
    return time_of_day(wanted) or 0


def _dates(title: str, column: Column, wanted: str, moment: datetime) -> Ordered:
    """A day without a time stands for all of that day."""

    def number(own: datetime) -> float:
        return (own - PLACEHOLDER).total_seconds() if ":" in wanted else own.toordinal()

    return {cell: None if own == PLACEHOLDER else number(own) for cell, own in _known(title, column).items()}, number(
        moment
    )


def _known(title: str, column: Column) -> dict[str, datetime]:
    if unknown := [cell for cell, own in column.items() if not own]:
        odd = min(unknown, key=lambda cell: _amount(cell, ".") is not None or _duration(cell) is not None)
        raise InputError(f"'{title}' cannot be put in that order, since it holds '{odd}': compare it with = or !=")
    return {cell: own for cell, own in column.items() if own}


def _amounts(title: str, cells: Collection[str]) -> Mapping[str, float | None] | None:
    """None unless one decimal mark serves for every cell."""
    point, comma = ({cell: _amount(cell, mark) for cell in cells} for mark in ".,")
    if None in point.values() and None in comma.values():
        return None
    currencies = {sign for cell in cells for sign in CURRENCY.findall(cell.strip("-+() "))}
    if len(currencies) > 1:
        raise InputError(f"'{title}' cannot be put in order, since it mixes {' and '.join(sorted(currencies))}")
    if None in point.values() or None in comma.values():
        return comma if None in point.values() else point
    # 1,200 is taken for thousands. So would 1.200 be in much of the world, beside 900 or as a price.
    dotted = [cell for cell in cells if "." in cell]
    if dotted and (currencies or len(dotted) < len(cells)):
        raise InputError(f"'{title}' cannot be put in order, since '{dotted[0]}' could be either of two numbers")
    return point


def _amount(cell: str, mark: str) -> float | None:
    text = " ".join(cell.replace("\N{MINUS SIGN}", "-").split())
    digits = CURRENCY.sub("", text.strip("-+() ")).strip()
    is_negative = text.startswith(("-", "(")) or text.endswith("-") or digits.startswith("-")
    if not ((match := NUMBERS[mark].fullmatch(digits.removeprefix("-"))) and (match[1] or match[2])):
        return None
    return (-1 if is_negative else 1) * float(f"{re.sub(r'[^0-9]', '', match[1])}.{match[2] or 0}{match[3] or ''}")


def _duration(cell: str) -> float | None:
    """In seconds. 9:05 is minutes and seconds."""
    if match := PARTS.fullmatch(cell) or (UNITS.fullmatch(cell) if cell else None):
        parts = [_amount(part or "0", ".") for part in match.groups()]
        return (
            None if None in parts else sum(unit * (part or 0) for unit, part in zip((3600, 60, 1), parts, strict=True))
        )
    return _amount(cell, ".")


def _is_time_of_day(title: str, values: Collection[str]) -> bool:
    """10:07 may be a time or a duration. That matters only if other values are written another way."""
    if any(value[-1:].isalpha() and CLOCK.fullmatch(value) for value in values):
        return True
    if DURATION_TITLE.search(title) or not all(map(CLOCK.fullmatch, values)):
        return bool(not DURATION_TITLE.search(title) and CLOCK_TITLE.search(title))
    if not CLOCK_TITLE.search(title) and len({value.count(":") for value in values}) > 1:
        raise InputError(f"'{title}' could hold times or durations: write the value as its cells are, like 0:05:00")
    return True
