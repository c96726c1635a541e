"""`--where`: choosing calls by the call log and by earmark's own columns."""

import operator
import os
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from earmark.archive.store import Store
from earmark.core.arrays import Ints
from earmark.core.errors import InputError
from earmark.core.progress import Notify
from earmark.core.talk import TALK_COLUMNS
from earmark.core.words import name_key
from earmark.formats.call_log import LEGS, has_value
from earmark.formats.dates import UNKNOWN_DAY, AmbiguousDateError, parse_day, read_dates
from earmark.formats.quantities import in_order

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
LOGGED = {"date": f"nullif(day, '{UNKNOWN_DAY}')", "agent": "agent", "account": "account"}
SPEAKERS = "(SELECT count(DISTINCT iif(name, -name, speaker)) FROM sides WHERE sides.number = calls.number)"
STATUS = f"""CASE WHEN traceback != '' THEN 'internal-error' WHEN NOT readable THEN 'unreadable'
    WHEN NOT {SPEAKERS} THEN 'no-speech'
    WHEN confidence < (SELECT settings ->> 'doubtful_below' FROM archive) THEN 'doubtful' ELSE 'ok' END"""
OWN = {
    "call": "call",
    "path": "path",
    "status": STATUS,
    "confidence": "round(confidence, 4)",
    "speakers": SPEAKERS,
    "reason": f"iif({STATUS} = 'ok', '', reason)",
    "seconds": "round(seconds, 2)",
    "layout": "layout",
    "duplicate_of": "duplicate_of",
    "checked": "iif(given = '', 0, ifnull(given ->> 'checked', 0))",
    **{
        name: f"(SELECT talk ->> '{name}' FROM analyses WHERE analyses.number = calls.number)"
        for name in TALK_COLUMNS[1:]
    },
}
OWN_NUMBERS = {OWN[name] for name in ("confidence", "speakers", "seconds", *TALK_COLUMNS[1:])}


def calls_where(store: Store, conditions: Sequence[str], notify: Notify) -> Ints:
    """The numbers of the calls that meet every condition, such as "agent=Ann" or "date>=2024-06-01"."""
    found = [_meeting(store, condition, notify) for condition in conditions]
    return np.array(sorted(set.intersection(*found)), int)


def _meeting(store: Store, condition: str, notify: Notify) -> set[int]:
    if not (match := re.fullmatch(r"\s*(.+?)\s*(>=|<=|!=|=|>|<)\s*(.*?)\s*", condition, re.DOTALL)):
        raise InputError(f"write a condition like agent=Ann or 'date>=2024-06-01', not '{condition}'")
    title, compare, wanted = match[1], COMPARISONS[match[2]], match[3]
    column, *parameters = _column(store, title)
    query = f"SELECT number, {column}, day FROM calls LEFT JOIN log USING (call)"
    rows = [(number, _text(cell), day) for number, cell, day in store.database.execute(query, parameters)]
    if wanted and (missing := sum(not has_value(cell) for _, cell, _ in rows)):
        notify(f"{missing:,} of the {len(rows):,} calls ha{'s' if missing == 1 else 've'} no value for '{title}'.")
    wanted = parse_day(wanted) if wanted and column == LOGGED["date"] else wanted
    if compare in (operator.eq, operator.ne) and not (wanted and column in OWN_NUMBERS):
        # Equality compares text, since 007 and 7 may be two accounts.
        return {number for number, cell, _ in rows if compare(name_key(cell), name_key(wanted))}
    days = {leg: day for _, cell, day in rows for leg in cell.split(LEGS) if has_value(leg)}
    if not days:
        return set()
    if column in OWN_NUMBERS:
        values, value = {cell: float(cell) for cell in days}, in_order(title, ["0"], wanted, None)[1]
        return {number for number, cell, _ in rows if cell and compare(values[cell], value)}
    try:
        numbers, value = in_order(title, days, wanted, None)
    except AmbiguousDateError as error:
        numbers, value = in_order(title, days, wanted, _is_day_first(title, days, error))
    passing = {cell for cell, number in numbers.items() if number is not None and compare(number, value)}
    return {number for number, cell, _ in rows if not passing.isdisjoint(cell.split(LEGS))}


def _text(cell: object) -> str:
    return "" if cell is None else os.fsdecode(cell) if isinstance(cell, bytes) else str(cell)


def _column(store: Store, title: str) -> tuple[str, ...]:
    """The SQL for a column, and any parameter. The log's title wins over one of earmark's own."""
    key, titles = name_key(title), {name_key(own): own for own in store.log_columns()}
    if key in LOGGED and store.value(f"SELECT 1 FROM log WHERE {LOGGED[key]} != ''"):
        return (LOGGED[key],)
    if logged := titles.get(key) or titles.get(key.removeprefix("log_")):
        return "(SELECT value FROM json_each(fields) WHERE key = ?)", logged
    if own := OWN.get(key.removeprefix("earmark_")):
        return (own,)
    hint = "" if titles else "a call log, given with 'run --metadata', adds its own"
    raise InputError(f"there is no column '{title}', only {', '.join([*titles.values(), *OWN])}", hint=hint)


def _is_day_first(title: str, days: Mapping[str, str | None], doubt: AmbiguousDateError) -> bool:
    """Which order puts a column's dates nearer to the days of their calls."""
    dated = {cell: datetime.fromisoformat(day) for cell, day in days.items() if day and day != UNKNOWN_DAY}
    readings = (read_dates(dated, day_first) for day_first in (True, False))
    first, second = (sum(abs((own - dated[cell]).days) for cell, own in one.items() if own) for one in readings)
    if first == second:
        raise InputError(f"'{title}' cannot be put in order, since {doubt}")
    return first < second


def split_search(store: Store, text: str) -> tuple[list[str], list[str]]:
    """The conditions in what was typed into a search box, and its other words. Quotes keep words together."""
    titles = "".join(f"{re.escape(title)}|" for title in sorted(store.log_columns(), key=len, reverse=True))
    pattern = rf"""(?i)(?<!\S)({titles}"[^"]+"|[^\s<>=!"]+)\s*(>=|<=|!=|=|>|<)\s*("[^"]*"|\S*)"""
    conditions = [f"{title}{sign}{value}".replace('"', "") for title, sign, value in re.findall(pattern, text)]
    words = [quoted or word for quoted, word in re.findall(r'"([^"]*)"?|(\S+)', re.sub(pattern, " ", text))]
    return conditions, [word for word in words if word and not (conditions and word.lower() == "and")]
