"""The stored call log, and choosing calls by it."""

import json
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from earmark.archive.store import Store
from earmark.core.arrays import Ints
from earmark.core.errors import InputError
from earmark.core.words import name_key
from earmark.formats.call_log import CallLog, Entry, parse_day

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
KNOWN_COLUMNS = {"date": "day", "agent": "agent", "account": "account"}


def save_log(store: Store, log: CallLog, entries: Mapping[str, Entry]) -> None:
    """Merge the log's rows into the stored ones. A call that was forgotten, or has a forgotten speaker, gets none."""
    before = store.log_columns()
    present = set(
        store.column("SELECT call FROM calls WHERE digest = '' OR digest NOT IN (SELECT digest FROM forgotten)")
    )
    rows, columns = [], list(dict.fromkeys(before + log.columns))
    for call, entry in entries.items():
        old = store.database.execute("SELECT day, agent, account, fields FROM log WHERE call = ?", [call]).fetchone()
        *known, fields = old or ("", "", "", "{}")
        known = [new if new is not None else was for new, was in zip(astuple(entry)[:3], known, strict=True)]
        if (row := (*known, json.dumps(json.loads(fields) | entry.fields))) != old and call in present:
            rows.append((call, *row))
    if rows:
        with store.changing() as database:
            database.executemany("INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?, ?)", rows)
            query = "UPDATE archive SET log_columns = ?1, published = '{}' WHERE log_columns != ?1"
            database.execute(query, [json.dumps(columns)])


def calls_where(store: Store, conditions: Sequence[str]) -> Ints:
    """The numbers of the calls that meet every condition, such as "agent=Ann" or "date>=2024-06-01"."""
    columns = {name_key(name): name for name in store.log_columns()}
    if not columns:
        raise InputError("--where chooses by the call log, and the archive has none: give it with 'run --metadata'")
    chosen = None
    for condition in conditions:
        if not (match := re.fullmatch(r"\s*(.+?)\s*(>=|<=|!=|=|>|<)\s*(.*?)\s*", condition, re.DOTALL)):
            raise InputError(f"write --where like agent=Ann or 'date>=2024-06-01', not '{condition}'")
        key, compare, wanted = name_key(match[1]), COMPARISONS[match[2]], match[3]
        if key in KNOWN_COLUMNS and store.value(f"SELECT 1 FROM log WHERE {KNOWN_COLUMNS[key]} != ''"):
            cell, parameters = KNOWN_COLUMNS[key], []
            wanted = parse_day(wanted) if key == "date" else wanted
        elif key in columns:
            cell, parameters = "(SELECT value FROM json_each(fields) WHERE key = ?)", [columns[key]]
        else:
            raise InputError(f"the call log has no column '{match[1]}', only {', '.join(columns.values())}")
        rows = store.database.execute(f"SELECT number, {cell} FROM calls LEFT JOIN log USING (call)", parameters)
        found = {number for number, value in rows if _holds(value or "", compare, wanted)}
        chosen = found if chosen is None else chosen & found
    return np.array(sorted(chosen or ()), int)


def _holds(value: str, compare: Callable[[Any, Any], bool], wanted: str) -> bool:
    """Test one cell. Equality compares text, since 007 and 7 may be two accounts. Order compares numbers if it can."""
    if compare in (operator.eq, operator.ne):
        return compare(name_key(value), name_key(wanted))
    try:
        return compare(float(value.replace(",", ".")), float(wanted))
    except ValueError:
        return bool(value) and compare(value, wanted)


def has_log(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM log"))


def accounts_by_call(store: Store) -> dict[str, str]:
    return dict(store.database.execute("SELECT call, account FROM log WHERE account != ''"))
