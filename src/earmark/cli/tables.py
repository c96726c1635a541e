"""Lists of records as aligned text, CSV or JSON."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from types import NoneType
from typing import Any

from earmark.cli.arguments import TableFormat
from earmark.cli.terminal import say, show
from earmark.formats.tables import columns_to_csv


def show_table(columns: Sequence[str], records: Sequence[Mapping[str, Any]], style: TableFormat) -> None:
    """Outside JSON, the call log's columns stand beside ours."""
    table = {name: [record[name] for record in records] for name in columns}
    if style is not TableFormat.JSON:
        logs = table.pop("log", [])
        table |= {
            f"log_{name}" if name.lower() in table else name: [log.get(name, "") for log in logs]
            for name in dict.fromkeys(name for log in logs for name in log)
        }
    show_columns(table, style)


def show_columns(columns: Mapping[str, Sequence[Any]], style: TableFormat) -> None:
    """Text leaves out the columns that are empty throughout."""
    if style is TableFormat.JSON:
        print(json.dumps([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]))
        return
    if style is TableFormat.CSV:
        show(columns_to_csv({title: _cells(own, _cell) for title, own in columns.items()}).split("\n")[:-1])
    elif any(columns.values()):
        filled = {title: own for title, own in columns.items() if any(map(_cell, filter(None, own)))}
        show(_aligned([[title, *_cells(own, lambda value: str(_cell(value)))] for title, own in filled.items()]))
    else:
        say("There are none.")


def aligned(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    return _aligned([list(map(str, column)) for column in zip(*rows, strict=True)])


def _aligned(columns: Sequence[Sequence[str]]) -> Iterator[str]:
    line = "  ".join(f"%-{max(map(len, column))}s" for column in columns)
    return map(str.rstrip, map(line.__mod__, zip(*columns, strict=True)))


def _cells(values: Sequence[Any], convert: Callable[[object], Any]) -> Sequence[Any]:
    """`convert` of each value. A list may have half a million, so the usual kinds of column have a quicker way."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return values
    if kinds == {tuple} and all(items := list(chain.from_iterable(values))) and set(map(type, items)) <= {str}:
        return list(map(", ".join, values))
    if kinds - {NoneType} in ({bool}, {int}, {float}):
        return list(map({value: convert(value) for value in set(values)}.__getitem__, values))
    return list(map(convert, values))


def _cell(value: object) -> object:
    if isinstance(value, tuple | list):
        cells = [str(_cell(item)) for item in value]
        return ", ".join(cells) * any(cells)
    return (
        ""
        if value is None
        else int(value)
        if isinstance(value, bool)
        else round(value, 2)
        if isinstance(value, float)
        else value
    )
